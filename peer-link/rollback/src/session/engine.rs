//! GGRS, and the game that it drives.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use ggrs::{
    GgrsRequest, Message, NonBlockingSocket, P2PSession, PlayerType, PredictRepeatLast,
    SessionBuilder,
};
use vln_protocol::packed::{pack, unpack};

use super::Telemetry;
use super::outbox::Outbox;
use super::pace::Pace;
use super::screening::Body;
use crate::{Game, Inputs, MAX_FRAMES, Replay, Setup};

const INPUT_DELAY: usize = 2;
const PREDICTION: i32 = 8;

/// GGRS keeps twice its window of inputs to decode against, which with our delay is too few after
/// an outage. So it is given a wider one, and we stop at [`PREDICTION`] ourselves.
const WINDOW: usize = 16;

/// Between two ticks. More are dropped.
const MAX_UNREAD: usize = 256;

pub(super) struct Engine<G: Game> {
    pub(super) game: G,
    pub(super) pace: Pace,
    ggrs: P2PSession<Types<G>>,
    side: usize,
    socket: Socket,
    outbox: Outbox,
    /// Predicted frames included.
    history: Replay,
    confirmed: usize,
}

struct Types<G>(PhantomData<G>);

impl<G: Game> ggrs::Config for Types<G> {
    type Input = u32;
    type InputPredictor = PredictRepeatLast;
    type State = G;
    type Address = ();
}

#[derive(Clone, Default)]
struct Socket {
    incoming: Rc<RefCell<Vec<((), Message)>>>,
    outgoing: Rc<RefCell<Vec<Vec<u8>>>>,
}

impl NonBlockingSocket<()> for Socket {
    fn send_to(&mut self, message: &Message, (): &()) {
        self.outgoing.borrow_mut().push(pack(message));
    }

    fn receive_all_messages(&mut self) -> Vec<((), Message)> {
        self.incoming.take()
    }
}

impl<G: Game> Engine<G> {
    pub(super) fn new(setup: Setup, side: usize) -> Self {
        // GGRS would go by the machine's clock. The session decides, by the time that it is given.
        let (socket, never) = (Socket::default(), Duration::from_secs(1 << 20));
        let ggrs = SessionBuilder::new()
            .with_max_prediction_window(WINDOW)
            .with_disconnect_timeout(never)
            .with_disconnect_notify_delay(never)
            .add_player(PlayerType::Local, side)
            .and_then(|builder| builder.add_player(PlayerType::Remote(()), 1 - side))
            .and_then(|builder| builder.start_p2p_session(socket.clone()))
            .expect("the sides are 0 and 1");
        let (game, history) = (G::new(setup), Replay::new::<G>(setup));
        let (pace, outbox) = Default::default();
        Self { game, pace, ggrs, side, socket, outbox, history, confirmed: 0 }
    }

    pub(super) fn handle_message(&mut self, bytes: &[u8]) {
        let mut incoming = self.socket.incoming.borrow_mut();
        if incoming.len() < MAX_UNREAD
            && let Some(body) = Body::read(bytes)
            && body.passes(self.ggrs.current_frame())
        {
            self.outbox.note_incoming(&body);
            self.pace.note_inputs(body.reach().unwrap_or(0));
            incoming.extend(unpack(bytes).map(|message| ((), message)));
        }
    }

    /// Plays a frame if there is an input and the other side allows, and gives the messages to send.
    pub(super) fn tick(&mut self, input: Option<u32>, telemetry: &mut Telemetry) -> Vec<Vec<u8>> {
        self.ggrs.poll_remote_clients();
        let frame = self.ggrs.current_frame();
        let yields = self.pace.yields(frame);
        match input.filter(|_| self.end().is_none() && !yields) {
            Some(_) if frame - self.ggrs.confirmed_frame() > PREDICTION => telemetry.stalls += 1,
            Some(input) => self.play(input, telemetry),
            None => {}
        }
        self.ggrs.events().for_each(drop);
        self.outbox.select(self.socket.outgoing.take())
    }

    pub(super) fn is_unheard(&self) -> bool {
        self.outbox.is_unheard(self.ggrs.current_frame())
    }

    pub(super) fn confirmed(&self) -> &[(Inputs, u32)] {
        &self.history.frames[..self.confirmed]
    }

    /// How many frames the game had, once no rollback can change that.
    pub(super) fn end(&self) -> Option<usize> {
        (self.seems_over() && self.confirmed == self.history.frames.len()).then_some(self.confirmed)
    }

    fn seems_over(&self) -> bool {
        self.game.is_over() || self.history.frames.len() >= MAX_FRAMES
    }

    fn play(&mut self, input: u32, telemetry: &mut Telemetry) {
        let before = self.ggrs.current_frame();
        // It fails only until GGRS has made its own first round trips.
        let Ok(requests) =
            self.ggrs.add_local_input(self.side, input).and_then(|()| self.ggrs.advance_frame())
        else {
            return;
        };
        if before == 0 {
            // With a delay from the start, GGRS cannot decode any packet after the first until it has been acknowledged.
            self.ggrs.set_input_delay(self.side, INPUT_DELAY).expect("that side is local");
        }
        for request in requests {
            match request {
                GgrsRequest::SaveGameState { cell, frame } => {
                    cell.save(frame, Some(self.game.clone()), None)
                }
                GgrsRequest::LoadGameState { cell, frame } => {
                    self.game = cell.load().expect("GGRS loads only what it saved");
                    self.history.frames.truncate(frame as usize);
                    telemetry.rollbacks += 1;
                    telemetry.frames_rolled_back += (before - frame) as u32;
                }
                // GGRS goes on until the last frame is confirmed, but the game stands still.
                GgrsRequest::AdvanceFrame { .. } if self.seems_over() => {}
                GgrsRequest::AdvanceFrame { inputs } => {
                    self.history.record(&mut self.game, [inputs[0].0, inputs[1].0])
                }
            }
        }
        telemetry.frames = self.history.frames.len() as u32;
        self.confirmed = self.history.frames.len().min((self.ggrs.confirmed_frame() + 1) as usize);
    }
}
