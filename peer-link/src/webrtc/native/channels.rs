//! The two `vln/1` data channels of a WebRTC connection.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use rtc::peer_connection::transport::RTCIceCandidatePair;
use tokio::time::{sleep, timeout};
use vln_protocol::sync::lock;
use vln_protocol::{Carrier, Channel, Route};
use webrtc::data_channel::{DataChannel, DataChannelEvent, RTCDataChannelInit};
use webrtc::peer_connection::{PeerConnection, RTCIceCandidateType, RTCIceServerTransportProtocol};

use crate::actor::Transport;
use crate::webrtc::{LABELS, LAST_BYTES};

pub(super) struct Channels {
    connection: Arc<dyn PeerConnection>,
    channels: [Arc<dyn DataChannel>; 2],
    /// The message that [`first_message`](Self::first_message) saw.
    first: Mutex<Option<Bytes>>,
}

impl Channels {
    pub(super) async fn create(connection: Arc<dyn PeerConnection>) -> Option<Self> {
        let reliable =
            RTCDataChannelInit { ordered: true, negotiated: Some(0), ..Default::default() };
        let unordered = RTCDataChannelInit {
            ordered: false,
            negotiated: Some(1),
            max_retransmits: Some(0),
            ..Default::default()
        };
        let channels = [
            connection.create_data_channel(LABELS[0], Some(reliable)).await.ok()?,
            connection.create_data_channel(LABELS[1], Some(unordered)).await.ok()?,
        ];
        Some(Self { connection, channels, first: Mutex::default() })
    }

    /// Waits until the peer has used the reliable channel.
    pub(super) async fn first_message(&self) -> Option<()> {
        let message = self.receive(Channel::Reliable).await?;
        *lock(&self.first) = Some(message);
        Some(())
    }

    async fn selected_pair(&self) -> Option<RTCIceCandidatePair> {
        let ice = self.connection.sctp().await?.transport().ice_transport();
        ice.get_selected_candidate_pair().await.ok()?
    }
}

#[async_trait]
impl Transport for Channels {
    async fn opened(&self) -> Option<Route> {
        while !matches!(self.channels[0].poll().await?, DataChannelEvent::OnOpen) {}
        self.route().await
    }

    async fn route(&self) -> Option<Route> {
        let pair = self.selected_pair().await?;
        let relayed =
            [pair.local(), pair.remote()].iter().any(|end| end.typ == RTCIceCandidateType::Relay);
        Some(if relayed { Route::Relayed } else { Route::Direct })
    }

    async fn carrier(&self) -> Carrier {
        use RTCIceServerTransportProtocol::{Tcp, Tls};
        match self.selected_pair().await.map(|pair| pair.local().relay_protocol) {
            Some(Tcp | Tls) => Carrier::TcpRelay,
            _ => Carrier::Sctp,
        }
    }

    async fn receive(&self, channel: Channel) -> Option<Bytes> {
        if channel == Channel::Reliable
            && let Some(first) = lock(&self.first).take()
        {
            return Some(first);
        }
        loop {
            match self.channels[channel as usize].poll().await? {
                DataChannelEvent::OnMessage(message) => return Some(message.data.freeze()),
                DataChannelEvent::OnClose => return None,
                _ => {}
            }
        }
    }

    async fn send(&self, channel: Channel, bytes: Bytes) {
        let _ = self.channels[channel as usize].send(bytes.into()).await;
    }

    async fn close(&self) {
        let acknowledged = async {
            while self.channels[0].outstanding_bytes().await.is_ok_and(|bytes| bytes > 0) {
                sleep(Duration::from_millis(10)).await;
            }
        };
        let _ = timeout(LAST_BYTES, acknowledged).await;
        let _ = self.connection.close().await;
    }
}
