//! What processes ask of their router.

use std::time::Duration;

use vln_protocol::limits::PROCESS_SOCKETS;
use vln_protocol::local::{BindError, Control, Observation};
use vln_protocol::{Activity, Frame, LinkId};

use crate::ports::Binding;
use crate::{Room, Violation};

impl Room {
    pub(crate) fn handle_control(
        &mut self,
        now: Duration,
        process: LinkId,
        control: Control,
    ) -> Result<(), Violation> {
        match control {
            Control::Bind { socket, transport, address, sharing } => {
                let listening = !transport.is_stream() && address.port() != 0;
                self.bind(
                    now,
                    Binding { process, socket, transport, address, sharing, listening },
                )?;
            }
            Control::Listen { socket } => {
                let binding =
                    self.ports.listen(process, socket).ok_or(Violation::UnexpectedFrame)?;
                tracing::info!(event = "socket.listening", process = process.0, address = %binding.address);
                self.refresh_own_entry();
            }
            Control::Release { socket } => {
                self.ports.release(now, process, socket);
                self.refresh_own_entry();
            }
            Control::Find { request, query } => {
                let host = self.roster.find(self.rules.subnet, &query);
                self.send(process, Frame::Control(Control::Found { request, host }));
            }
            Control::Echo(_) => self.send(process, Frame::Control(control)),
            Control::Observed(observation) => self.observe(now, process.0, observation),
            Control::Bound { .. } | Control::Found { .. } => {
                return Err(Violation::UnexpectedFrame);
            }
        }
        Ok(())
    }

    fn bind(&mut self, now: Duration, binding: Binding) -> Result<(), Violation> {
        let Binding { process, socket, transport, address, .. } = binding;
        let mut others = self.ports.sockets_of(process).enumerate();
        if others.any(|(count, other)| other == socket || count >= PROCESS_SOCKETS) {
            return Err(Violation::Flood);
        }
        drop(others);
        let ip = *address.ip();
        let ours = ip.is_unspecified() || ip.is_loopback() || ip == self.address;
        let port = if ours { self.ports.bind(now, binding) } else { Err(BindError::NotOurs) };
        if let Ok(port) = port {
            tracing::debug!(event = "socket.bound", process = process.0, %transport, %ip, port);
            self.refresh_own_entry();
        }
        self.send(process, Frame::Control(Control::Bound { socket, port }));
        Ok(())
    }

    fn observe(&mut self, now: Duration, process: u64, observation: Observation) {
        match observation {
            Observation::Started { program } => {
                self.links.entry(LinkId(process)).and_modify(|link| link.program = Some(program));
            }
            Observation::Created { socket, transport } => {
                tracing::debug!(event = "socket.created", process, socket = socket.0, %transport);
            }
            Observation::WaitStarted { token } => {
                tracing::trace!(event = "socket.wait.started", process, token);
            }
            Observation::WaitCompleted { token, micros } => {
                tracing::trace!(event = "socket.wait.completed", process, token, micros);
            }
            Observation::DialledOutside { transport, destination } => {
                tracing::info!(event = "socket.open.rejected", process, %destination, code = "Outside");
                self.note(now, Activity::DiallingOutside { transport, port: destination.port() });
            }
            Observation::Unsupported { call } => {
                if let Ok(call) = call.parse() {
                    tracing::info!(event = "socket.unsupported", process, %call);
                    self.note(now, Activity::Unsupported { call });
                }
            }
        }
    }
}
