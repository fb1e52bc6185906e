//! How many bytes a link should have on their way.
//!
//! Loss-based congestion control fills a narrow line's queue, where a game's small messages then
//! wait, and it crawls on a radio link that loses packets with no queue at all. This window follows
//! delay first, and takes loss for congestion only as far as it is heavy or comes with delay.

use std::time::Duration;

/// Delay alone shrinks the window no further, or any TCP flow beside it would starve the game.
const LEAST: usize = 8 * 1024;
const FIRST: usize = 16 * 1024;
const MOST: usize = crate::limits::PEER_WINDOW as usize;

/// What is left when the line drops more than `DROWNING` of all bytes.
const TRICKLE: usize = 4 * 1024;
const DROWNING: f32 = 0.25;

/// Above this share of loss, the window grows slowly.
const LOSSY: f32 = 0.02;

/// The queueing delay that bulk may cause.
const TARGET: Duration = Duration::from_millis(12);

/// How long the shortest delay is trusted. A path can become longer.
const MEMORY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Window {
    bytes: usize,
    /// The shortest delay in this period and in the one before.
    shortest: [Duration; 2],
    period_end: Duration,
    queueing: Duration,
    /// The share of recent bytes that was lost.
    loss: f32,
}

impl Default for Window {
    fn default() -> Self {
        Self {
            bytes: FIRST,
            shortest: [Duration::MAX; 2],
            period_end: Duration::ZERO,
            queueing: Duration::ZERO,
            loss: 0.0,
        }
    }
}

impl Window {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// `acked` of `in_flight` bytes were acknowledged, the last of them after `delay`.
    pub fn note_ack(&mut self, now: Duration, acked: usize, in_flight: usize, delay: Duration) {
        if self.period_end <= now {
            (self.shortest, self.period_end) = ([delay, self.shortest[0]], now + MEMORY);
        }
        self.shortest[0] = self.shortest[0].min(delay);
        self.queueing = delay - self.shortest[0].min(self.shortest[1]);
        self.loss -= self.loss * self.share(acked);
        match self.queueing {
            // A window that is not used has proved nothing, and is not the cause of any queue.
            _ if in_flight < self.bytes / 2 => {}
            queueing if queueing > TARGET => self.shrink(acked / 8, LEAST),
            queueing if queueing < TARGET / 2 && self.loss < LOSSY => self.grow(acked / 2),
            _ => self.grow(acked / 16),
        }
    }

    pub fn note_loss(&mut self, lost: usize) {
        self.loss += (1.0 - self.loss) * self.share(lost);
        // Against slow growth, these settle at 0.8 % and 3 % of loss.
        let cost = if self.queueing > TARGET / 4 { 8 } else { 2 };
        self.shrink(lost * cost, if self.loss > DROWNING { TRICKLE } else { LEAST });
    }

    fn share(&self, bytes: usize) -> f32 {
        (bytes as f32 / (2 * self.bytes.max(FIRST)) as f32).min(1.0)
    }

    fn grow(&mut self, by: usize) {
        self.bytes = (self.bytes + by).min(MOST);
    }

    fn shrink(&mut self, by: usize, floor: usize) {
        self.bytes = self.bytes.saturating_sub(by).max(floor.min(self.bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RTT: Duration = Duration::from_millis(40);

    /// The mean window, delay and share of loss, once a sender has filled a line of `rate` bytes a
    /// second that queues for at most `queue` and also loses `noise` of everything.
    fn settled(rate: f64, queue: Duration, noise: f64) -> (usize, Duration, f64) {
        let (mut window, mut sums) = (Window::default(), (0, Duration::ZERO, 0.0));
        window.note_ack(Duration::ZERO, 0, 0, RTT);
        for step in 0..4000 {
            let (flight, sent) = (window.bytes, window.bytes / 8);
            let wanted = Duration::from_secs_f64(flight as f64 / rate);
            let delay = wanted.clamp(RTT, RTT + queue);
            let loss = (1.0 - delay.div_duration_f64(wanted)).max(noise);
            let lost = (sent as f64 * loss) as usize;
            window.note_ack(Duration::ZERO, sent - lost, flight, delay);
            window.note_loss(lost);
            if step >= 3000 {
                sums = (sums.0 + flight, sums.1 + delay, sums.2 + loss);
            }
        }
        (sums.0 / 1000, sums.1 / 1000, sums.2 / 1000.0)
    }

    #[test]
    fn it_fills_a_line_but_not_its_queue() {
        let (_, delay, loss) = settled(625_000.0, 3 * RTT, 0.0);
        assert!(RTT < delay && delay < RTT + 2 * TARGET && loss == 0.0, "{delay:?}");
        assert_eq!(settled(1e9, RTT, 0.0), (MOST, RTT, 0.0));
    }

    #[test]
    fn light_loss_with_no_queue_is_not_congestion() {
        assert!(settled(1e9, RTT, 0.01).0 > MOST * 9 / 10);
    }

    #[test]
    fn it_backs_off_on_a_line_that_drops_what_it_cannot_carry() {
        for (queue, most) in [(Duration::ZERO, 0.04), (TARGET / 2, 0.02)] {
            let (_, _, loss) = settled(2e6, queue, 0.0);
            assert!(loss < most, "{loss}");
        }
        assert_eq!(settled(8_000.0, RTT, 0.0).0, TRICKLE);
    }
}
