//! The addresses that a description lists.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use rtc::ice::candidate::{Candidate, CandidateType, unmarshal_candidate};
use rtc::stun::attributes::ATTR_MESSAGE_INTEGRITY;
use rtc::stun::message::Message;

/// How a binding request and its answer begin.
const BINDING: [[u8; 2]; 2] = [[0, 1], [1, 1]];

pub(super) fn listed_in(sdp: &str) -> impl Iterator<Item = Candidate> {
    sdp.lines().filter_map(|line| unmarshal_candidate(line.strip_prefix("a=candidate:")?).ok())
}

/// Answers count too, since ignoring only requests lets us choose a path that the peer can never
/// confirm. A STUN server's answer is told apart by having no signature.
pub(super) fn is_ice_check(packet: &[u8]) -> bool {
    BINDING.iter().any(|start| packet.starts_with(start)) && {
        let mut message = Message::new();
        message.unmarshal_binary(packet).is_ok() && message.contains(ATTR_MESSAGE_INTEGRITY)
    }
}

/// The peer's relays, on machines where the peer itself is not.
#[derive(Debug, Default)]
pub(super) struct Relays(BTreeSet<SocketAddr>);

impl Relays {
    pub(super) fn of(sdp: &str) -> Self {
        let (relays, others): (Vec<_>, _) =
            listed_in(sdp).partition(|each| each.candidate_type() == CandidateType::Relay);
        let own: BTreeSet<IpAddr> = others.iter().map(|each| each.addr().ip()).collect();
        Self(relays.iter().map(Candidate::addr).filter(|at| !own.contains(&at.ip())).collect())
    }

    /// ICE would take a relay at a port that is not listed for a direct path, and prefer it. That
    /// is an allocation which came too late for the description, or a flow to a forwarded port that
    /// a router has rewritten. A listed port still reaches that relay.
    pub(super) fn is_disguised(&self, source: SocketAddr) -> bool {
        !self.0.contains(&source) && self.0.iter().any(|relay| relay.ip() == source.ip())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_port_of_a_relay_apart_from_the_peer_is_a_disguise() {
        let relays = Relays::of(
            "v=0\r\n\
             a=candidate:1 1 udp 9 192.0.2.1 1000 typ srflx raddr 0.0.0.0 rport 0\r\n\
             a=candidate:2 1 udp 9 192.0.2.1 2000 typ relay raddr 0.0.0.0 rport 0\r\n\
             a=candidate:3 1 udp 9 192.0.2.2 3000 typ relay raddr 0.0.0.0 rport 0\r\n\
             a=candidate:4 1 udp 9 192.0.2.2 4000 typ relay raddr 0.0.0.0 rport 0\r\n",
        );
        let is_disguised = |source: &str| relays.is_disguised(source.parse().unwrap());
        assert!(is_disguised("192.0.2.2:3001"));
        for plain in ["192.0.2.2:3000", "192.0.2.2:4000", "192.0.2.1:1001", "192.0.2.3:3001"] {
            assert!(!is_disguised(plain), "{plain}");
        }
    }
}
