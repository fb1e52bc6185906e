//! Holding each answer against the model.

use std::net::{Ipv4Addr, SocketAddrV4};

use socket_switch::{Answer, Error, Reply};

use super::{Socket, Waiter, World};
use crate::model::{Connection, pattern};

impl World {
    pub(super) fn check(&mut self, waiter: Waiter, answer: Answer) {
        match (waiter, answer) {
            (Waiter::Accept(process, _), Ok(Reply::Accepted(accepted))) => {
                let member = &self.net.members[self.net.processes[process].member];
                let connection = self.find_caller(member.host, accepted.remote);
                let model = &mut self.state.connections[connection];
                assert!(
                    model.destination == accepted.local && *accepted.local.ip() == member.address,
                    "a call came to the wrong socket"
                );
                assert!(model.processes[1].replace(process).is_none(), "a call came twice");
                if self.state.exited.contains(&process) {
                    return model.flows[1].is_finished = true;
                }
                self.state.sockets.push(Socket {
                    process,
                    id: accepted.socket,
                    connection,
                    end: 1,
                });
                self.await_more(waiter);
            }
            (Waiter::Datagram(process, _, port), Ok(Reply::Received(received))) => {
                self.check_datagram(process, port, received.from.unwrap(), &received.bytes);
                self.await_more(waiter);
            }
            (Waiter::Connect(socket), Ok(_)) if !self.state.exited.contains(&socket.process) => {
                self.state.sockets.push(socket)
            }
            (Waiter::Connect(socket), _) => self.close(socket),
            (Waiter::Send(socket), Ok(Reply::Sent(len))) => {
                self.state.connections[socket.connection].note_sent(socket.end, len)
            }
            (Waiter::Send(socket), Err(Error::WouldBlock)) => {
                self.state.connections[socket.connection].note_sent(socket.end, 0)
            }
            (Waiter::Receive(socket), Ok(Reply::Received(received))) => {
                self.state.connections[socket.connection]
                    .note_received(socket.end, &received.bytes);
                self.count("stream bytes", received.bytes.len());
            }
            (Waiter::Send(socket) | Waiter::Receive(socket), Err(error)) => {
                let is_open = self.state.sockets.contains(&socket);
                assert!(
                    !is_open || self.is_harmed(&self.state.connections[socket.connection]),
                    "connection {}: {error}, for no reason",
                    socket.connection
                );
                if is_open {
                    self.close(socket);
                }
            }
            (Waiter::Accept(process, _) | Waiter::Datagram(process, ..), Err(error)) => {
                let is_gone = self.state.gone.contains_key(&self.net.processes[process].member);
                assert!(
                    is_gone || self.state.exited.contains(&process),
                    "a listener failed: {error}"
                );
            }
            (Waiter::Other, _) => {}
            (_, Ok(reply)) => panic!("an answer of the wrong kind: {reply:?}"),
        }
    }

    fn check_datagram(&mut self, process: usize, port: u16, from: SocketAddrV4, bytes: &[u8]) {
        let (number, body) = bytes.split_first_chunk().unwrap();
        let (number, member) =
            (u32::from_le_bytes(*number) as usize, self.net.processes[process].member);
        let (model, here) = (&mut self.state.datagrams[number], &self.net.members[member]);
        assert!(
            body == pattern(number, 0, model.len) && from == model.source,
            "a datagram was changed"
        );
        assert!(self.net.members[model.member].host == here.host, "a datagram crossed rooms");
        assert!(
            model.destination.port() == port
                && [here.address, Ipv4Addr::BROADCAST].contains(model.destination.ip()),
            "a datagram went astray"
        );
        assert!(model.heard_by.insert(process), "a datagram came twice");
        let is_too_late = |member| {
            self.state.gone.get(&member).copied().flatten().is_some_and(|kick| number >= kick)
        };
        assert!(
            member == model.member || !(is_too_late(member) || is_too_late(model.member)),
            "a datagram outlived a kick"
        );
        self.count("datagrams", 1);
    }

    fn find_caller(&self, host: usize, source: SocketAddrV4) -> usize {
        *self.state.dialled.get(&(host, source)).expect("a call came from nobody in this room")
    }

    /// A caller who was never accepted was in a backlog that went with its process or its link.
    pub(super) fn is_harmed(&self, connection: &Connection) -> bool {
        let is_gone = |process| {
            self.state.exited.contains(&process)
                || self.state.gone.contains_key(&self.net.processes[process].member)
        };
        connection.is_abandoned
            || connection.processes.into_iter().any(|process| process.is_none_or(is_gone))
    }
}
