//! A connected stream, as tokio's I/O traits see it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::FutureExt;
use socket_switch::{Answer, Error, Operation, Readiness, Receive, Received, Send};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::table::Answering;
use super::{Socket, expect};

/// What one write copies, whether or not there is credit for all of it.
const CHUNK: usize = 64 * 1024;

/// Dropping it with bytes unread resets the connection, as in TCP.
pub struct TcpStream {
    socket: Socket,
    readable: Option<Answering>,
    writable: Option<Answering>,
}

impl TcpStream {
    pub(super) fn new(socket: Socket) -> Self {
        Self { socket, readable: None, writable: None }
    }
}

fn attempt(
    socket: &Socket,
    (waiting, interest): (&mut Option<Answering>, Readiness),
    cx: &mut Context<'_>,
    operation: impl Fn() -> Operation,
) -> Poll<Answer> {
    loop {
        if let Some(readiness) = waiting {
            let answer = ready!(readiness.poll_unpin(cx));
            *waiting = None;
            answer?;
        }
        match socket.table.try_now(socket.id, operation()) {
            Err(Error::WouldBlock) => *waiting = Some(socket.ready(interest)),
            answer => return Poll::Ready(answer),
        }
    }
}

impl AsyncRead for TcpStream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (this, max) = (self.get_mut(), buffer.remaining());
        let receive = || Operation::Receive(Receive { max, ..Receive::default() });
        let waiting = (&mut this.readable, Readiness::READ | Readiness::HANGUP);
        let received: Received = expect(ready!(attempt(&this.socket, waiting, cx, receive))?);
        buffer.put_slice(&received.bytes);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for TcpStream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let (this, bytes) = (self.get_mut(), &bytes[..bytes.len().min(CHUNK)]);
        let send =
            || Operation::Send(Send { bytes: Bytes::copy_from_slice(bytes), ..Send::default() });
        let waiting = (&mut this.writable, Readiness::WRITE);
        attempt(&this.socket, waiting, cx, send).map(|answer| Ok(expect(answer?)))
    }

    /// A write has already handed its bytes to the member.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        let shutdown = Operation::Shutdown { receive: false, send: true };
        Poll::Ready(Ok(self.socket.table.try_now(self.socket.id, shutdown).map(drop)?))
    }
}
