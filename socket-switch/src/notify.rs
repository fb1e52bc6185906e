//! Edge-triggered notifications, with the re-arming rules of Winsock.

use crate::{Error, Happened};

bitflags::bitflags! {
    /// Declared in the order in which simultaneous events are posted. The bits are Winsock's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Events: u8 {
        const CONNECT = 0x10;
        const READ = 0x01;
        const URGENT = 0x04;
        const WRITE = 0x02;
        const ACCEPT = 0x08;
        const CLOSE = 0x20;
    }
}

/// Events that a receive or an accept uses up and re-arms.
const CONSUMABLE: Events = Events::READ.union(Events::URGENT).union(Events::ACCEPT);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// Events pile up until they are taken, even those from before the subscription.
    #[default]
    Signal,
    /// Each event is posted once, and not again until the matching call re-arms it.
    /// Subscribing posts whatever is true at that moment.
    Post,
}

#[derive(Debug, Default)]
pub(crate) struct Notifier {
    wanted: Events,
    pub(crate) style: Style,
    /// Not yet announced, because a parked call may still consume the cause.
    fresh: Events,
    recorded: Events,
    disarmed: Events,
    pub(crate) connect_error: Option<Error>,
    pub(crate) close_error: Option<Error>,
}

impl Notifier {
    pub(crate) fn is_subscribed(&self) -> bool {
        !self.wanted.is_empty()
    }

    pub(crate) fn subscribe(&mut self, wanted: Events, style: Style, true_now: Events) {
        // Posted events are not recorded.
        if self.style == Style::Post {
            self.recorded = true_now;
        }
        (self.wanted, self.style, self.disarmed) = (wanted, style, Events::empty());
        match style {
            Style::Signal => self.fresh |= self.recorded,
            Style::Post => (self.fresh, self.recorded) = (true_now, Events::empty()),
        }
    }

    pub(crate) fn raise(&mut self, events: Events) {
        self.fresh |= events;
    }

    /// The matching call was made: the event happens anew if its cause remains.
    pub(crate) fn rearm(&mut self, event: Events) {
        self.recorded -= event;
        self.disarmed -= event;
        self.fresh |= event;
    }

    pub(crate) fn announce(&mut self, true_now: Events, mut notify: impl FnMut(Happened)) {
        let fresh = std::mem::take(&mut self.fresh) - (CONSUMABLE - true_now);
        match self.style {
            Style::Signal => {
                self.recorded |= fresh;
                if fresh.intersects(self.wanted) {
                    notify(self.happened(fresh & self.wanted));
                }
            }
            Style::Post => {
                let due = (fresh & self.wanted) - self.disarmed;
                self.disarmed |= due & CONSUMABLE;
                due.iter().for_each(|event| notify(self.happened(event)));
            }
        }
    }

    pub(crate) fn take(&mut self) -> Happened {
        let events = self.recorded & self.wanted;
        self.recorded -= events;
        self.happened(events)
    }

    fn happened(&self, events: Events) -> Happened {
        Happened { events, connect_error: self.connect_error, close_error: self.close_error }
    }
}
