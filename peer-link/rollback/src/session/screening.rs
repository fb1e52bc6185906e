//! Looking inside GGRS's messages, whose types are private.
//!
//! GGRS trusts its peer: a few bytes can make it allocate gigabytes or fail an assertion.

use serde::Deserialize;
use vln_protocol::packed::unpack;

/// How far past our own frame the other side's inputs may reach. An honest one stops at 12.
const MAX_LEAD: i64 = 32;

/// An input's bytes, with its length before them.
const INPUT_LEN: usize = 6;

/// In one message. With more unacknowledged, GGRS ends the match in a way that can fail an assertion.
pub(super) const MAX_INPUTS: usize = 128;

/// Its later kinds, which are pings, checksums and keep-alives, are neither sent nor read.
#[derive(Deserialize)]
#[expect(dead_code, reason = "the fields are there for their layout")]
pub(super) enum Body {
    SyncRequest(u32),
    SyncReply(u32),
    Input { statuses: Vec<(bool, i32)>, disconnects: bool, start: i32, ack: i32, runs: Vec<u8> },
    InputAck(i32),
}

impl Body {
    pub(super) fn read(message: &[u8]) -> Option<Self> {
        unpack::<(u16, Self)>(message).ok().map(|(_, body)| body)
    }

    /// Whether GGRS may have it, when we are at `frame`.
    pub(super) fn passes(&self, frame: i32) -> bool {
        match self {
            Self::Input { statuses, disconnects, start, .. } => {
                let stays = !disconnects && statuses.iter().all(|(has_gone, _)| !has_gone);
                stays
                    && *start >= 0
                    && self.reach().is_some_and(|reach| reach <= i64::from(frame) + MAX_LEAD)
            }
            Self::SyncRequest(_) | Self::SyncReply(_) | Self::InputAck(_) => true,
        }
    }

    /// The frame after the last of its inputs.
    pub(super) fn reach(&self) -> Option<i64> {
        let Self::Input { start, runs, .. } = self else { return None };
        count_inputs(runs).map(|count| i64::from(*start) + count)
    }
}

/// How many inputs the run-length coding holds. `None` unless they are whole, and few.
fn count_inputs(mut runs: &[u8]) -> Option<i64> {
    let mut bytes = Vec::new();
    while !runs.is_empty() && bytes.len() <= MAX_INPUTS * INPUT_LEN {
        let (varint, rest) =
            runs.split_at_checked(1 + runs.iter().take(2).position(|byte| *byte < 0x80)?)?;
        let head = varint.iter().rev().fold(0, |head, byte| head << 7 | usize::from(byte & 0x7f));
        let (literal, rest) = rest.split_at_checked(if head & 1 == 0 { head >> 1 } else { 0 })?;
        bytes.extend(literal);
        bytes.extend(std::iter::repeat_n(
            if head & 2 == 0 { 0 } else { u8::MAX },
            (head & 1) * (head >> 2),
        ));
        runs = rest;
    }
    let (inputs, rest) = bytes.as_chunks::<INPUT_LEN>();
    (runs.is_empty() && rest.is_empty() && inputs.iter().all(|input| input.starts_with(&[4, 0])))
        .then_some(inputs.len() as i64)
}

#[cfg(test)]
pub(super) mod tests {
    use vln_protocol::packed::pack;

    use super::*;

    pub(in crate::session) fn input(start: i32, runs: &[u8]) -> Vec<u8> {
        pack(&(1_u16, 2_u32, vec![(false, 0_i32); 2], false, start, -1_i32, runs))
    }

    #[test]
    fn only_whole_inputs_near_our_frame_pass() {
        let one = [2, 4, 5 << 2 | 1];
        let passes = |start, runs: &[u8]| Body::read(&input(start, runs)).unwrap().passes(0);
        assert!(passes(31, &one) && passes(0, &one.repeat(32)));
        let (empty_inputs, bomb, cut) = ([6 << 2 | 1], [0xfd, 0xff, 0xff, 0xff, 0x7f], [8, 4]);
        assert!(
            !passes(32, &one) && !passes(0, &empty_inputs) && !passes(0, &bomb) && !passes(0, &cut)
        );
    }
}
