//! What players send to the matchmaker, and to each other in a match.

use std::time::Duration;

use matchmaker::routes::{Route, Sample};
use matchmaker::{Caller, Coordinator, Lobby, Manifest, Place, Region, Request, Visit};
use rand::SeedableRng;
use rollback::{Game, Inputs, Replay, Session, Setup};
use vln_protocol::PlayerId;

use super::{step, steps};

const PLAYERS: u8 = 4;

#[derive(Clone, serde::Serialize)]
struct Sum(u32);

impl Game for Sum {
    const SIMULATION: &str = "sum";

    fn new(_: Setup) -> Self {
        Self(0)
    }

    fn advance(&mut self, [first, second]: Inputs) {
        self.0 = self.0.wrapping_add(first ^ second).wrapping_add(1);
    }

    fn is_over(&self) -> bool {
        self.0 % 64 == 63
    }
}

pub(super) fn versus(input: &[u8]) {
    let _ = (
        Replay::from_stored(input).map(|replay| replay.play(|_: &Sum| ())),
        serde_json::from_slice::<Visit>(input),
    );
    coordinator(input);
    sessions(input);
}

/// A step is one player's request. Whoever is told of a match must have an opponent who is too.
fn coordinator(input: &[u8]) {
    let (mut coordinator, mut now, rng) =
        (Coordinator::default(), Duration::ZERO, &mut rand_chacha::ChaCha8Rng::seed_from_u64(0));
    let mut lobbies: Vec<_> = (0..PLAYERS.into()).map(Lobby::new).collect();
    let handle = |who: u8| format!("p{}", who % 3).parse().unwrap();
    for (round, &[choice, detail]) in (9..).zip(input.as_chunks().0) {
        let (who, manifest) = (
            choice % PLAYERS,
            Manifest { rules: (detail >> 7).to_string(), ..Manifest::default() },
        );
        let place = |who: u8| lobbies[usize::from(who % PLAYERS)].standing().place.clone();
        let nonce = if let Place::Matched(found) = place(who) { found.nonce } else { [0; 16] };
        let sample = Sample {
            route: Route::Direct,
            count: Some(9),
            rtt_ms: Some(2.0 * f64::from(detail)),
            jitter_ms: Some(0.0),
            loss: Some(0.0),
        };
        let request = match (choice / PLAYERS % 16, place(detail)) {
            (0, _) => Some(Request::Find(manifest, Region::ALL[usize::from(detail % 4)])),
            (1, _) => Some(Request::Create(manifest)),
            (2, Place::Hosting(code)) => Some(Request::Join(code, manifest)),
            (3, _) => Some(Request::Challenge(handle(detail), manifest)),
            (4, _) => Some(Request::AcceptChallenge(handle(detail), manifest)),
            (5, _) => Some(Request::DeclineChallenge(handle(detail))),
            (6, _) => Some(Request::Leave),
            (7, _) => Some(Request::Accept(nonce)),
            (8, _) => Some(Request::Signal(nonce, "x".repeat(20 * usize::from(detail)))),
            (9, _) => Some(Request::Report(nonce, vec![sample])),
            (10, _) => Some(Request::Rematch(nonce)),
            (11, _) => {
                lobbies[usize::from(who)] = Lobby::new(round);
                None
            }
            (12, _) => {
                now += Duration::from_secs(detail.into()) / 4;
                coordinator.tick(now, rng);
                None
            }
            _ => None,
        };
        let (lobby, account) = (&mut lobbies[usize::from(who)], PlayerId([who; 16]));
        request.into_iter().for_each(|request| lobby.ask(request));
        coordinator.visit(
            now,
            Caller { account, handle: Some(handle(who)), origin: None },
            lobby.visit(),
            rng,
        );
        lobby.handle_reply(coordinator.standing(account, lobby.visit().session));
        let standings = (0..).zip(&lobbies).filter_map(|(who, lobby)| {
            coordinator.standing(PlayerId([who; 16]), lobby.visit().session).ok()
        });
        let seats: Vec<_> = standings
            .filter_map(|standing| {
                if let Place::Matched(found) = standing.place {
                    Some((found.id, found.side))
                } else {
                    None
                }
            })
            .collect();
        assert!(
            seats.iter().all(|(id, side)| seats
                .iter()
                .filter(|other| **other == (*id, 1 - side))
                .count()
                == 1)
        );
    }
}

/// Two honest sessions play. A step overwrites part of the second's next packet, or adds to it.
fn sessions(input: &[u8]) {
    let (mut now, mut pair) =
        (Duration::ZERO, [0, 1].map(|side| Session::<Sum>::new(Duration::ZERO, side, [0; 16], 0)));
    for (choice, bytes) in steps(input) {
        for tick in 0..=choice & 15 {
            now += Duration::from_millis(17);
            pair.iter_mut().for_each(|session| session.tick(now, u32::from(choice) << tick));
            while let Some(packet) = pair[0].poll_transmit() {
                pair[1].handle_packet(now, &packet);
            }
            while let Some(mut packet) = pair[1].poll_transmit() {
                if let Some((at, patch)) = bytes.split_first().filter(|_| tick == 0) {
                    let at = packet.len().min(9 + usize::from(*at));
                    packet.splice(at..packet.len().min(at + patch.len()), patch.iter().copied());
                }
                if choice & 16 == 0 {
                    pair[0].handle_packet(now, &packet);
                }
            }
        }
    }
    drop(pair[0].replay());
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let matched = [0, 0, 1, 0, 60, 0, 28, 0, 29, 0, 60, 0, 36, 9, 37, 9, 40, 0, 41, 0];
    vec![
        matched.into(),
        [step(15, &[]), step(15, &[]), step(3, &[12, 1])].concat(),
        Replay::new::<Sum>(Setup::default()).to_stored(),
    ]
}
