//! The guest's TCP connections.

use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::Bytes;
use vln_protocol::{Frame, Open, ResetCode, StreamFrame, StreamId, Transport};

use crate::packet::{Kind, MAX_PAYLOAD, Packet};
use crate::pipe::{Pipe, WINDOW};
use crate::{Generation, MAX_STREAMS, Wire};

/// The emulator's flow control: its window, the least that a frame costs, and the lump of credit.
const GUEST_WINDOW: usize = 16 * 1024;
const LEAST_COST: usize = 64;
const LUMP: usize = 4096;

pub(crate) struct Connection {
    /// Both as the guest knows them.
    local: SocketAddrV4,
    pub(crate) remote: SocketAddrV4,
    dialled: bool,
    pipe: Pipe,
    /// What the guest will take. The first generation returns none, so reading a frame does.
    guest_credit: usize,
    owed: usize,
    fin_delivered: bool,
}

impl Connection {
    fn new(local: SocketAddrV4, remote: SocketAddrV4, dialled: bool, pipe: Pipe) -> Self {
        Self {
            local,
            remote,
            dialled,
            pipe,
            guest_credit: GUEST_WINDOW,
            owed: 0,
            fin_delivered: false,
        }
    }

    fn packet<'a>(&self, kind: Kind, payload: &'a [u8]) -> Packet<'a> {
        Packet { kind, source: self.remote, destination: self.local, payload }
    }
}

impl Wire {
    pub(crate) fn send_on_connection(&mut self, packet: &Packet) -> bool {
        let found = self.find(packet.source, packet.destination);
        if packet.kind == Kind::Syn {
            // The guest has forgotten an earlier connection between these ports.
            found.into_iter().for_each(|old| self.forget(old, ResetCode::Aborted));
            return self.dial(packet).is_some() || self.refuse(packet);
        }
        let Some((id, connection)) =
            found.and_then(|id| Some((id, self.connections.get_mut(&id)?)))
        else {
            if matches!(packet.kind, Kind::Data | Kind::SynAck) {
                self.refuse(packet);
            }
            return true;
        };
        let (pipe, out) = (&mut connection.pipe, &mut self.to_router);
        match (packet.kind, pipe.is_open) {
            (Kind::SynAck, false) if !connection.dialled => {
                pipe.accept(connection.remote.port(), out)
            }
            (Kind::Rst, false) => self.forget(id, ResetCode::Refused),
            // It is also how a guest closes after its last send, and those bytes must arrive.
            (Kind::Rst, true) => {
                pipe.finish(out);
                self.forget(id, ResetCode::Closed);
            }
            (Kind::Data, true) if !pipe.fin_sent && pipe.reset_heard.is_none() => {
                if packet.payload.len() > pipe.credit() {
                    return false;
                }
                pipe.send(Bytes::copy_from_slice(packet.payload), out);
                connection.owed =
                    GUEST_WINDOW.min(connection.owed + packet.payload.len().max(LEAST_COST));
            }
            // As in TCP, sending to a closed socket resets the connection.
            (Kind::Data, true) if pipe.reset_heard.is_some() => {
                let reset = connection.packet(Kind::Rst, &[]);
                self.forget(id, ResetCode::Aborted);
                self.deliver(reset, None);
            }
            // It may be a close. An empty frame needs no credit, and draws a reset from a closed socket.
            (Kind::Fin, true) if pipe.fin_sent => {
                let probe = connection.packet(Kind::Data, &[]);
                self.deliver(probe, None);
            }
            (Kind::Fin, true) => pipe.finish(out),
            (Kind::Window, true) => {
                let credit = packet.payload.try_into().map_or(0, u32::from_le_bytes) as usize;
                connection.guest_credit =
                    connection.guest_credit.saturating_add(credit).min(GUEST_WINDOW);
            }
            _ => {}
        }
        self.advance(id);
        true
    }

    pub(crate) fn accept_connection(
        &mut self,
        id: StreamId,
        open: &Open,
        from: Ipv4Addr,
    ) -> Option<()> {
        let local = SocketAddrV4::new(self.address(), open.destination.port());
        let remote = SocketAddrV4::new(from, open.source.port());
        (self.connections.len() < MAX_STREAMS && self.find(local, remote).is_none()).then(|| {
            let connection = Connection::new(local, remote, false, Pipe::new(id, open.credit));
            self.deliver(connection.packet(Kind::Syn, &[]), None);
            self.connections.insert(id, connection);
        })
    }

    pub(crate) fn handle_connection_frame(&mut self, id: StreamId, frame: StreamFrame) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        let answer = matches!(frame, StreamFrame::OpenOk { .. })
            .then(|| connection.packet(Kind::SynAck, &[]));
        connection.pipe.handle(frame, &mut self.to_router);
        answer.into_iter().for_each(|answer| self.deliver(answer, None));
        self.advance(id);
    }

    pub(crate) fn connection_was_read(&mut self, id: StreamId, len: usize) {
        if let Some(connection) =
            self.connections.get_mut(&id).filter(|_| self.generation == Generation::August2026)
        {
            connection.guest_credit += len.max(LEAST_COST);
            self.advance(id);
        }
    }

    fn dial(&mut self, packet: &Packet) -> Option<()> {
        let to = self.for_room(*packet.destination.ip()).filter(|to| !to.is_broadcast())?;
        (*packet.source.ip() == self.address() && self.connections.len() < MAX_STREAMS).then(|| {
            let id = self.new_stream();
            let source = SocketAddrV4::new(self.address, packet.source.port());
            let destination = SocketAddrV4::new(to, packet.destination.port());
            let open = Open { transport: Transport::Tcp, source, destination, credit: WINDOW };
            self.to_router.push_back(Frame::Stream(id, StreamFrame::Open(open)));
            self.connections.insert(
                id,
                Connection::new(packet.source, packet.destination, true, Pipe::new(id, 0)),
            );
        })
    }

    /// Whether there was room for the answer.
    fn refuse(&mut self, packet: &Packet) -> bool {
        let answer = Packet {
            kind: Kind::Rst,
            source: packet.destination,
            destination: packet.source,
            payload: &[],
        };
        (!self.is_backed_up()).then(|| self.deliver(answer, None)).is_some()
    }

    /// Gives the guest the bytes, credit and ending that are due.
    fn advance(&mut self, id: StreamId) {
        let Some(mut connection) = self.connections.remove(&id) else { return };
        while connection.guest_credit >= LEAST_COST && !connection.pipe.unread.is_empty() {
            let (bytes, _) = connection.pipe.unread.take(connection.guest_credit.min(MAX_PAYLOAD));
            connection.guest_credit -= bytes.len().max(LEAST_COST);
            self.deliver(connection.packet(Kind::Data, &bytes), Some(id));
        }
        connection.pipe.top_up(&mut self.to_router);
        // Only what the router will take, and all of that. After a reset the guest must be able to
        // send, or it would never learn of it.
        let unspent = GUEST_WINDOW.saturating_sub(connection.owed);
        let room = connection.pipe.reset_heard.map_or(connection.pipe.credit(), |_| GUEST_WINDOW);
        let credit = connection.owed.min(room.saturating_sub(unspent));
        if connection.owed >= LUMP && credit > 0 && self.generation == Generation::Later {
            connection.owed -= credit;
            self.deliver(connection.packet(Kind::Window, &(credit as u32).to_le_bytes()), None);
        }
        let Pipe { fin_heard, fin_sent, reset_heard, .. } = connection.pipe;
        if connection.pipe.unread.is_empty() {
            if fin_heard && !std::mem::replace(&mut connection.fin_delivered, true) {
                self.deliver(connection.packet(Kind::Fin, &[]), None);
            }
            match reset_heard {
                Some(ResetCode::Closed) if fin_heard => return,
                Some(_) => return self.deliver(connection.packet(Kind::Rst, &[]), None),
                None if fin_heard && fin_sent => {
                    return connection.pipe.reset(ResetCode::Closed, &mut self.to_router);
                }
                None => {}
            }
        }
        self.connections.insert(id, connection);
    }

    fn find(&self, local: SocketAddrV4, remote: SocketAddrV4) -> Option<StreamId> {
        let mut all = self.connections.iter();
        all.find(|(_, connection)| (connection.local, connection.remote) == (local, remote))
            .map(|(id, _)| *id)
    }

    fn forget(&mut self, id: StreamId, code: ResetCode) {
        self.connections
            .remove(&id)
            .inspect(|connection| connection.pipe.reset(code, &mut self.to_router));
    }
}
