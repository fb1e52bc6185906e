//! Plain async sockets in a room, for front ends that have no Winsock.
//!
//! They follow the same rules as a game's, and work from any async runtime.
//!
//! ```
//! use tokio::io::{AsyncReadExt, AsyncWriteExt};
//!
//! # async fn greet(member: launcher::Member) -> Result<(), Box<dyn std::error::Error>> {
//! let sockets = member.sockets().await?;
//! let mut stream = sockets.connect("10.77.0.1:8035".parse()?).await?;
//! stream.write_all(b"hello").await?;
//! let reply = stream.read_u8().await?;
//! # Ok(())
//! # }
//! ```

mod stream;
mod table;

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use socket_switch::{
    Accepted, Description, Error, Kind, MAX_BACKLOG, Operation, Readiness, Receive, Received,
    Reply, Request, Send, Setting, SocketId, Wait,
};
use vln_protocol::limits::MAX_DATAGRAM;
use vln_protocol::local::HostQuery;

pub use self::stream::TcpStream;
use self::table::{Answering, Table};

/// What a datagram socket may hold unread.
const DATAGRAM_BUFFER: u32 = 1024 * 1024;

/// A sender waits for its member after this many datagrams, since a mailbox does not bound memory.
const MAX_UNROUTED: usize = 64;

/// One process's worth of sockets. It ends when it and all of its sockets are dropped.
#[derive(Clone)]
pub struct Sockets(Arc<Table>);

pub struct TcpListener {
    socket: Socket,
    port: u16,
}

/// May send broadcasts.
pub struct UdpSocket {
    sent: AtomicUsize,
    socket: Socket,
    port: u16,
}

/// Closes when dropped.
struct Socket {
    table: Arc<Table>,
    id: SocketId,
}

impl Sockets {
    pub async fn connect(&self, to: SocketAddrV4) -> io::Result<TcpStream> {
        let socket = self.open(Kind::Tcp).await?;
        let connecting = socket.start(Operation::Connect(to), Wait::Forever);
        self.0.watch_deadlines();
        connecting.await?;
        Ok(TcpStream::new(socket))
    }

    /// Port 0 picks a free one.
    pub async fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let socket = self.open(Kind::Tcp).await?;
        let port = socket.bind(port).await?;
        socket.start(Operation::Listen { backlog: MAX_BACKLOG }, Wait::Never).await?;
        Ok(TcpListener { socket, port })
    }

    /// Port 0 picks a free one.
    pub async fn bind_udp(&self, port: u16) -> io::Result<UdpSocket> {
        let socket = self.open(Kind::Udp).await?;
        for (setting, value) in [(Setting::Broadcast, 1), (Setting::ReceiveBuffer, DATAGRAM_BUFFER)]
        {
            socket.start(Operation::Set(setting, value), Wait::Never).await?;
        }
        Ok(UdpSocket { sent: AtomicUsize::new(0), port: socket.bind(port).await?, socket })
    }

    async fn open(&self, kind: Kind) -> io::Result<Socket> {
        Ok(Socket { id: expect(self.0.submit(Request::Open(kind)).await?), table: self.0.clone() })
    }
}

impl TcpListener {
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Cancelling it loses no connection.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddrV4)> {
        let Accepted { socket: id, remote, .. } =
            expect(self.socket.take(Operation::Accept).await?);
        Ok((TcpStream::new(Socket { table: self.socket.table.clone(), id }), remote))
    }
}

impl UdpSocket {
    pub fn port(&self) -> u16 {
        self.port
    }

    pub async fn send_to(&self, bytes: impl Into<Bytes>, to: SocketAddrV4) -> io::Result<()> {
        let send = Send { bytes: bytes.into(), to: Some(to), ..Send::default() };
        if self.sent.fetch_add(1, Ordering::Relaxed) % MAX_UNROUTED == MAX_UNROUTED - 1 {
            // The answer to any question comes after everything that was sent before it.
            self.socket.table.submit(Request::Find(HostQuery::Address(*to.ip()))).await?;
        }
        Ok(self.socket.start(Operation::Send(send), Wait::Never).await.map(drop)?)
    }

    /// One whole datagram. Cancelling it loses none.
    pub async fn recv_from(&self) -> io::Result<(Bytes, SocketAddrV4)> {
        let receive = Operation::Receive(Receive { max: MAX_DATAGRAM, ..Receive::default() });
        let Received { bytes, from, .. } = expect(self.socket.take(receive).await?);
        Ok((bytes, from.expect("a datagram has a source")))
    }

    pub async fn join_multicast(&self, group: Ipv4Addr) -> io::Result<()> {
        Ok(self.socket.start(Operation::JoinGroup(group), Wait::Never).await.map(drop)?)
    }
}

impl Socket {
    fn start(&self, operation: Operation, wait: Wait) -> Answering {
        self.table.submit(Request::On(self.id, operation, wait))
    }

    fn ready(&self, interest: Readiness) -> Answering {
        self.table.ready(self.id, interest)
    }

    /// Waits only for readiness, so that what it takes cannot go to a cancelled future.
    async fn take(&self, operation: Operation) -> Result<Reply, Error> {
        loop {
            match self.start(operation.clone(), Wait::Never).await {
                Err(Error::WouldBlock) => self.ready(Readiness::READ).await?,
                answer => return answer,
            };
        }
    }

    async fn bind(&self, port: u16) -> Result<u16, Error> {
        let address = SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, port);
        self.start(Operation::Bind(address), Wait::Never).await?;
        let socket: Box<Description> = expect(self.start(Operation::Describe, Wait::Never).await?);
        socket.local.map(|local| local.port()).ok_or(Error::Invalid)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.start(Operation::Close, Wait::Never);
    }
}

fn expect<T: TryFrom<Reply>>(reply: Reply) -> T {
    T::try_from(reply).ok().expect("each request has one kind of reply")
}
