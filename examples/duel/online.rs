//! A match over a room's datagrams, and its rematches.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use anyhow::{Context, Result};
use duel_rules::Duel;
use lan_room::Notice;
use launcher::net::UdpSocket;
use launcher::versus::{Client, Meeting};
use matchmaker::routes::Route;
use matchmaker::{Nonce, Phase, Request, Trouble};
use rollback::{FRAMES_A_SECOND, Session, State};
use tokio::time::{Instant, Interval, timeout};

use crate::App;
use crate::offline::frames;

const PORT: u16 = 7777;

/// Time for the other side to learn how the match ended.
const FAREWELL: Duration = Duration::from_millis(700);

struct Line {
    meeting: Meeting,
    socket: UdpSocket,
    opponent: SocketAddrV4,
    origin: Instant,
    frames: Interval,
}

impl App {
    pub(crate) async fn play(&mut self, client: &Client, meeting: Meeting) -> Result<()> {
        let socket = meeting.member.sockets().await?.bind_udp(PORT).await?;
        let opponent = SocketAddrV4::new(Ipv4Addr::new(10, 77, 0, 2 - meeting.side), PORT);
        let mut line = Line { meeting, socket, opponent, origin: Instant::now(), frames: frames() };
        let outcome = self.rounds(client, &mut line).await;
        client.ask(Request::Leave);
        line.meeting.member.leave();
        line.meeting.member.ended().await;
        outcome
    }

    async fn rounds(&mut self, client: &Client, line: &mut Line) -> Result<()> {
        let side = line.meeting.side;
        while let Some(nonce) = current_nonce(client) {
            self.console.say(format!("Playing, {}.", line.meeting.route));
            let mut session =
                Session::<Duel>::new(line.origin.elapsed(), side, nonce, self.args.frames);
            let played = self.round(line, &mut session).await;
            self.console.say(format!("{}, {}", line.meeting.route, session.telemetry()));
            self.finish(&session.replay(), side.into())?;
            played?;
            let wants_more = tokio::select! {
                wants_more = self.offer_rematch(client, nonce, session.state()) => wants_more,
                failure = line.keep_answering(&mut session) => return failure,
            };
            if !wants_more {
                drop(timeout(FAREWELL, line.keep_answering(&mut session)).await);
                break;
            }
        }
        Ok(())
    }

    async fn round(&mut self, line: &mut Line, session: &mut Session<Duel>) -> Result<()> {
        let side = line.meeting.side.into();
        while matches!(session.state(), State::Greeting | State::Playing) {
            let input = self.console.steer(session.game(), side).context("You left the match.")?;
            line.tick(session, input).await?;
            if session.telemetry().frames.is_multiple_of(FRAMES_A_SECOND) {
                line.check_route().await;
            }
            self.console.show(
                session.game(),
                side,
                &format!("{}, {}", line.meeting.route, session.telemetry()),
            );
        }
        Ok(())
    }

    async fn offer_rematch(&mut self, client: &Client, nonce: Nonce, state: State) -> bool {
        if let State::Failed(failure) = state {
            self.console.say(failure);
            return false;
        }
        self.console.say("rematch · leave");
        let mut lobby = client.lobby();
        while lobby.borrow_and_update().can_rematch() {
            if current_nonce(client) != Some(nonce) {
                return true;
            }
            tokio::select! {
                line = self.console.line() => match line.to_lowercase().as_str() {
                    "rematch" | "y" => {
                        client.ask(Request::Rematch(nonce));
                        self.console.say("Waiting for them to ask too…");
                    }
                    "leave" | "n" | "quit" => return false,
                    _ => self.console.say("rematch · leave"),
                },
                _ = lobby.changed() => {}
            }
        }
        self.console.say(Trouble::Left);
        false
    }
}

impl Line {
    /// Takes packets as they come until the next frame is due, and then plays it.
    async fn tick(&mut self, session: &mut Session<Duel>, input: u32) -> Result<()> {
        loop {
            tokio::select! {
                biased;
                _ = self.frames.tick() => break,
                packet = self.socket.recv_from() => session.handle_packet(self.origin.elapsed(), &packet.or(Err(Trouble::Left))?.0),
                Some(notice) = self.meeting.notices.recv() => if let Notice::Left { .. } = notice { Err(Trouble::Left)? },
            }
        }
        session.tick(self.origin.elapsed(), input);
        while let Some(packet) = session.poll_transmit() {
            self.socket.send_to(packet, self.opponent).await.or(Err(Trouble::Left))?;
        }
        Ok(())
    }

    /// After an outage, a direct match may go on through a relay.
    async fn check_route(&mut self) {
        let members =
            self.meeting.member.status().await.into_iter().flat_map(|status| status.members);
        if self.meeting.route == Route::Direct
            && members.into_iter().any(|member| member.route == vln_protocol::Route::Relayed)
        {
            self.meeting.route = Route::Relay(None);
        }
    }

    async fn keep_answering(&mut self, session: &mut Session<Duel>) -> Result<()> {
        loop {
            self.tick(session, 0).await?;
        }
    }
}

fn current_nonce(client: &Client) -> Option<Nonce> {
    if let Phase::Playing(found) = client.lobby().borrow().phase() {
        Some(found.nonce)
    } else {
        None
    }
}
