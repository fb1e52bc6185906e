//! One reliable DataChannel with the library's defaults, as a stream. Signaling is by files.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::Notify;
use webrtc::data_channel::{DataChannel, DataChannelEvent, RTCDataChannelInit};
use webrtc::peer_connection::{
    PeerConnection, PeerConnectionBuilder, PeerConnectionEventHandler, RTCConfigurationBuilder,
    RTCIceGatheringState, RTCIceServer, RTCSessionDescription,
};

use crate::work;

const MESSAGE: usize = 16 * 1024;
const BUFFER: usize = 1024 * 1024;

/// A message's first byte. A channel has no half-close of its own.
const MORE: u8 = 1;
const END: u8 = 0;

pub(crate) struct Connection {
    peer: Box<dyn PeerConnection>,
    channel: Arc<dyn DataChannel>,
    gathered: Arc<Gathered>,
}

#[derive(Default)]
struct Gathered(Notify);

#[async_trait::async_trait]
impl PeerConnectionEventHandler for Gathered {
    async fn on_ice_gathering_state_change(&self, state: RTCIceGatheringState) {
        if state == RTCIceGatheringState::Complete {
            self.0.notify_one();
        }
    }
}

pub(crate) async fn dial(folder: &Path, stun: &str) -> Result<(DuplexStream, Connection)> {
    let connection = Connection::new(stun).await?;
    connection.describe(connection.peer.create_offer(None).await?, &folder.join("offer")).await?;
    let answer = RTCSessionDescription::answer(take(&folder.join("answer")).await?)?;
    connection.peer.set_remote_description(answer).await?;
    Ok((connection.open().await?, connection))
}

pub(crate) async fn serve(folder: &Path, stun: &str) -> Result<()> {
    println!("ready");
    let mut last: Option<Connection> = None;
    loop {
        let offer = RTCSessionDescription::offer(take(&folder.join("offer")).await?)?;
        let connection = Connection::new(stun).await?;
        connection.peer.set_remote_description(offer).await?;
        let answer = connection.peer.create_answer(None).await?;
        connection.describe(answer, &folder.join("answer")).await?;
        work::serve(connection.open().await?, &mut Vec::new()).await?;
        if let Some(old) = last.replace(connection) {
            old.peer.close().await?;
        }
    }
}

async fn take(file: &Path) -> Result<String> {
    while !file.exists() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let text = std::fs::read_to_string(file)?;
    std::fs::remove_file(file)?;
    Ok(text)
}

impl Connection {
    async fn new(stun: &str) -> Result<Self> {
        let (server, gathered) = (
            RTCIceServer { urls: vec![stun.into()], ..Default::default() },
            Arc::<Gathered>::default(),
        );
        let peer = PeerConnectionBuilder::new()
            .with_configuration(
                RTCConfigurationBuilder::new().with_ice_servers(vec![server]).build(),
            )
            .with_handler(gathered.clone())
            .with_udp_addrs(vec!["0.0.0.0:0"])
            .with_data_channel_send_buffer_limit(BUFFER)
            .build()
            .await?;
        let init = RTCDataChannelInit { ordered: true, negotiated: Some(0), ..Default::default() };
        let channel = peer.create_data_channel("stock", Some(init)).await?;
        Ok(Self { peer: Box::new(peer), channel, gathered })
    }

    async fn describe(&self, ours: RTCSessionDescription, file: &Path) -> Result<()> {
        self.peer.set_local_description(ours).await?;
        self.gathered.0.notified().await;
        let (whole, partial) =
            (self.peer.local_description().await, file.with_extension("partial"));
        std::fs::write(&partial, whole.context("it closed")?.sdp)?;
        Ok(std::fs::rename(partial, file)?)
    }

    async fn open(&self) -> Result<DuplexStream> {
        while !matches!(self.channel.poll().await.context("it closed")?, DataChannelEvent::OnOpen) {
        }
        let (stream, inner) = tokio::io::duplex(4 * MESSAGE);
        let (mut reader, mut writer) = tokio::io::split(inner);
        let (outward, inward) = (self.channel.clone(), self.channel.clone());
        tokio::spawn(async move {
            loop {
                let mut message = BytesMut::with_capacity(MESSAGE);
                message.extend_from_slice(&[MORE]);
                if reader.read_buf(&mut message).await? == 0 {
                    return anyhow::Ok(outward.send([END][..].into()).await?);
                }
                outward.send(message).await?;
            }
        });
        tokio::spawn(async move {
            while let Some(event) = inward.poll().await {
                match event {
                    DataChannelEvent::OnMessage(message) if message.data[0] == END => break,
                    DataChannelEvent::OnMessage(message) => {
                        writer.write_all(&message.data[1..]).await?
                    }
                    _ => {}
                }
            }
            writer.shutdown().await
        });
        Ok(stream)
    }
}
