//! The header's counter: strict on the reliable channel, a replay window on the unordered one.

use crate::LinkError;

/// Counts one channel's frames in one direction, from zero.
#[derive(Debug, Default)]
pub(crate) struct Counter(u64);

impl Counter {
    pub(crate) fn at(next: u64) -> Self {
        Self(next)
    }

    pub(crate) fn peek(&self) -> u64 {
        self.0
    }

    /// Takes the next value. `u64::MAX` is never used, so no value can come twice.
    pub(crate) fn take(&mut self) -> Result<u64, LinkError> {
        let value = self.0;
        self.0 = value.checked_add(1).ok_or(LinkError::CounterExhausted)?;
        Ok(value)
    }

    /// Accepts only the next value.
    pub(crate) fn expect(&mut self, got: u64) -> Result<(), LinkError> {
        let expected = self.take()?;
        (got == expected).ok_or(LinkError::Counter { expected, got })
    }
}

const WORDS: u64 = 16;

/// Remembers which of the latest thousand or so counters have been seen.
#[derive(Debug, Default)]
pub(crate) struct ReplayWindow {
    newest_word: u64,
    seen: [u64; WORDS as usize],
}

impl ReplayWindow {
    /// Whether `counter` is new. One too old to tell counts as seen.
    pub(crate) fn admit(&mut self, counter: u64) -> bool {
        let (word, bit) = (counter / 64, 1 << (counter % 64));
        if word + WORDS <= self.newest_word {
            return false;
        }
        for entered in (self.newest_word + 1..=word).take(WORDS as usize) {
            self.seen[(entered % WORDS) as usize] = 0;
        }
        self.newest_word = self.newest_word.max(word);
        let seen = &mut self.seen[(word % WORDS) as usize];
        let new = *seen & bit == 0;
        *seen |= bit;
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_runs_out_instead_of_wrapping() {
        let mut counter = Counter(u64::MAX - 1);
        assert_eq!(counter.take(), Ok(u64::MAX - 1));
        assert_eq!(counter.take(), Err(LinkError::CounterExhausted));
        assert_eq!(counter.expect(u64::MAX), Err(LinkError::CounterExhausted));
    }

    #[test]
    fn the_window_admits_each_recent_counter_once() {
        let mut window = ReplayWindow::default();
        let admitted =
            [5, 3, 5, 900, 4, 3, 5000, 900, 4100, u64::MAX, 5001].map(|c| window.admit(c));
        assert_eq!(
            admitted,
            [true, true, false, true, true, false, true, false, true, true, false]
        );
    }
}
