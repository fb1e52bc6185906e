//! Versus play: from a matchmaker's queue to a private room of two, on the route that it chose.
//!
//! ```
//! use launcher::versus::Client;
//! use matchmaker::{Login, Manifest, Phase, Region, Request};
//!
//! # async fn find(server: url::Url, player: launcher::Player) -> Result<(), launcher::versus::Error> {
//! let client = Client::connect(server, player, Login::Key).await?;
//! client.ask(Request::Find(Manifest::default(), Region::EuWest));
//! let _ = client.lobby().wait_for(|lobby| matches!(lobby.phase(), Phase::Matched(_))).await;
//! client.accept();
//! let meeting = client.meet(Default::default()).await?;
//! println!("{}", meeting.route);
//! # Ok(())
//! # }
//! ```

mod meeting;
mod paths;
mod probe;

use std::sync::Arc;
use std::time::Duration;

use matchmaker::{HOLD, Lobby, Login, Phase, Request, Standing, TICKET, Trouble};
use signaling::http::HttpStore;
use signaling::store::StoreError;
use tokio::sync::watch;
use tokio::task::JoinSet;
use url::Url;
use vln_protocol::time::{Instant, sleep};

pub use self::meeting::Meeting;
use crate::Player;

const RETRY: Duration = Duration::from_millis(500);

/// One player's session with a matchmaker. It needs a tokio runtime, and ends when dropped.
pub struct Client {
    server: Url,
    player: Player,
    store: Arc<HttpStore>,
    lobby: watch::Sender<Lobby>,
    _visits: JoinSet<()>,
}

/// Each displays as a sentence for the player.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Trouble(#[from] Trouble),
    #[error(transparent)]
    Room(#[from] crate::Error),
    #[error("That server has no matchmaking. It needs a current `vlan serve`.")]
    NoMatchmaker,
    #[error("You are not looking for a match.")]
    Idle,
}

impl Client {
    pub async fn connect(server: Url, player: Player, login: Login) -> Result<Self, Error> {
        let store = Arc::new(store_for(&server, &player)?);
        let (pass, lobby) =
            (log_in(&store, &login).await??, watch::Sender::new(Lobby::new(rand::random())));
        let mut visits = JoinSet::new();
        visits.spawn(visit(store.clone(), login, pass, lobby.clone()));
        Ok(Self { server, player, store, lobby, _visits: visits })
    }

    /// The request is sent until it has been dealt with. The [`lobby`](Self::lobby) shows the result.
    pub fn ask(&self, request: Request) {
        self.lobby.send_modify(|lobby| lobby.ask(request));
    }

    /// Accepts the proposal, if there is one. The opponent may then learn the player's address.
    pub fn accept(&self) {
        self.lobby.send_if_modified(|lobby| match lobby.phase() {
            Phase::Matched(found)
                if lobby.is_settled() && !found.ready[usize::from(found.side & 1)] =>
            {
                lobby.ask(Request::Accept(found.nonce));
                true
            }
            _ => false,
        });
    }

    pub fn lobby(&self) -> watch::Receiver<Lobby> {
        self.lobby.subscribe()
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Garbled | StoreError::NeedsAccount | StoreError::Status(404 | 405) => {
                Self::NoMatchmaker
            }
            other => Self::Room(other.into()),
        }
    }
}

/// With no accounts, since a store that has them has no matchmaker.
fn store_for(server: &Url, player: &Player) -> Result<HttpStore, StoreError> {
    Ok(HttpStore::new(server.clone(), player.identity.clone(), &Default::default())?
        .with_host_token(player.host_token.clone()))
}

async fn log_in(store: &HttpStore, login: &Login) -> Result<Result<String, Trouble>, StoreError> {
    store.call("api/versus/login", login, Duration::ZERO).await
}

/// Sends requests and heartbeats, through any outage.
async fn visit(store: Arc<HttpStore>, login: Login, mut pass: String, lobby: watch::Sender<Lobby>) {
    let (mut changes, mut answered) = (lobby.subscribe(), Instant::now());
    loop {
        let body = (&pass, changes.borrow_and_update().visit());
        let reply: Result<Result<Standing, Trouble>, _> = tokio::select! {
            reply = store.call("api/versus/visit", &body, HOLD) => reply,
            // A visit that only waits for news gives way to a request.
            () = async { drop(changes.wait_for(|lobby| !lobby.is_settled()).await) }, if body.1.requests.is_empty() => continue,
        };
        let reply = match reply {
            Ok(Err(Trouble::Login)) => match log_in(&store, &login).await {
                Ok(Ok(new)) => {
                    pass = new;
                    None
                }
                Ok(Err(trouble)) => Some(Err(trouble)),
                Err(_) => None,
            },
            Ok(reply) => Some(reply),
            Err(_) => (answered.elapsed() >= TICKET).then_some(Err(Trouble::Away)),
        };
        let is_standing = matches!(reply, Some(Ok(_)));
        if let Some(reply) = reply {
            let is_final = matches!(reply, Err(Trouble::Replaced | Trouble::Login));
            lobby.send_modify(|lobby| lobby.handle_reply(reply));
            if is_final {
                return;
            }
        }
        if is_standing { answered = Instant::now() } else { sleep(RETRY).await }
    }
}
