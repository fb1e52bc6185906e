//! What this member's games are doing.

use std::collections::BTreeMap;
use std::time::Duration;

use vln_protocol::limits::MAX_ACTIVITIES;
use vln_protocol::{Activity, Card};

use crate::Room;

/// Long enough for a player to quit the game and ask what went wrong.
const REMEMBERED: Duration = Duration::from_secs(300);

/// Passing activities, with the time at which each is forgotten.
#[derive(Default)]
pub(crate) struct Recent(BTreeMap<Activity, Duration>);

impl Recent {
    pub(crate) fn next_expiry(&self) -> Option<Duration> {
        self.0.values().copied().min()
    }

    pub(crate) fn expire(&mut self, now: Duration) {
        self.0.retain(|_, expiry| now < *expiry);
    }
}

impl Room {
    /// Tells the other members what this one plays.
    pub fn set_card(&mut self, card: Card) {
        self.card = card;
        self.refresh_own_entry();
    }

    pub(crate) fn note(&mut self, now: Duration, activity: Activity) {
        if self.recent.0.insert(activity, now + REMEMBERED).is_some() {
            return;
        }
        // The other half is for listening ports.
        if self.recent.0.len() > MAX_ACTIVITIES / 2 {
            let oldest = self.recent.0.iter().min_by_key(|(_, expiry)| **expiry);
            let oldest = oldest.map(|(activity, _)| activity.clone());
            self.recent.0.retain(|activity, _| Some(activity) != oldest.as_ref());
        }
        self.refresh_own_entry();
    }

    pub(crate) fn refresh_own_entry(&mut self) {
        let listening = self.ports.listening().take(MAX_ACTIVITIES - self.recent.0.len());
        let activities = listening
            .map(|(transport, port)| Activity::Listening { transport, port })
            .chain(self.recent.0.keys().cloned())
            .collect();
        let mut ports = self.ports.listening().map(|(_, port)| port);
        let serving =
            ports.find(|port| self.rules.server_port.is_none_or(|wanted| wanted == *port));
        let serving = serving.filter(|_| self.is_host());
        drop(ports);
        self.notify_server(self.own().serving, serving);
        // The host's only program may be a server, and no game of its own.
        let ready = self.card.ready || self.process_count() > usize::from(self.is_host());
        let card = Card { ready, ..self.card.clone() };
        self.roster.update(self.address, |own| {
            (own.activities, own.serving, own.card) = (activities, serving, card)
        });
    }
}
