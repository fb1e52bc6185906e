//! The library's runtime, with UDP sockets that have room for bursts and that QUIC can share.

use std::collections::BTreeMap;
use std::io::{self, IoSliceMut};
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_all;
use tokio::time::sleep;
use vln_protocol::sync::lock;
use webrtc::runtime::{
    AsyncInterval, AsyncTcpListener, AsyncTcpStream, AsyncUdpSocket, JoinHandle, RecvMeta, Runtime,
    TokioRuntime, Transmit,
};

use super::candidates::{Relays, is_ice_check};
use super::plain;
use crate::quic::{Diverter, Path, Tap};

/// A default buffer overflows while a burst is being decrypted, which looks like congestion.
/// Linux gives no more than `net.core.rmem_max`.
const RECEIVE_BUFFER: usize = 2 * 1024 * 1024;

/// After one lost SYN, TCP takes seconds over each further loss, and the relay would miss the
/// description. So a slow connection is raced by new ones.
const CONNECT_ATTEMPTS: u32 = 4;
const CONNECT_INTERVAL: Duration = Duration::from_millis(250);

type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// One connection's sockets.
#[derive(Clone, Debug, Default)]
pub(super) struct Sockets(Arc<Mutex<Known>>);

#[derive(Debug, Default)]
struct Known {
    taps: BTreeMap<SocketAddr, Tap>,
    /// From and to where DTLS was last sent without a relay: the path that ICE chose.
    in_use: Option<(SocketAddr, SocketAddr)>,
    relays: Relays,
}

#[derive(Debug)]
struct Socket {
    inner: Arc<dyn AsyncUdpSocket>,
    address: SocketAddr,
    diverter: Diverter,
    all: Sockets,
}

impl Sockets {
    pub(super) fn expect(&self, relays: Relays) {
        self.lock().relays = relays;
    }

    /// Can be had once. The other sockets then close with the connection.
    pub(super) fn take_path(&self) -> Option<Path> {
        let mut known = self.lock();
        let mut taps = std::mem::take(&mut known.taps);
        let (local, peer) = known.in_use?;
        Some(Path { tap: taps.remove(&local)?, peer })
    }

    fn would_mislead_ice(&self, source: SocketAddr, packet: &[u8]) -> bool {
        is_ice_check(packet) && self.lock().relays.is_disguised(source)
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        lock(&self.0)
    }
}

impl AsyncUdpSocket for Socket {
    fn poll_send(&self, cx: &mut Context<'_>, transmit: &Transmit<'_>) -> Poll<io::Result<usize>> {
        if let Some(20..64) = transmit.contents.first() {
            self.all.lock().in_use = Some((self.address, transmit.destination));
        }
        self.inner.poll_send(cx, transmit)
    }

    fn poll_recv(
        &self,
        cx: &mut Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        ready!(self.inner.poll_recv(cx, &mut buffers[..1], &mut meta[..1]))?;
        // The kernel may have joined several packets of one size, whoever they are for.
        let (RecvMeta { addr, len, stride, .. }, mut kept) = (meta[0], 0);
        for packet in (0..len).step_by(stride).map(|start| start..len.min(start + stride)) {
            let bytes = &buffers[0][packet.clone()];
            if !self.diverter.divert(addr, bytes) && !self.all.would_mislead_ice(addr, bytes) {
                buffers[0].copy_within(packet.clone(), kept);
                kept += packet.len();
            }
        }
        meta[0].len = kept;
        if kept > 0 {
            return Poll::Ready(Ok(1));
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }

    fn max_gso_segments(&self) -> usize {
        self.inner.max_gso_segments()
    }

    fn max_gro_segments(&self) -> usize {
        self.inner.max_gro_segments()
    }
}

impl Runtime for Sockets {
    fn wrap_udp_socket(&self, socket: UdpSocket) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        // A system that refuses is only slower.
        let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(RECEIVE_BUFFER);
        let inner =
            if cfg!(windows) { plain::wrap(socket) } else { TokioRuntime.wrap_udp_socket(socket) }?;
        let (address, (diverter, tap)) = (inner.local_addr()?, Diverter::new(inner.clone()));
        self.lock().taps.insert(address, tap);
        Ok(Arc::new(Socket { inner, address, diverter, all: self.clone() }))
    }

    fn spawn(&self, future: Boxed<'static, ()>) -> Box<dyn JoinHandle> {
        TokioRuntime.spawn(future)
    }

    fn wrap_tcp_listener(&self, listener: TcpListener) -> io::Result<Arc<dyn AsyncTcpListener>> {
        TokioRuntime.wrap_tcp_listener(listener)
    }

    fn connect_tcp(&self, remote: SocketAddr) -> Boxed<'_, io::Result<Arc<dyn AsyncTcpStream>>> {
        let attempts = (0..CONNECT_ATTEMPTS).map(|earlier| {
            Box::pin(async move {
                sleep(CONNECT_INTERVAL * earlier).await;
                TokioRuntime.connect_tcp(remote).await
            })
        });
        Box::pin(select_all(attempts).map(|(first, ..)| first))
    }

    fn resolve_host<'a>(&'a self, host: &'a str) -> Boxed<'a, io::Result<Vec<SocketAddr>>> {
        TokioRuntime.resolve_host(host)
    }

    fn sleep(&self, duration: Duration) -> Boxed<'static, ()> {
        TokioRuntime.sleep(duration)
    }

    fn interval(&self, period: Duration) -> Box<dyn AsyncInterval> {
        TokioRuntime.interval(period)
    }

    fn block_on(&self, future: Pin<Box<dyn Future<Output = ()> + '_>>) {
        TokioRuntime.block_on(future);
    }

    fn yield_now(&self) -> Boxed<'static, ()> {
        TokioRuntime.yield_now()
    }
}
