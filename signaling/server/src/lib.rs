//! The server that introduces players: sealed records over HTTP, and STUN and TURN.
//!
//! Everything shares one port number: STUN and TURN over UDP, and HTTP and TURN over TCP or TLS.
//! The server never sees a description, a game's bytes, or the name of a private room's player.
//! Its matchmaker, behind the `versus` feature, does see the descriptions of those whom it pairs.
//!
//! ```
//! use signaling_server::{Config, Reach, Server};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Server::start(Config::new("127.0.0.1:0".parse()?, Reach::OwnAllocations)).await?;
//! assert_eq!(server.url().host_str(), Some("127.0.0.1"));
//! # Ok(())
//! # }
//! ```
#![forbid(unsafe_code)]

mod backend;
mod credentials;
mod listener;
mod metrics;
mod places;
mod records;
mod relay;
mod routes;
mod service;
mod shared_backend;
mod single_room;
#[cfg(feature = "versus")]
mod versus;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, UdpSocket};
use tokio::task::JoinSet;
use url::Url;

pub use crate::relay::Reach;
use crate::service::Service;
pub use crate::single_room::{RelayPermit, RoomAccess};
#[cfg(feature = "versus")]
pub use crate::versus::{Matchmaking, Oidc};

/// Tries at finding a free port that is free for UDP too.
const PORT_TRIES: usize = 16;

/// Time for requests under way to finish.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Config {
    /// Port 0 picks a free one.
    pub listen: SocketAddr,
    /// Names by which players reach the server, besides this machine's own addresses.
    pub urls: Vec<Url>,
    /// The address at which players reach the relay, where it is not this machine's own.
    pub public_ip: Option<IpAddr>,
    pub reach: Reach,
    /// Bytes a second that the relay carries for one player.
    pub relay_rate: std::num::NonZeroU32,
    pub tls: Option<Tls>,
    /// A Valkey or Redis server, through which several instances serve one set of rooms.
    pub store: Option<String>,
    /// Only players who have this can open rooms.
    pub host_token: Option<String>,
    /// Serves this one room and nothing else: no other room, metrics or matchmaking.
    pub single_room: Option<Arc<RoomAccess>>,
    /// Another relay to send players to, in place of our own.
    pub external_relay: Option<ExternalRelay>,
    /// A folder of web pages to serve, so that an invite opens in a browser.
    pub page: Option<PathBuf>,
    /// Pairs players for versus play.
    #[cfg(feature = "versus")]
    pub matchmaking: Option<Matchmaking>,
}

/// PEM files.
#[derive(Clone)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// A coturn with `use-auth-secret`.
#[derive(Clone)]
pub struct ExternalRelay {
    pub urls: Vec<String>,
    pub secret: String,
}

impl Config {
    pub fn new(listen: SocketAddr, reach: Reach) -> Self {
        Self {
            listen,
            urls: Vec::new(),
            public_ip: None,
            reach,
            relay_rate: const { std::num::NonZeroU32::new(4_000_000).unwrap() },
            tls: None,
            store: None,
            host_token: None,
            single_room: None,
            external_relay: None,
            page: None,
            #[cfg(feature = "versus")]
            matchmaking: None,
        }
    }
}

/// A running server. Dropping it stops it at once.
pub struct Server {
    url: Url,
    service: Arc<Service>,
    tasks: JoinSet<io::Result<()>>,
}

impl Server {
    pub async fn start(mut config: Config) -> io::Result<Self> {
        let tls = config.tls.as_ref().map(listener::acceptor).transpose()?;
        let (tcp, udp) = bind(config.listen).await?;
        let (port, own_ips) = (tcp.local_addr()?.port(), own_addresses(config.listen.ip()));
        let public = SocketAddr::new(config.public_ip.unwrap_or(own_ips[0]), port);

        let hosts = [public.ip()]
            .into_iter()
            .chain(own_ips)
            .map(|ip| SocketAddr::new(ip, port).to_string());
        for host in hosts.chain([format!("localhost:{port}")]) {
            let scheme = if tls.is_some() { "https" } else { "http" };
            config.urls.push(format!("{scheme}://{host}/").parse().map_err(io::Error::other)?);
        }
        let (url, mut tasks) = (config.urls[0].clone(), JoinSet::new());
        let service = Service::start(config, public, &mut tasks).await?;
        let streams = relay::start(udp, service.clone(), &mut tasks)?;
        tasks.spawn(listener::run(tcp, tls, streams, service.clone()));
        Ok(Self { url, service, tasks })
    }

    /// The address to give to players.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Waits until a part of the server fails.
    pub async fn failed(&mut self) -> io::Error {
        match self.tasks.join_next().await {
            Some(Ok(Err(error))) => error,
            _ => io::Error::other("the server stopped"),
        }
    }

    /// Takes no more connections, answers the requests that wait, and lets the others finish.
    pub async fn shut_down(self) {
        self.service.stopping.cancel();
        self.service.requests.close();
        let _ = tokio::time::timeout(GRACE, self.service.requests.wait()).await;
    }

    /// Stops at once, as dropping it does, but returns only when its port is free.
    pub async fn close(mut self) {
        self.tasks.shutdown().await;
    }
}

async fn bind(address: SocketAddr) -> io::Result<(TcpListener, UdpSocket)> {
    let mut tries = if address.port() == 0 { PORT_TRIES } else { 1 };
    loop {
        let tcp = TcpListener::bind(address).await?;
        tries -= 1;
        match UdpSocket::bind(tcp.local_addr()?).await {
            Err(_) if tries > 0 => {}
            udp => return Ok((tcp, udp?)),
        }
    }
}

/// The addresses that `listen` stands for, with the one most useful to others first.
fn own_addresses(listen: IpAddr) -> Vec<IpAddr> {
    if !listen.is_unspecified() {
        return vec![listen];
    }
    let interfaces = local_ip_address::list_afinet_netifas().unwrap_or_default();
    let mut all: Vec<_> = interfaces
        .into_iter()
        .map(|(_, ip)| ip)
        .filter(|ip| ip.is_ipv4() || listen.is_ipv6())
        .collect();
    all.push(Ipv4Addr::LOCALHOST.into());
    let routed = local_ip_address::local_ip().ok();
    all.sort_by_key(|ip| (ip.is_loopback(), Some(*ip) != routed, ip.is_ipv6()));
    all
}
