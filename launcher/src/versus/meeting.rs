//! From an accepted proposal to a room.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use lan_room::Rules;
use lan_room::actor::LimitPorts;
use matchmaker::routes::{MAX_ROUTES, Route};
use matchmaker::{Lobby, Match, Phase, Request, Stage, Trouble};
use signaling::Invite;
use vln_protocol::time::{sleep, timeout};

use super::paths::{Chosen, Paths};
use super::probe::Trial;
use super::{Client, Error, probe};
use crate::{HostOptions, JoinOptions, Member, Notices, Player, Signal};

/// Time to enter the room, once the route is known.
const ENTERING: Duration = Duration::from_secs(40);

/// A private room of two. The host, who has side 0, is at the subnet's first address.
pub struct Meeting {
    pub member: Member,
    pub notices: Notices,
    pub side: u8,
    pub route: Route,
}

impl Client {
    /// Waits for a match that both have accepted, probes its routes, and enters its room.
    ///
    /// A match that falls through before it has a route puts a queued player back in the queue, and this waits on.
    pub async fn meet(&self, rules: Rules) -> Result<Meeting, Error> {
        loop {
            let found = self.until(|lobby| match lobby.phase() {
                Phase::Connecting(found) => Some(Ok(found.clone())),
                Phase::Error(trouble) => Some(Err(trouble.into())),
                Phase::Idle | Phase::Playing(_) => Some(Err(Error::Idle)),
                Phase::Waiting(_) | Phase::Matched(_) => None,
            });
            let Some((found, route)) = self.find_route(&found.await?).await else { continue };
            let entered = timeout(ENTERING, self.enter(&found, route, rules)).await;
            let entered = entered.unwrap_or(Err(Trouble::NoLink.into()));
            self.lobby.send_modify(|lobby| match entered {
                Ok(_) => lobby.handle_linked(found.clone()),
                Err(_) => lobby.handle_link_failed(),
            });
            return entered.map(|(member, notices)| Meeting {
                member,
                notices,
                side: found.side,
                route,
            });
        }
    }

    /// `None` if the match has fallen through.
    async fn find_route(&self, found: &Match) -> Option<(Match, Route)> {
        let probing = async {
            let connections = self.connect_routes(found).await.unwrap_or_default();
            self.ask(Request::Report(found.nonce, probe::measure_all(connections).await));
            std::future::pending().await
        };
        let routed = self.during(found, |now| {
            if let Stage::Routed(route) = now.stage { Some((now.clone(), route)) } else { None }
        });
        tokio::select! {
            biased;
            routed = routed => routed,
            never = probing => never,
        }
    }

    /// One connection for each route that both can try. Side 0 offers.
    async fn connect_routes(&self, found: &Match) -> Option<Vec<(Route, Trial)>> {
        let paths = Paths::fetch(&self.store, &self.server).await.ok()?;
        let routes =
            paths.routes().filter(|route| *route != Route::Direct || !self.player.relay_only);
        let theirs = async || {
            let signal = self.during(found, |now| now.signals.first().cloned()).await?;
            serde_json::from_str::<Vec<(Route, String)>>(&signal).ok()
        };
        let offers = if found.side == 0 { None } else { Some(theirs().await?) };
        let described = routes.take(MAX_ROUTES).map(async |route| {
            let connection = Trial(paths.connect(Some(route)).await.ok()?);
            let ours = match &offers {
                None => connection.0.offer().await,
                Some(offers) => {
                    connection
                        .0
                        .answer(offers.iter().find(|(offered, _)| *offered == route)?.1.clone())
                        .await
                }
            };
            Some(((route, ours.ok()?), (route, connection)))
        });
        let (ours, connections): (Vec<_>, Vec<_>) =
            join_all(described.collect::<Vec<_>>()).await.into_iter().flatten().unzip();
        self.ask(Request::Signal(found.nonce, serde_json::to_string(&ours).ok()?));
        if offers.is_none() {
            for (route, answer) in theirs().await? {
                if let Some((_, connection)) =
                    connections.iter().find(|(offered, _)| *offered == route)
                {
                    // One that fails never opens.
                    let _ = connection.0.accept(answer).await;
                }
            }
        }
        Some(connections)
    }

    async fn enter(
        &self,
        found: &Match,
        route: Route,
        rules: Rules,
    ) -> Result<(Member, Notices), Error> {
        // Only a server that lies would choose a route that we did not report.
        if route == Route::Direct && self.player.relay_only {
            return Err(Trouble::NoRoute.into());
        }
        let connector = Chosen::new(self.server.clone(), self.player.clone(), route);
        let player = Player {
            relay_only: route != Route::Direct,
            connector: Some(Arc::new(connector)),
            ..self.player.clone()
        };
        if found.side != 0 {
            let invite = self
                .during(found, |now| now.signals.first().cloned())
                .await
                .ok_or(Trouble::Left)?;
            // The opponent is a stranger, and must not send this player to a server of their own.
            let invite =
                Invite { store: self.server.clone(), ..invite.parse().or(Err(Trouble::NoLink))? };
            let (member, notices) = Member::join(JoinOptions::new(player, invite)).await?;
            // A stranger cannot be trusted to keep to the game's ports.
            member.router.do_send(LimitPorts(rules.ports));
            return Ok((member, notices));
        }
        let signal = Signal::Server(self.server.clone());
        let (member, notices) =
            Member::host(HostOptions { signal, rules, ..HostOptions::new(player) }).await?;
        self.ask(Request::Signal(
            found.nonce,
            member.invite().await.ok_or(crate::Error::Gone)?.to_link(),
        ));
        let joined = async {
            while member.status().await?.members.len() < 2 {
                sleep(Duration::from_millis(20)).await;
            }
            Ok(())
        };
        let abandoned = async {
            self.during(found, |_| None::<()>).await;
            // One who is in at their own end may already have left the matchmaker.
            sleep(Duration::from_secs(2)).await;
            Err(Error::Trouble(Trouble::Left))
        };
        tokio::select! {
            joined = joined => joined,
            left = abandoned => left,
        }?;
        // The server has seen the first invite.
        member.rotate().await?;
        Ok((member, notices))
    }

    /// Waits until `pick` finds something in this match. `None` once the match is no more.
    async fn during<T>(&self, found: &Match, pick: impl Fn(&Match) -> Option<T>) -> Option<T> {
        self.until(|lobby| match lobby.phase() {
            Phase::Connecting(now) if now.id == found.id => pick(now).map(Some),
            _ => Some(None),
        })
        .await
    }

    async fn until<T>(&self, pick: impl Fn(&Lobby) -> Option<T>) -> T {
        let mut lobby = self.lobby();
        loop {
            let picked = pick(&lobby.borrow_and_update());
            match picked {
                Some(picked) => return picked,
                None => drop(lobby.changed().await),
            }
        }
    }
}
