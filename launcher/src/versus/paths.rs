//! Connections that can take one route only.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use matchmaker::Region;
use matchmaker::routes::Route;
use peer_link::connection::{Connection, Connector, Error};
use peer_link::webrtc::{Settings, WebRtc};
use signaling::api::Relay;
use signaling::http::{HttpStore, is_loopback};
use signaling::store::StoreError;
use url::Url;

use crate::{Player, store};

/// Each region's relay, with credentials that last a few minutes. The server's own comes first.
pub(super) struct Paths {
    relays: Vec<(Option<Region>, Relay)>,
    loopback: bool,
}

/// Makes each of a room's connections, the first and those that replace it.
pub(super) struct Chosen {
    server: Url,
    player: Player,
    route: Route,
    was_used: AtomicBool,
}

impl Paths {
    pub(super) async fn fetch(store: &HttpStore, server: &Url) -> Result<Self, StoreError> {
        Ok(Self {
            relays: store.call("api/versus/relays", &(), Duration::ZERO).await?,
            loopback: is_loopback(server),
        })
    }

    pub(super) fn routes(&self) -> impl Iterator<Item = Route> {
        [Route::Direct]
            .into_iter()
            .chain(self.relays.iter().map(|(region, _)| Route::Relay(*region)))
    }

    /// With no route, it is direct if it can be, and otherwise through the first relay.
    pub(super) async fn connect(&self, route: Option<Route>) -> Result<Arc<dyn Connection>, Error> {
        let wanted = self.relays.iter().find(|(region, _)| route == Some(Route::Relay(*region)));
        let (_, relay) = wanted.or(self.relays.first()).ok_or(Error::Setup)?;
        let paths =
            if route == Some(Route::Direct) { store::Paths::DirectOnly } else { store::Paths::Any };
        let settings = Settings {
            servers: store::choose(vec![relay.clone()], &[], paths),
            relay_only: matches!(route, Some(Route::Relay(_))),
            loopback: self.loopback,
            map_port: false,
        };
        Ok(Arc::new(WebRtc::new(&settings).await?))
    }
}

impl Chosen {
    pub(super) fn new(server: Url, player: Player, route: Route) -> Self {
        Self { server, player, route, was_used: false.into() }
    }
}

#[async_trait]
impl Connector for Chosen {
    async fn connect(&self) -> Result<Arc<dyn Connection>, Error> {
        // After a change of address, an old HTTP connection would hang, and the direct path may be gone.
        let store = super::store_for(&self.server, &self.player).or(Err(Error::Setup))?;
        let paths = Paths::fetch(&store, &self.server).await.or(Err(Error::Setup))?;
        let may_change = self.was_used.swap(true, Ordering::Relaxed) && self.route == Route::Direct;
        paths.connect((!may_change).then_some(self.route)).await
    }
}
