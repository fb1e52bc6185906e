//! Time sync: the side that is ahead, and so has all the rollbacks, waits for the other.
//!
//! Each side says how far it is past the other's inputs. The line's delay is in both figures, so
//! half their difference is the lead. GGRS's own estimate goes by the machine's clock.

/// Means are kept in this fraction of a frame, and span about as many frames.
const SCALE: i64 = 16;

/// A side that leads by this many frames gives up one tick in [`YIELD_INTERVAL`].
const YIELDING_LEAD: i64 = 2;
const YIELD_INTERVAL: u32 = 10;

#[derive(Default)]
pub(super) struct Pace {
    /// The rolling mean of that distance, here and at the other side.
    pub(super) ours: i16,
    pub(super) theirs: Option<i16>,
    /// The frame after the other side's last input.
    reach: i64,
    since_yield: u32,
}

impl Pace {
    pub(super) fn note_inputs(&mut self, reach: i64) {
        self.reach = self.reach.max(reach);
    }

    /// Called once a tick.
    pub(super) fn yields(&mut self, frame: i32) -> bool {
        let ours = i64::from(self.ours);
        self.ours = (ours + i64::from(frame) - self.reach - ours.div_euclid(SCALE)) as i16;
        let lead = self.theirs.map_or(0, |theirs| (ours - i64::from(theirs)) / 2 / SCALE);
        self.since_yield = self.since_yield.saturating_add(1);
        let yields = lead >= YIELDING_LEAD && self.since_yield >= YIELD_INTERVAL;
        self.since_yield *= u32::from(!yields);
        yields
    }
}
