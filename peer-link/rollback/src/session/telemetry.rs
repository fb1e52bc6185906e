//! What a player is shown of the connection.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Packets over which each figure for loss is taken.
const LOSS_WINDOW: u32 = 150;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Telemetry {
    pub frames: u32,
    /// Rolling, as are the next two.
    pub rtt_ms: f32,
    pub jitter_ms: f32,
    /// Of the other side's packets, from 0 to 1.
    pub loss: f32,
    pub rollbacks: u32,
    pub frames_rolled_back: u32,
    /// Frames for which the game stood still, with nothing more that it could predict.
    pub stalls: u32,
}

/// The sender's clock in milliseconds, and the receiver's last reading plus the time it was held.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Stamp {
    sent: u32,
    echo: Option<u32>,
}

#[derive(Default)]
pub(super) struct Meter {
    pub(super) telemetry: Telemetry,
    sent: u32,
    window_start: u32,
    window_count: u32,
    /// The other side's clock less ours, by its last stamp.
    offset: Option<u32>,
    last_rtt: Option<f32>,
}

impl Telemetry {
    pub fn mean_depth(&self) -> f32 {
        self.frames_rolled_back as f32 / self.rollbacks.max(1) as f32
    }
}

impl fmt::Display for Telemetry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rtt_ms, jitter_ms, loss, rollbacks, stalls, .. } = self;
        let (percent, depth) = (loss * 100.0, self.mean_depth());
        write!(
            f,
            "{rtt_ms:.0} ms, jitter {jitter_ms:.0}, loss {percent:.0} %, {rollbacks} rollbacks of {depth:.1}, {stalls} stalls"
        )
    }
}

impl Meter {
    pub(super) fn next_number(&mut self) -> u32 {
        self.sent = self.sent.wrapping_add(1);
        self.sent
    }

    pub(super) fn note_packet(&mut self, number: u32) {
        self.window_count = self.window_count.saturating_add(1);
        if let expected @ LOSS_WINDOW.. = number.saturating_sub(self.window_start) {
            roll(&mut self.telemetry.loss, 1.0 - self.window_count as f32 / expected as f32, 4.0);
            self.telemetry.loss = self.telemetry.loss.max(0.0);
            (self.window_start, self.window_count) = (number, 0);
        }
    }

    pub(super) fn stamp(&self, now: Duration) -> Stamp {
        let sent = now.as_millis() as u32;
        Stamp { sent, echo: self.offset.map(|offset| sent.wrapping_add(offset)) }
    }

    pub(super) fn note_stamp(&mut self, now: Duration, Stamp { sent, echo }: Stamp) {
        let now = now.as_millis() as u32;
        self.offset = Some(sent.wrapping_sub(now));
        let Some(rtt) = echo.map(|echo| (now.wrapping_sub(echo) as i32).max(0) as f32) else {
            return;
        };
        let last = self.last_rtt.replace(rtt);
        roll(&mut self.telemetry.rtt_ms, rtt, if last.is_some() { 8.0 } else { 1.0 });
        roll(&mut self.telemetry.jitter_ms, (rtt - last.unwrap_or(rtt)).abs(), 16.0);
    }
}

fn roll(mean: &mut f32, sample: f32, weight: f32) {
    *mean += (sample - *mean) / weight;
}
