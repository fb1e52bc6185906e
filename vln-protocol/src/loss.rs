//! How much of what the peer sends goes missing, judged by the gaps in its unordered counter.

/// Both counts are halved past this, so that old news fades.
const MEMORY: u64 = 512;

#[derive(Debug, Default)]
pub(crate) struct Loss {
    next: u64,
    sent: u64,
    received: u64,
    told: u16,
}

impl Loss {
    /// Takes each counter once, in any order.
    pub(crate) fn note(&mut self, counter: u64) {
        self.sent += (counter + 1).saturating_sub(self.next).min(MEMORY);
        (self.next, self.received) = (self.next.max(counter + 1), self.received + 1);
        if self.sent > MEMORY {
            (self.sent, self.received) = (self.sent / 2, self.received.div_ceil(2));
        }
    }

    /// The loss in thousandths, if it has changed since this was last asked.
    pub(crate) fn news(&mut self) -> Option<u16> {
        let loss = (self.sent.saturating_sub(self.received) * 1000 / self.sent.max(1)) as u16;
        (std::mem::replace(&mut self.told, loss) != loss).then_some(loss)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_count_and_reordering_does_not() {
        let mut loss = Loss::default();
        (0..1000).for_each(|counter| loss.note(counter ^ 1));
        assert_eq!(loss.news(), None);
        (1000..5000).filter(|counter| counter % 20 != 0).for_each(|counter| loss.note(counter));
        assert!(loss.news().is_some_and(|loss| (40..60).contains(&loss)));
    }
}
