//! QUIC on a socket that WebRTC reads until it has closed.

use std::io::{self, IoSliceMut};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use quinn::UdpPoller;
use quinn::udp::{BATCH_SIZE, EcnCodepoint, RecvMeta, Transmit};
use tokio::sync::mpsc;
use vln_protocol::sync::lock;
use webrtc::runtime;

/// Only a handshake and the first messages ever wait here.
const MAX_WAITING: usize = 256;

type Packet = (SocketAddr, Vec<u8>);

/// WebRTC's end, which it shows each packet to. Dropping it leaves the socket to QUIC.
#[derive(Debug)]
pub(crate) struct Diverter {
    packets: mpsc::Sender<Packet>,
    in_use: Arc<AtomicBool>,
}

/// QUIC's end.
#[derive(Debug)]
pub(crate) struct Tap {
    socket: Arc<dyn runtime::AsyncUdpSocket>,
    diverted: Mutex<mpsc::Receiver<Packet>>,
    in_use: Arc<AtomicBool>,
    sender: Mutex<Sender>,
}

/// QUIC asks whether it may send and then sends, while WebRTC's socket does both in one call.
#[derive(Debug)]
struct Sender {
    waker: Waker,
    blocked: bool,
}

#[derive(Debug)]
struct Poller(Arc<Tap>);

impl Diverter {
    pub(crate) fn new(socket: Arc<dyn runtime::AsyncUdpSocket>) -> (Self, Tap) {
        let ((packets, diverted), in_use) = (mpsc::channel(MAX_WAITING), Arc::default());
        let sender = Sender { waker: Waker::noop().clone(), blocked: false }.into();
        let tap = Tap { socket, diverted: diverted.into(), in_use: Arc::clone(&in_use), sender };
        (Self { packets, in_use }, tap)
    }

    /// Whether the packet was QUIC's.
    pub(crate) fn divert(&self, from: SocketAddr, packet: &[u8]) -> bool {
        let is_quic = match packet.first() {
            Some(192..) => true,
            // A relay's channel data starts the same way as a short header.
            Some(64..128) => self.in_use.load(Ordering::Relaxed) && !self.packets.is_closed(),
            _ => false,
        };
        if is_quic {
            let _ = self.packets.try_send((from, packet.into()));
        }
        is_quic
    }
}

impl Tap {
    pub(super) fn open(self) -> Arc<Self> {
        self.in_use.store(true, Ordering::Relaxed);
        Arc::new(self)
    }
}

impl quinn::AsyncUdpSocket for Tap {
    fn poll_recv(
        &self,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        if let Some((addr, packet)) = ready!(lock(&self.diverted).poll_recv(cx)) {
            let len = packet.len().min(buffers[0].len());
            buffers[0][..len].copy_from_slice(&packet[..len]);
            meta[0] = RecvMeta { addr, len, stride: len, ..RecvMeta::default() };
            return Poll::Ready(Ok(1));
        }
        let mut all = [runtime::RecvMeta::default(); BATCH_SIZE];
        let count = ready!(self.socket.poll_recv(cx, buffers, &mut all))?;
        for (meta, runtime::RecvMeta { addr, len, stride, ecn, .. }) in
            meta.iter_mut().zip(all).take(count)
        {
            let ecn = ecn.and_then(|ecn| EcnCodepoint::from_bits(ecn as u8));
            *meta = RecvMeta { addr, len, stride, ecn, dst_ip: None };
        }
        Poll::Ready(Ok(count))
    }

    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Box::pin(Poller(self))
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        let Transmit { destination, ecn, contents, segment_size, .. } = *transmit;
        let ecn = ecn.and_then(|ecn| runtime::EcnCodepoint::from_bits(ecn as u8));
        let transmit = runtime::Transmit { destination, ecn, contents, segment_size, src_ip: None };
        let mut sender = lock(&self.sender);
        // An error is a lost packet. Passed on, it would end the connection over a moment's outage.
        sender.blocked =
            self.socket.poll_send(&mut Context::from_waker(&sender.waker), &transmit).is_pending();
        if sender.blocked { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    fn max_transmit_segments(&self) -> usize {
        self.socket.max_gso_segments()
    }

    fn max_receive_segments(&self) -> usize {
        self.socket.max_gro_segments()
    }

    fn may_fragment(&self) -> bool {
        cfg!(windows)
    }
}

impl UdpPoller for Poller {
    fn poll_writable(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let mut sender = lock(&self.0.sender);
        // The send that blocked has asked the socket to wake this same waker.
        if std::mem::take(&mut sender.blocked) && sender.waker.will_wake(cx.waker()) {
            return Poll::Pending;
        }
        sender.waker.clone_from(cx.waker());
        Poll::Ready(Ok(()))
    }
}
