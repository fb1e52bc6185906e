//! The real transport: a WebRTC connection with two data channels, ours or the browser's.

#[cfg(target_family = "wasm")]
mod browser;
#[cfg(not(target_family = "wasm"))]
mod native;

use std::time::Duration;

use tokio::sync::watch;
use vln_protocol::time::timeout;

#[cfg(target_family = "wasm")]
pub use self::browser::WebRtc;
#[cfg(not(target_family = "wasm"))]
pub use self::native::WebRtc;

/// Of the reliable and the unordered channel. Each one's id is its place here.
const LABELS: [&str; 2] = ["vln/1", "vln/1-unordered"];

/// Unacknowledged bytes on each channel. More fills a long path; less keeps queues short.
const SEND_BUFFER: usize = 256 * 1024;

/// Time for what was sent to leave a closing connection.
const LAST_BYTES: Duration = Duration::from_secs(1);

/// How long servers that do not answer may delay an offer: in all, and once another has answered.
const GATHERING: Duration = Duration::from_secs(3);
const STRAGGLERS: Duration = Duration::from_millis(600);

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// STUN and TURN servers. None is contacted but these.
    pub servers: Vec<Server>,
    /// Use only a relay, so that the peer never learns this machine's address.
    pub relay_only: bool,
    /// The peer is on this machine, and no other interface is opened. A browser ignores it.
    pub loopback: bool,
    /// Ask the home router, by UPnP, to forward the connection's port. A browser cannot.
    pub map_port: bool,
}

#[derive(Clone)]
pub struct Server {
    pub urls: Vec<String>,
    pub username: String,
    pub credential: String,
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.urls.fmt(f)
    }
}

/// The ways to be reached that the servers have found so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gathered {
    /// A server answered over UDP, and told us our public address.
    pub public: bool,
    pub relay: bool,
    complete: bool,
}

/// Waits for the servers, but not for long: what has been gathered by then may well be enough.
async fn await_candidates(mut gathered: watch::Receiver<Gathered>) {
    let _ = timeout(GATHERING, gathered.wait_for(|so_far| *so_far != Gathered::default())).await;
    let _ = timeout(STRAGGLERS, gathered.wait_for(|so_far| so_far.complete)).await;
}
