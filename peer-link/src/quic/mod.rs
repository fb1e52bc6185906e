//! The two channels over QUIC, on a direct path that ICE has found between two native members.
//!
//! SCTP halves its window on every loss, and spends several times the CPU on each byte.

mod congestion;
mod keys;
mod socket;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::StreamExt;
use quinn::{
    AckFrequencyConfig, Connection, Endpoint, EndpointConfig, RecvStream, SendStream, ServerConfig,
    TokioRuntime, TransportConfig,
};
use quinn_proto::RandomConnectionIdGenerator;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};
use vln_protocol::{Carrier, Channel, Route};

pub(crate) use self::keys::{Keys, PeerKey};
pub(crate) use self::socket::{Diverter, Tap};
use crate::actor::Transport;

/// A receiver's credit is what really limits a sender, so QUIC's own must never be the smaller.
const RECEIVE_WINDOW: u32 = 4 * 1024 * 1024;

/// Small, so that datagrams wait in the link, which drops them when they go stale.
const DATAGRAM_BUFFER: usize = 16 * 1024;

/// What each datagram is charged for the headers beneath it.
const OVERHEAD: usize = 60;

/// How far datagrams may run ahead of their share, at least. Timers tick once a millisecond.
const DATAGRAM_BURST: Duration = Duration::from_millis(4);

/// Until one is measured. A lost handshake packet is sent again after three of these.
const FIRST_RTT: Duration = Duration::from_millis(60);

/// An endpoint has only one connection to tell apart.
const CONNECTION_ID_LEN: usize = 4;

const LINGER: Duration = Duration::from_secs(1);

/// The socket that WebRTC uses, and the peer's address from there.
pub(crate) struct Path {
    pub(crate) tap: Tap,
    pub(crate) peer: SocketAddr,
}

pub(crate) struct Quic {
    connection: Connection,
    writer: Mutex<SendStream>,
    reader: Mutex<FramedRead<RecvStream, LengthDelimitedCodec>>,
    /// The congestion window, as its controller last left it.
    window: Arc<AtomicUsize>,
    /// When the datagrams sent so far will have been paid for.
    datagrams_paid: Mutex<Instant>,
}

impl Quic {
    /// The caller must then send on the reliable channel, which is what ends the peer's `accept`.
    pub(crate) async fn dial(path: Path, keys: &Keys, peer: &PeerKey) -> Option<Self> {
        let (mut config, (tuning, window)) = (keys.client(peer)?, tuning());
        config.transport_config(tuning);
        let connecting = endpoint(path.tap, None)?.connect_with(config, path.peer, keys::NAME);
        let connection = connecting.ok()?.await.ok()?;
        let stream = connection.open_bi().await.ok()?;
        Some(Self::new(connection, stream, window))
    }

    pub(crate) async fn accept(path: Path, keys: &Keys, peer: &PeerKey) -> Option<Self> {
        let (mut config, (tuning, window)) = (keys.server(peer)?, tuning());
        config.transport_config(tuning).max_incoming(4);
        let endpoint = endpoint(path.tap, Some(config))?;
        let connection = loop {
            match endpoint.accept().await? {
                incoming if incoming.remote_address() == path.peer => break incoming.await.ok()?,
                stranger => stranger.ignore(),
            }
        };
        endpoint.set_server_config(None);
        let stream = connection.accept_bi().await.ok()?;
        Some(Self::new(connection, stream, window))
    }

    fn new(
        connection: Connection,
        (writer, reader): (SendStream, RecvStream),
        window: Arc<AtomicUsize>,
    ) -> Self {
        let reader = LengthDelimitedCodec::builder().length_field_type::<u16>().new_read(reader);
        Self {
            connection,
            writer: writer.into(),
            reader: reader.into(),
            window,
            datagrams_paid: Instant::now().into(),
        }
    }

    fn congestion_window(&self) -> usize {
        self.window.load(Ordering::Relaxed)
    }

    /// Takes in no more than can leave at once, so that a small message never waits here for bulk.
    async fn send_reliable(&self, bytes: Bytes) -> Option<()> {
        let length = u16::try_from(bytes.len()).ok()?.to_be_bytes();
        self.connection.set_send_window(self.congestion_window() as u64);
        let chunks = &mut [Bytes::copy_from_slice(&length), bytes];
        self.writer.lock().await.write_all_chunks(chunks).await.ok()
    }

    /// QUIC sends datagrams before stream bytes, so they are held to three quarters of the window.
    async fn send_unordered(&self, bytes: Bytes) -> Option<()> {
        let (mut paid, rtt) = (self.datagrams_paid.lock().await, self.connection.rtt());
        let (now, burst) = (Instant::now(), rtt.max(DATAGRAM_BURST));
        if *paid > now + burst {
            sleep_until(*paid - burst).await;
        }
        let share = (bytes.len() + OVERHEAD) as f64 / (self.congestion_window() as f64 * 0.75);
        *paid = now.max(*paid) + rtt.mul_f64(share);
        self.connection.send_datagram_wait(bytes).await.ok()
    }
}

fn endpoint(tap: Tap, server: Option<ServerConfig>) -> Option<Endpoint> {
    let mut config = EndpointConfig::default();
    // That bit is what tells QUIC from STUN and DTLS on one socket (RFC 9443).
    config.grease_quic_bit(false);
    config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(CONNECTION_ID_LEN)));
    Endpoint::new_with_abstract_socket(config, server, tap.open(), Arc::new(TokioRuntime)).ok()
}

fn tuning() -> (Arc<TransportConfig>, Arc<AtomicUsize>) {
    let (mut config, factory) = (TransportConfig::default(), congestion::Factory::default());
    let (window, mut acks) = (factory.published.clone(), AckFrequencyConfig::default());
    // A small frame and its three copies then share one acknowledgement.
    acks.ack_eliciting_threshold(3u8.into());
    config
        .ack_frequency_config(Some(acks))
        .congestion_controller_factory(Arc::new(factory))
        .max_concurrent_bidi_streams(1u8.into())
        .max_concurrent_uni_streams(0u8.into())
        .stream_receive_window(RECEIVE_WINDOW.into())
        .receive_window(RECEIVE_WINDOW.into())
        .datagram_send_buffer_size(DATAGRAM_BUFFER)
        .initial_rtt(FIRST_RTT)
        // Our own probes decide when a link is lost.
        .max_idle_timeout(None);
    (Arc::new(config), window)
}

#[async_trait]
impl Transport for Quic {
    async fn opened(&self) -> Option<Route> {
        self.route().await
    }

    async fn route(&self) -> Option<Route> {
        Some(Route::Direct)
    }

    async fn carrier(&self) -> Carrier {
        Carrier::Quic
    }

    fn window(&self) -> Option<usize> {
        // Enough to keep the line busy, and an eighth of a round trip for a small message to wait.
        Some(self.congestion_window() / 8)
    }

    async fn receive(&self, channel: Channel) -> Option<Bytes> {
        match channel {
            Channel::Reliable => Some(self.reader.lock().await.next().await?.ok()?.freeze()),
            Channel::Unordered => self.connection.read_datagram().await.ok(),
        }
    }

    async fn send(&self, channel: Channel, bytes: Bytes) {
        match channel {
            Channel::Reliable => self.send_reliable(bytes).await,
            Channel::Unordered => self.send_unordered(bytes).await,
        };
    }

    async fn close(&self) {
        let acknowledged = async {
            let mut writer = self.writer.lock().await;
            writer.finish().ok()?;
            writer.stopped().await.ok()
        };
        let _ = timeout(LINGER, acknowledged).await;
        self.connection.close(0u8.into(), b"");
    }
}
