//! Which of GGRS's messages are sent, and when.
//!
//! GGRS repeats itself by the machine's clock, and only five times a second. Those repeats are left
//! out, and a tick with no news repeats the last, so a stall never means silence.

use super::screening::{Body, MAX_INPUTS};

const MAX_UNACKNOWLEDGED: i32 = MAX_INPUTS as i32 / 2;

#[derive(Default)]
pub(super) struct Outbox {
    /// The request to synchronize that awaits its reply.
    request: Option<u32>,
    /// Of our last input message.
    start: i32,
    reach: Option<i64>,
    /// The last input, or before there is one the last request to synchronize.
    news: Option<Vec<u8>>,
    ack: Option<Vec<u8>>,
}

impl Outbox {
    pub(super) fn note_incoming(&mut self, body: &Body) {
        self.request.take_if(|asked| matches!(body, Body::SyncReply(reply) if reply == asked));
    }

    /// Whether the other side takes our inputs without saying so.
    pub(super) fn is_unheard(&self, frame: i32) -> bool {
        frame - self.start > MAX_UNACKNOWLEDGED
    }

    /// What to send in a tick in which GGRS wrote `messages`.
    pub(super) fn select(&mut self, messages: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let (mut selected, mut has_news) = (Vec::new(), false);
        for message in messages {
            match Body::read(&message) {
                Some(Body::SyncReply(_)) => selected.push(message),
                // Inputs carry it too, and each packet more is a chance to fill a narrow line.
                Some(Body::InputAck(_)) => self.ack = Some(message),
                Some(body) if self.take_news(&body) => {
                    (self.news, has_news) = (Some(message.clone()), true);
                    selected.push(message);
                }
                _ => {}
            }
        }
        if !has_news {
            selected.extend(self.news.iter().chain(&self.ack).cloned());
        }
        selected
    }

    fn take_news(&mut self, body: &Body) -> bool {
        match *body {
            Body::SyncRequest(number) if self.request.is_none() => self.request = Some(number),
            Body::Input { start, .. } if body.reach() > self.reach => {
                (self.start, self.reach) = (start, body.reach())
            }
            _ => return false,
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::screening::tests::input;

    #[test]
    fn a_side_that_acknowledges_nothing_is_noticed() {
        let mut outbox = Outbox::default();
        outbox.select(vec![input(10, &[])]);
        assert_eq!([74, 75].map(|frame| outbox.is_unheard(frame)), [false, true]);
    }
}
