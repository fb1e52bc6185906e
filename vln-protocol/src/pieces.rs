//! Cutting datagrams into packet-sized pieces, and joining those that arrive in time.

use std::collections::VecDeque;
use std::time::Duration;

use crate::limits::PIECE;
use crate::{Datagram, Piece};

/// Extra delay after which a datagram would only add to a game's lag.
const STALE: Duration = Duration::from_secs(1);

/// Half-arrived datagrams kept for one link: at most 1 MiB.
const MAX_PARTIAL: usize = 16;

pub(crate) fn cut(now: Duration, id: u32, datagram: &Datagram) -> impl Iterator<Item = Piece> {
    let total = datagram.bytes.len();
    (0..count(total)).map(move |index| {
        let bytes = datagram.bytes.slice(index * PIECE..total.min((index + 1) * PIECE));
        let part = Datagram { bytes, ..*datagram };
        Piece { id, sent_ms: now.as_millis() as u32, total: total as u16, index: index as u8, part }
    })
}

fn count(total: usize) -> usize {
    total.div_ceil(PIECE).max(1)
}

#[derive(Debug, Default)]
pub(crate) struct Joiner {
    partial: VecDeque<Partial>,
    fastest: Option<Transit>,
}

#[derive(Debug)]
struct Partial {
    id: u32,
    started: Duration,
    missing: u64,
    bytes: Vec<u8>,
}

/// Our clock minus the sender's when a piece arrived. Only differences between two mean anything.
#[derive(Clone, Copy, Debug)]
struct Transit {
    offset_ms: u32,
    at: Duration,
}

impl Joiner {
    /// Returns the datagram that `piece` completes.
    pub(crate) fn add(&mut self, now: Duration, piece: Piece) -> Option<Datagram> {
        self.partial.retain(|partial| now - partial.started <= STALE);
        if self.is_stale(now, piece.sent_ms) {
            return None;
        }
        let total = usize::from(piece.total);
        if count(total) == 1 {
            return Some(piece.part);
        }
        let known = self.partial.iter().position(|p| p.id == piece.id && p.bytes.len() == total);
        let position = known.unwrap_or_else(|| self.start(now, piece.id, total));
        let partial = &mut self.partial[position];
        let start = usize::from(piece.index) * PIECE;
        partial.bytes[start..][..piece.part.bytes.len()].copy_from_slice(&piece.part.bytes);
        partial.missing &= !(1 << piece.index);
        if partial.missing != 0 {
            return None;
        }
        Some(Datagram { bytes: self.partial.remove(position)?.bytes.into(), ..piece.part })
    }

    fn start(&mut self, started: Duration, id: u32, total: usize) -> usize {
        if self.partial.len() == MAX_PARTIAL {
            self.partial.pop_front();
        }
        let missing = (1 << count(total)) - 1;
        self.partial.push_back(Partial { id, started, missing, bytes: vec![0; total] });
        self.partial.len() - 1
    }

    /// Compares with the fastest piece so far, so the two clocks need not agree.
    fn is_stale(&mut self, now: Duration, sent_ms: u32) -> bool {
        let this = Transit { offset_ms: (now.as_millis() as u32).wrapping_sub(sent_ms), at: now };
        let fastest = *self.fastest.get_or_insert(this);
        // The record fades by 1 %, which covers clock drift and a path that became slower.
        let faded = ((now - fastest.at) / 100).as_millis() as i64;
        let late = i64::from(this.offset_ms.wrapping_sub(fastest.offset_ms) as i32) - faded;
        if late <= 0 {
            self.fastest = Some(this);
        }
        late > STALE.as_millis() as i64
    }
}
