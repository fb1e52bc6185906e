//! Asking the home router to forward a connection's port.

use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use igd_next::aio::tokio::search_gateway;
use igd_next::{PortMappingProtocol, SearchOptions};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::candidates;

const PATIENCE: Duration = Duration::from_secs(2);

/// Short, so that the port closes soon even if this program is killed.
const LEASE: Duration = Duration::from_secs(300);

const DESCRIPTION: &str = "vlan";
const UDP: PortMappingProtocol = PortMappingProtocol::UDP;

/// A forwarded port. It is renewed until this is dropped, and then removed.
pub(super) struct Mapping {
    outside: SocketAddr,
    _held: oneshot::Sender<()>,
}

impl Mapping {
    /// Maps the port of whichever candidate in `sdp` is on the router's network.
    pub(super) async fn request(sdp: &str) -> Option<Self> {
        let gateway =
            timeout(PATIENCE, search_gateway(SearchOptions::default())).await.ok()?.ok()?;
        // Connecting sends nothing. It only asks which of our addresses faces the router.
        let facing = UdpSocket::bind("0.0.0.0:0")
            .and_then(|s| s.connect(gateway.addr).and_then(|()| s.local_addr()))
            .ok()?;
        let inside = candidates::listed_in(sdp)
            .map(|candidate| candidate.addr())
            .find(|address| address.ip() == facing.ip())?;

        let seconds = LEASE.as_secs() as u32;
        let outside = timeout(PATIENCE, gateway.get_any_address(UDP, inside, seconds, DESCRIPTION))
            .await
            .ok()?
            .ok()?;
        let (held, mut dropped) = oneshot::channel();
        tokio::spawn(async move {
            // Either failure costs at most a reconnection, or a port that is open until its lease ends.
            while timeout(LEASE / 2, &mut dropped).await.is_err() {
                let _ = gateway.add_port(UDP, outside.port(), inside, seconds, DESCRIPTION).await;
            }
            let _ = gateway.remove_port(UDP, outside.port()).await;
        });
        Some(Self { outside, _held: held })
    }

    pub(super) fn add_to(&self, sdp: &str) -> String {
        // The priority is the usual one of a public address that a server reported.
        let (ip, port) = (self.outside.ip(), self.outside.port());
        let line = format!(
            "a=candidate:mapped 1 udp 1694498815 {ip} {port} typ srflx raddr 0.0.0.0 rport 0\r\n"
        );
        sdp.replacen("a=candidate:", &(line + "a=candidate:"), 1)
    }
}
