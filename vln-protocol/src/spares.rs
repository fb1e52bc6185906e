//! Which reliable frames also go as spare copies, and when.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::{Bytes, BytesMut};

use crate::Carrier;

/// When a frame's copies go, after the frame itself. Sent at once, one would share its packet.
const DELAYS: [Duration; 3] =
    [Duration::from_millis(2), Duration::from_millis(6), Duration::from_millis(12)];

/// The frames in one SPARE. With our header and SCTP's, it fits one packet.
const MAX_BATCH: usize = 1_120;

/// A copy is of use only once all earlier frames are in, so none is made this soon after bulk.
const AFTER_BULK: Duration = Duration::from_millis(50);

/// The budget in bytes a second, and how far ahead of it copies may run.
const RATE: u64 = 96 * 1024;
const BURST: Duration = Duration::from_millis(250);

/// What each SPARE is charged for the headers beneath it.
const OVERHEAD: usize = 120;

/// A round trip above twice the usual, plus this, means a queue that copies would lengthen.
const QUEUEING: Duration = Duration::from_millis(30);

#[derive(Debug, Default)]
pub(crate) struct Spares {
    waiting: VecDeque<Waiting>,
    /// Until when bulk rules copies out.
    bulk_until: Duration,
    /// When the budget will have paid for the copies made so far.
    paid_at: Duration,
    usual_rtt: Option<Duration>,
    congested: bool,
    pub(crate) carrier: Carrier,
}

#[derive(Debug)]
struct Waiting {
    frame: Bytes,
    sent: Duration,
    copies: usize,
}

impl Spares {
    pub(crate) fn note_sent(&mut self, now: Duration, frame: &Bytes) {
        let waiting: usize = self.waiting.iter().map(|waiting| waiting.frame.len()).sum();
        if frame.len() > MAX_BATCH {
            self.bulk_until = now + AFTER_BULK;
        }
        let wanted = now >= self.bulk_until && !self.congested && self.copies() > 0;
        if wanted && waiting + frame.len() <= MAX_BATCH {
            self.waiting.push_back(Waiting { frame: frame.clone(), sent: now, copies: 0 });
        }
    }

    pub(crate) fn note_rtt(&mut self, rtt: Duration) {
        // It creeps up, so that a path which has become longer does not pass for a full one.
        let usual =
            self.usual_rtt.map_or(rtt, |usual| rtt.min(usual + rtt.saturating_sub(usual) / 128));
        (self.usual_rtt, self.congested) = (Some(usual), rtt > usual * 2 + QUEUEING);
    }

    pub(crate) fn due(&self) -> Option<Duration> {
        self.waiting.iter().map(|waiting| waiting.sent + DELAYS[waiting.copies]).min()
    }

    /// The payload of the SPARE that is due. Every waiting frame rides along, in order.
    pub(crate) fn take(&mut self, now: Duration) -> Option<Bytes> {
        self.due().filter(|due| *due <= now)?;
        let (mut batch, copies) = (BytesMut::new(), self.copies());
        self.waiting.retain_mut(|waiting| {
            batch.extend_from_slice(&waiting.frame);
            waiting.copies += usize::from(waiting.sent + DELAYS[0] <= now);
            waiting.copies < copies
        });
        let cost = Duration::from_micros((batch.len() + OVERHEAD) as u64 * 1_000_000 / RATE);
        (self.paid_at <= now + BURST).then(|| {
            self.paid_at = self.paid_at.max(now) + cost;
            batch.freeze()
        })
    }

    fn copies(&self) -> usize {
        match self.carrier {
            // Four packets outlast a burst of three. In SCTP's larger headers they cost too much.
            Carrier::Quic => 3,
            Carrier::Sctp => 2,
            // A copy would only queue behind its original.
            Carrier::TcpRelay => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// Sends a frame of `len` bytes every `every` ms for ten seconds, and gives the SPAREs.
    fn copies(mut spares: Spares, len: usize, every: u32) -> Vec<(Duration, usize)> {
        let sent = (0..10_000).filter_map(|at| {
            if at % every == 0 {
                spares.note_sent(MS * at, &vec![0; len].into());
            }
            spares.take(MS * at).map(|batch| (MS * at, batch.len()))
        });
        sent.collect()
    }

    #[test]
    fn a_small_frame_is_copied_and_bulk_never() {
        assert_eq!(copies(Spares::default(), 88, 10_000), [(2 * MS, 88), (6 * MS, 88)]);
        let quic = Spares { carrier: Carrier::Quic, ..Spares::default() };
        assert_eq!(copies(quic, 88, 10_000), [(2 * MS, 88), (6 * MS, 88), (12 * MS, 88)]);
        assert_eq!(copies(Spares::default(), 16_000, 100), []);
    }

    #[test]
    fn a_flood_of_small_frames_stays_within_the_budget() {
        let spent: usize =
            copies(Spares::default(), 200, 1).iter().map(|(_, len)| len + OVERHEAD).sum();
        assert!((9 * RATE..11 * RATE).contains(&(spent as u64)), "{spent}");
    }

    #[test]
    fn copies_stop_on_a_full_line_and_where_they_are_needless() {
        let after = |rtts: &[u32]| {
            let mut spares = Spares::default();
            rtts.iter().for_each(|rtt| spares.note_rtt(MS * *rtt));
            copies(spares, 88, 10_000).len()
        };
        assert_eq!([after(&[40, 200]), after(&[40, 200, 45]), after(&[200])], [0, 2, 2]);
        assert_eq!(copies(Spares { carrier: Carrier::TcpRelay, ..Spares::default() }, 88, 100), []);
    }
}
