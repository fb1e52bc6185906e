//! A UDP socket with no special options, for Windows. The library's own cannot be opened under Wine.

use std::io::{self, IoSliceMut};
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::ReadBuf;
use tokio::net::UdpSocket;
use webrtc::runtime::{AsyncUdpSocket, RecvMeta, Transmit};

/// What Windows says of one packet, which anyone can cause: `WSAEMSGSIZE` if it is too large, and
/// `WSAENETRESET` if one of ours met a routing loop.
const OF_ONE_PACKET: [i32; 2] = [10040, 10052];

#[derive(Debug)]
struct Plain(UdpSocket);

pub(super) fn wrap(socket: std::net::UdpSocket) -> io::Result<Arc<dyn AsyncUdpSocket>> {
    socket.set_nonblocking(true)?;
    Ok(Arc::new(Plain(UdpSocket::from_std(socket)?)))
}

impl AsyncUdpSocket for Plain {
    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    fn poll_send(&self, cx: &mut Context<'_>, transmit: &Transmit<'_>) -> Poll<io::Result<usize>> {
        self.0.poll_send_to(cx, transmit.contents, transmit.destination)
    }

    fn poll_recv(
        &self,
        cx: &mut Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(&mut buffers[0]);
        meta[0].addr = loop {
            match ready!(self.0.poll_recv_from(cx, &mut buffer)) {
                Err(error)
                    if error.raw_os_error().is_some_and(|code| OF_ONE_PACKET.contains(&code)) => {}
                from => break from?,
            }
        };
        (meta[0].len, meta[0].stride) = (buffer.filled().len(), buffer.filled().len().max(1));
        Poll::Ready(Ok(1))
    }
}
