//! A record store of any kind, and the STUN and TURN servers that go with it.

use std::sync::Arc;

use peer_link::connection::Connection;
use peer_link::webrtc::{Gathered, Server, Settings, WebRtc};
use serde::Serialize;
use serde::de::DeserializeOwned;
use signaling::Door;
use signaling::api::Relay;
use signaling::http::{HttpStore, is_loopback};
use signaling::posters::{self, FRESH, Poster, PublicRoom};
use signaling::store::{Directory, Mailbox, Topic};
use url::Url;

use crate::{Error, Player};

/// A server or a host cannot make a player contact more than this many others.
const MAX_SERVERS: usize = 4;

/// One player's connection to a record store.
pub struct Store {
    pub(crate) url: Url,
    pub(crate) player: Player,
    pub(crate) mailbox: Arc<dyn Mailbox>,
    http: Option<Arc<HttpStore>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Paths {
    Any,
    DirectOnly,
}

impl Store {
    /// Fails unless the store answers and knows the player.
    pub async fn open(url: Url, player: Player) -> Result<Self, Error> {
        let other = match &player.mailbox {
            Some(own) => Some(own.clone()),
            None => crate::platform::nostr(&url).await?,
        };
        let (mailbox, http): (Arc<dyn Mailbox>, _) = match other {
            Some(mailbox) => (mailbox, None),
            None => {
                let http = HttpStore::new(url.clone(), player.identity.clone(), &player.accounts)?;
                let http = Arc::new(http.with_host_token(player.host_token.clone()));
                (http.clone(), Some(http))
            }
        };
        mailbox.now().await?;
        Ok(Self { url, player, mailbox, http })
    }

    pub async fn public_rooms(&self) -> Result<Vec<Poster<PublicRoom>>, Error> {
        self.posters(&posters::public_rooms()).await
    }

    /// Finds out how others could reach this machine, without telling any of them.
    pub async fn survey(&self) -> Result<Gathered, Error> {
        let door = Door::new(self.player.identity.clone(), self.url.clone(), &mut rand::rng());
        let connection =
            WebRtc::new(&self.settings(&door.inbox(), &self.player.stun, Paths::Any).await?)
                .await?;
        connection.offer().await?;
        Ok(connection.gathered())
    }

    pub(crate) async fn posters<T: Serialize + DeserializeOwned>(
        &self,
        topic: &Topic,
    ) -> Result<Vec<Poster<T>>, Error> {
        let (entries, now) =
            (self.directory()?.list(topic, FRESH).await?, self.mailbox.now().await?);
        Ok(entries.iter().filter_map(|entry| Poster::read(entry, &self.url, topic, now)).collect())
    }

    pub(crate) async fn put_up<T: Serialize + DeserializeOwned>(
        &self,
        topic: &Topic,
        poster: Poster<T>,
    ) -> Result<(), Error> {
        if self.player.accounts.get(&self.url).is_some() && !self.player.show_email {
            return Err(Error::EmailShown);
        }
        let entry = poster.write(&self.player.identity, topic, self.mailbox.now().await?);
        Ok(self.directory()?.advertise(topic, &entry).await?)
    }

    pub(crate) async fn take_down(&self, topic: &Topic) {
        if let Ok(directory) = self.directory() {
            // A poster that stays behind goes stale.
            let _ = directory.withdraw(topic).await;
        }
    }

    pub(crate) async fn connection(
        &self,
        door: &Topic,
        stun: &[String],
        paths: Paths,
    ) -> Result<Arc<dyn Connection>, Error> {
        if let Some(connector) = &self.player.connector {
            return Ok(connector.connect().await?);
        }
        Ok(Arc::new(WebRtc::new(&self.settings(door, stun, paths).await?).await?))
    }

    /// `stun` is used if the store has no servers of its own.
    pub(crate) async fn settings(
        &self,
        door: &Topic,
        stun: &[String],
        paths: Paths,
    ) -> Result<Settings, Error> {
        let relays = match &self.http {
            Some(http) => http.relays(door).await?,
            None => Vec::new(),
        };
        let (servers, Player { relay_only, map_port, .. }) =
            (choose(relays, stun, paths), &self.player);
        if *relay_only && servers.iter().flat_map(|server| &server.urls).all(|url| is_stun(url)) {
            return Err(Error::NoRelay);
        }
        // Only players on this machine can have found each other through its loopback.
        Ok(Settings {
            servers,
            relay_only: *relay_only,
            map_port: *map_port,
            loopback: is_loopback(&self.url),
        })
    }

    fn directory(&self) -> Result<&HttpStore, Error> {
        self.http.as_deref().ok_or(Error::NoDirectory)
    }
}

pub(crate) fn choose(mut relays: Vec<Relay>, stun: &[String], paths: Paths) -> Vec<Server> {
    if relays.is_empty() {
        // A relay named by the host would show the host where a relay-only friend is.
        let urls = stun.iter().filter(|url| is_stun(url)).cloned().collect();
        relays.push(Relay { urls, username: String::new(), credential: String::new() });
    }
    let servers =
        relays.into_iter().take(MAX_SERVERS).map(|Relay { mut urls, username, credential }| {
            urls.retain(|url| paths == Paths::Any || is_stun(url));
            urls.truncate(MAX_SERVERS);
            Server { urls, username, credential }
        });
    servers.filter(|server| !server.urls.is_empty()).collect()
}

fn is_stun(url: &str) -> bool {
    url.starts_with("stun:")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_can_name_only_a_few_stun_servers_and_only_where_the_store_has_none() {
        let urls = |relays, stun: &[&str], paths| -> Vec<String> {
            let stun: Vec<_> = stun.iter().map(|url| url.to_string()).collect();
            choose(relays, &stun, paths).into_iter().flat_map(|server| server.urls).collect()
        };
        let own = || {
            vec![Relay {
                urls: vec!["stun:own".into(), "turn:own".into()],
                username: "u".into(),
                credential: "c".into(),
            }]
        };
        assert_eq!(urls(own(), &["stun:a"], Paths::Any), ["stun:own", "turn:own"]);
        assert_eq!(urls(own(), &[], Paths::DirectOnly), ["stun:own"]);
        assert_eq!(urls(vec![], &["turn:host", "stun:a"], Paths::Any), ["stun:a"]);
        assert_eq!(urls(vec![], &["stun:a"; 9], Paths::Any).len(), MAX_SERVERS);
    }

    #[test]
    fn a_store_can_name_4_servers() {
        let (username, credential) = Default::default();
        let relay = Relay { urls: vec!["stun:a".into()], username, credential };
        assert_eq!(choose(vec![relay; 5], &[], Paths::Any).len(), 4);
    }
}
