//! The room router actor.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use actix::{Actor, Context, Handler, Message, MessageResult, Recipient};
use vln_protocol::ToWire;
use vln_protocol::actor::{Clock, FromWire};
use vln_protocol::local::Adapter;
use vln_protocol::{Card, Ending, Goodbye, LinkId, Name, PlayerId, WireEvent};

use crate::{Admission, Details, ModerationError, Notice, Output, Refusal, Room, Status};

/// Runs a [`Room`] among the actors at the ends of its links.
pub struct Router {
    room: Room,
    wires: BTreeMap<LinkId, Recipient<ToWire>>,
    notices: Recipient<Notice>,
    clock: Clock,
}

/// See [`Room::admit`].
pub struct Admit(pub PlayerId, pub Name);

/// See [`Room::meet`].
pub struct Meet {
    pub player: PlayerId,
    pub name: Name,
    pub address: Ipv4Addr,
    pub dialled: bool,
}

/// See [`Room::decide`].
pub struct Decide {
    pub name: Name,
    pub accept: bool,
}

/// See [`Room::approve`].
pub struct Approve(pub PlayerId, pub bool);

/// See [`Room::set_approval`].
pub struct SetApproval(pub bool);

/// See [`Room::limit_ports`].
pub struct LimitPorts(pub Vec<RangeInclusive<u16>>);

/// See [`Room::reconnect`].
pub struct Reconnect;

/// See [`Room::end`].
pub struct End(pub Ending);

/// See [`Room::is_settled`].
pub struct IsSettled;

/// See [`Room::move_to`].
pub struct MoveTo(pub Ipv4Addr);

/// See [`Room::attach_process`].
pub struct AttachProcess;

/// See [`Room::attach_gateway`].
pub struct AttachGateway;

/// Says where a new link's frames go. Send it before that link's first event.
pub struct Plug(pub LinkId, pub Recipient<ToWire>);

/// See [`Room::remove`].
pub struct Remove {
    pub name: Name,
    pub ban: bool,
}

/// See [`Room::unban`].
pub struct Unban(pub Name);

/// See [`Room::leave`].
pub struct Leave;

pub struct GetStatus;

pub struct GetDetails;

/// See [`Room::set_card`].
pub struct SetCard(pub Card);

impl Router {
    pub fn new(room: Room, notices: Recipient<Notice>) -> Self {
        Self { room, wires: BTreeMap::new(), notices, clock: Clock::default() }
    }

    fn flush(&mut self, ctx: &mut Context<Self>) {
        while let Some(output) = self.room.poll_output() {
            match output {
                Output::Send(link, frame) => {
                    if let Some(wire) = self.wires.get(&link) {
                        wire.do_send(ToWire::Send(frame));
                    }
                }
                Output::Close(link, reason) => {
                    if let Some(wire) = self.wires.remove(&link) {
                        wire.do_send(ToWire::Close(reason));
                    }
                }
                Output::Notice(notice) => self.notices.do_send(notice),
            }
        }
        self.clock.wake_at(ctx, self.room.poll_timeout(), |this, ctx| {
            this.room.handle_timeout(this.clock.now());
            this.flush(ctx);
        });
    }
}

impl Actor for Router {
    type Context = Context<Self>;
}

vln_protocol::messages!(Notice);

impl Handler<FromWire> for Router {
    type Result = ();

    fn handle(&mut self, FromWire { link, event }: FromWire, ctx: &mut Context<Self>) {
        if let WireEvent::Closed(_) = event {
            self.wires.remove(&link);
        }
        self.room.handle(self.clock.now(), link, event);
        self.flush(ctx);
    }
}

/// Makes a message of `$message`, whose handler runs `$body` and then flushes.
macro_rules! request {
    ($message:ty => $result:ty, |$this:ident, $request:pat_param| $body:expr) => {
        impl Message for $message {
            type Result = $result;
        }

        impl Handler<$message> for Router {
            type Result = MessageResult<$message>;

            fn handle(&mut self, $request: $message, ctx: &mut Context<Self>) -> Self::Result {
                let $this = &mut *self;
                let result = MessageResult($body);
                self.flush(ctx);
                result
            }
        }
    };
}

request!(Admit => Result<Admission, Refusal>, |this, Admit(player, name)| {
    this.room.admit(this.clock.now(), player, name)
});
request!(AttachProcess => Option<(LinkId, Adapter)>, |this, _| this.room.attach_process());
request!(AttachGateway => Option<(LinkId, Adapter)>, |this, _| this.room.attach_gateway());
request!(Plug => (), |this, Plug(link, wire)| match this.room.has_link(link) {
    true => drop(this.wires.insert(link, wire)),
    false => wire.do_send(ToWire::Close(Goodbye::Replaced)),
});
request!(Remove => Result<PlayerId, ModerationError>, |this, Remove { name, ban }| {
    this.room.remove(this.clock.now(), &name, ban)
});
request!(Unban => Result<PlayerId, ModerationError>, |this, Unban(name)| this.room.unban(&name));
request!(Meet => Result<Admission, Refusal>, |this, Meet { player, name, address, dialled }| {
    this.room.meet(this.clock.now(), player, name, address, dialled)
});
request!(Decide => Result<PlayerId, ModerationError>, |this, Decide { name, accept }| {
    this.room.decide(this.clock.now(), &name, accept)
});
request!(Approve => (), |this, Approve(player, approved)| this.room.approve(player, approved));
request!(SetApproval => (), |this, SetApproval(on)| this.room.set_approval(on));
request!(LimitPorts => (), |this, LimitPorts(ports)| this.room.limit_ports(ports));
request!(Reconnect => Option<LinkId>, |this, _| this.room.reconnect(this.clock.now()));
request!(End => (), |this, End(ending)| this.room.end(this.clock.now(), ending));
request!(IsSettled => bool, |this, _| this.room.is_settled());
request!(MoveTo => bool, |this, MoveTo(address)| this.room.move_to(address));
request!(Leave => (), |this, _| this.room.leave(this.clock.now()));
request!(SetCard => (), |this, SetCard(card)| this.room.set_card(card));
request!(GetDetails => Details, |this, _| this.room.details());
request!(GetStatus => Status, |this, _| this.room.status());
