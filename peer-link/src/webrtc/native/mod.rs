//! WebRTC in a program. Two such members go on to use its direct path for QUIC, in place of the
//! data channels.

mod candidates;
mod channels;
mod plain;
mod port_map;
mod sockets;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use rtc::ice::mdns::MulticastDnsMode;
use rtc::turn::tls::rustls::RootCertStore;
use rtc::turn::tls::{TurnTlsConfig, TurnTlsTrust};
use tokio::sync::watch;
use tokio::time::timeout;
use vln_protocol::{Carrier, Channel, Route};
use webrtc::peer_connection::{
    PeerConnection, PeerConnectionBuilder, PeerConnectionEventHandler, RTCConfigurationBuilder,
    RTCIceCandidateType, RTCIceGatheringState, RTCIceServer, RTCIceTransportPolicy,
    RTCPeerConnectionIceEvent, RTCSdpType, RTCSessionDescription, SettingEngine,
    SettingEngineBuilder,
};

use self::candidates::Relays;
use self::channels::Channels;
use self::port_map::Mapping;
use self::sockets::Sockets;
use super::{Gathered, SEND_BUFFER, Server, Settings, await_candidates};
use crate::actor::Transport;
use crate::connection::{Connection, Error};
use crate::quic::{Keys, PeerKey, Quic};
use crate::{GIVE_UP, OPEN_TIMEOUT, STALL};

/// Some networks block QUIC. After this long, the data channels are used.
const QUIC_HANDSHAKE: Duration = Duration::from_secs(3);

/// How long a working relay waits for a direct path to be found.
const DIRECT_HEAD_START: Duration = Duration::from_millis(700);

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub struct WebRtc {
    connection: Arc<dyn PeerConnection>,
    channels: Channels,
    sockets: Sockets,
    keys: Keys,
    /// If the peer speaks QUIC: its key, and whether it made the offer, so that we dial.
    peer: OnceLock<(PeerKey, bool)>,
    quic: OnceLock<Quic>,
    gathered: watch::Receiver<Gathered>,
    map_port: bool,
    mapping: OnceLock<Mapping>,
}

struct Events {
    gathered: watch::Sender<Gathered>,
}

#[async_trait]
impl PeerConnectionEventHandler for Events {
    async fn on_ice_gathering_state_change(&self, state: RTCIceGatheringState) {
        self.gathered
            .send_modify(|gathered| gathered.complete = state == RTCIceGatheringState::Complete);
    }

    async fn on_ice_candidate(&self, event: RTCPeerConnectionIceEvent) {
        self.gathered.send_modify(|gathered| {
            gathered.public |= event.candidate.typ == RTCIceCandidateType::Srflx;
            gathered.relay |= event.candidate.typ == RTCIceCandidateType::Relay;
        });
    }
}

impl WebRtc {
    pub async fn new(settings: &Settings) -> Result<Self, Error> {
        let servers =
            settings.servers.iter().cloned().map(|Server { urls, username, credential }| {
                RTCIceServer { urls, username, credential }
            });
        let policy = if settings.relay_only {
            RTCIceTransportPolicy::Relay
        } else {
            RTCIceTransportPolicy::All
        };
        let configuration = RTCConfigurationBuilder::new().with_ice_servers(servers.collect());
        let (sender, gathered) = watch::channel(Gathered::default());
        let sockets = Sockets::default();
        let connection = PeerConnectionBuilder::new()
            .with_configuration(configuration.with_ice_transport_policy(policy).build())
            .with_runtime(Arc::new(sockets.clone()))
            .with_setting_engine(tuning(settings))
            .with_handler(Arc::new(Events { gathered: sender }))
            .with_udp_addrs(if settings.loopback {
                vec!["127.0.0.1:0"]
            } else {
                vec!["0.0.0.0:0", "[::]:0"]
            })
            .with_data_channel_send_buffer_limit(SEND_BUFFER)
            .build()
            .await
            .or(Err(Error::Setup))?;
        let connection: Arc<dyn PeerConnection> = Arc::new(connection);
        let map_port = settings.map_port && !settings.relay_only && !settings.loopback;
        Ok(Self {
            channels: Channels::create(connection.clone()).await.ok_or(Error::Setup)?,
            connection,
            sockets,
            keys: Keys::generate().ok_or(Error::Setup)?,
            peer: OnceLock::new(),
            quic: OnceLock::new(),
            gathered,
            map_port,
            mapping: OnceLock::new(),
        })
    }

    /// What the servers gave, once there is an offer or an answer.
    pub fn gathered(&self) -> Gathered {
        *self.gathered.borrow()
    }

    async fn take(&self, theirs: Option<RTCSessionDescription>) -> Result<(), Error> {
        let theirs = theirs.ok_or(Error::Description)?;
        if let Some(key) = PeerKey::read_from(&theirs.sdp) {
            self.peer.get_or_init(|| (key, theirs.sdp_type == RTCSdpType::Offer));
        }
        self.sockets.expect(Relays::of(&theirs.sdp));
        self.connection.set_remote_description(theirs).await.or(Err(Error::Description))
    }

    async fn describe(&self, ours: RTCSessionDescription) -> Result<String, Error> {
        self.connection.set_local_description(ours).await.or(Err(Error::Setup))?;
        await_candidates(self.gathered.clone()).await;
        let mut sdp = self.connection.local_description().await.ok_or(Error::Setup)?.sdp;
        if self.map_port
            && let Some(mapping) = Mapping::request(&sdp).await
        {
            sdp = self.mapping.get_or_init(|| mapping).add_to(&sdp);
        }
        Ok(self.keys.add_to(&sdp))
    }

    /// The side that answered chooses. The other follows it to wherever its first message comes.
    async fn try_quic(&self, route: Route) -> Option<Quic> {
        let (path, (peer, dials)) = (self.sockets.take_path(), self.peer.get()?);
        let path = path.filter(|_| route == Route::Direct)?;
        if *dials {
            return timeout(QUIC_HANDSHAKE, Quic::dial(path, &self.keys, peer)).await.ok()?;
        }
        tokio::select! {
            Some(quic) = Quic::accept(path, &self.keys, peer) => Some(quic),
            Some(()) = self.channels.first_message() => None,
            else => None,
        }
    }

    fn in_use(&self) -> &dyn Transport {
        self.quic.get().map_or(&self.channels, |quic| quic)
    }
}

/// DTLS keeps its slow resends: after a needless one, both ends repeat their last flights to each
/// other until a packet is lost.
fn tuning(settings: &Settings) -> SettingEngine {
    let millis = Duration::from_millis;
    // The answering side starts its checks long before the other has the answer.
    let checks = (OPEN_TIMEOUT.as_millis() / CHECK_INTERVAL.as_millis()) as u16;
    let mut builder = SettingEngineBuilder::new();
    if settings.servers.iter().flat_map(|server| &server.urls).any(|url| url.starts_with("turns:"))
    {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        // With no roots to trust, the other servers are still tried.
        if let Ok(tls) = TurnTlsConfig::new(TurnTlsTrust::Roots(roots.into())) {
            builder = builder.with_turn_tls(tls);
        }
    }
    builder
        // mDNS would open a multicast socket that nobody asked for.
        .with_multicast_dns_mode(MulticastDnsMode::Disabled)
        .with_include_loopback_candidate(settings.loopback)
        .with_ice_connection_attempts(Some(CHECK_INTERVAL), Some(checks))
        // Our own probes decide when a link is lost.
        .with_ice_timeouts(Some(STALL), Some(GIVE_UP), None)
        .with_srflx_acceptance_min_wait(Some(Duration::ZERO))
        .with_prflx_acceptance_min_wait(Some(Duration::ZERO))
        .with_relay_acceptance_min_wait(Some(if settings.relay_only {
            Duration::ZERO
        } else {
            DIRECT_HEAD_START
        }))
        // With SCTP's defaults, one lost packet stalls a game for a second or more.
        .with_sctp_rack_tlp(true)
        // The least timeout must outlast a delayed SACK (200 ms). Otherwise every lone packet times
        // out, and the congestion window is at its smallest when a transfer begins.
        .with_sctp_rto(millis(500), millis(400), millis(3000))
        .build()
}

/// A description is an SDP, candidates included.
#[async_trait]
impl Connection for WebRtc {
    async fn offer(&self) -> Result<String, Error> {
        self.describe(self.connection.create_offer(None).await.or(Err(Error::Setup))?).await
    }

    async fn answer(&self, offer: String) -> Result<String, Error> {
        self.take(RTCSessionDescription::offer(offer).ok()).await?;
        self.describe(self.connection.create_answer(None).await.or(Err(Error::Description))?).await
    }

    async fn accept(&self, answer: String) -> Result<(), Error> {
        self.take(RTCSessionDescription::answer(answer).ok()).await
    }
}

#[async_trait]
impl Transport for WebRtc {
    async fn opened(&self) -> Option<Route> {
        let route = self.channels.opened().await?;
        if let Some(quic) = self.try_quic(route).await {
            self.quic.get_or_init(|| quic);
            self.channels.close().await;
        }
        Some(route)
    }

    async fn route(&self) -> Option<Route> {
        self.in_use().route().await
    }

    async fn carrier(&self) -> Carrier {
        self.in_use().carrier().await
    }

    fn window(&self) -> Option<usize> {
        self.in_use().window()
    }

    async fn receive(&self, channel: Channel) -> Option<Bytes> {
        self.in_use().receive(channel).await
    }

    async fn send(&self, channel: Channel, bytes: Bytes) {
        self.in_use().send(channel, bytes).await;
    }

    async fn close(&self) {
        self.in_use().close().await;
    }
}
