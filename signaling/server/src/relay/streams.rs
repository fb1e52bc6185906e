//! TURN over TCP or TLS, for networks that drop UDP.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use futures_util::{SinkExt, StreamExt};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::{Decoder, Encoder, Framed};

use super::{Input, MAX_PACKET};
use crate::listener::Stream;

/// Packets that wait for a slow client. Later ones are dropped, as on UDP.
const BACKLOG: usize = 256;

/// Longer than the ten minutes within which a client must refresh its allocation.
const IDLE: Duration = Duration::from_secs(660);

/// The way by which stream clients reach the relay's loop.
#[derive(Clone)]
pub(crate) struct Streams(pub(super) mpsc::Sender<Input>);

impl Streams {
    pub(crate) async fn serve(&self, stream: Box<dyn Stream>, client: SocketAddr) {
        let ((mut sink, mut source), (sender, mut outgoing)) =
            (Framed::new(stream, Packets).split(), mpsc::channel(BACKLOG));
        let reading = async {
            self.0.send(Input::Connected(client, sender)).await.ok()?;
            loop {
                let packet = timeout(IDLE, source.next()).await.ok()??.ok()?;
                self.0.send(Input::FromStream(client, packet)).await.ok()?;
            }
        };
        let writing = async {
            loop {
                sink.send(outgoing.recv().await?).await.ok()?;
            }
        };
        let _: Option<()> = tokio::select! {
            ended = reading => ended,
            ended = writing => ended,
        };
        let _ = self.0.send(Input::Disconnected(client)).await;
    }
}

/// STUN messages and channel data, each padded to four bytes (RFC 8656, section 12.5).
struct Packets;

impl Decoder for Packets {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, bytes: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        let Some(&[first, _, high, low]) = bytes.first_chunk() else { return Ok(None) };
        let len = usize::from(u16::from_be_bytes([high, low])) + if first < 0x40 { 20 } else { 4 };
        if len > MAX_PACKET || first >= 0x80 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let padded = len.next_multiple_of(4);
        Ok((bytes.len() >= padded).then(|| bytes.split_to(padded).split_to(len)))
    }
}

impl Encoder<BytesMut> for Packets {
    type Error = io::Error;

    fn encode(&mut self, packet: BytesMut, out: &mut BytesMut) -> io::Result<()> {
        out.put_slice(&packet);
        out.put_bytes(0, packet.len().next_multiple_of(4) - packet.len());
        Ok(())
    }
}
