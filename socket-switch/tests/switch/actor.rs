use std::assert_matches;

use actix::Actor;
use socket_switch::actor::{SocketProvider, ToSockets};
use vln_protocol::ToWire;
use vln_protocol::actor::{FromWire, Probe};
use vln_protocol::{LinkId, WireEvent};

use super::*;

#[test]
fn the_actor_relays_frames_and_keeps_deadlines() {
    actix::System::new().block_on(async {
        tokio::time::pause();
        let (router, mut routed) = Probe::<FromWire>::start();
        let (process, mut events) = Probe::<Event>::start();
        let provider =
            SocketProvider::new(Switch::new(adapter()), LinkId(1), router, process).start();
        let socket = SocketId(1);
        let connect =
            Request::On(socket, Operation::Connect(at("10.77.0.1:1")), Wait::AsConfigured);
        provider.do_send(ToSockets::Submit(Token(1), Request::Open(Kind::Tcp)));
        provider.do_send(ToSockets::Submit(Token(2), connect));
        let asked = routed.recv().await.unwrap().event;
        assert_matches!(asked, WireEvent::Frame(Frame::Control(Control::Bind { .. })));
        provider.do_send(ToWire::Send(Frame::Control(Control::Bound { socket, port: Ok(9) })));

        assert_eq!(
            events.recv().await,
            Some(Event::Completed(Token(1), Ok(Reply::Socket(socket))))
        );
        assert_eq!(events.recv().await, Some(Event::Blocked(Token(2))));
        assert_eq!(events.recv().await, Some(Event::Completed(Token(2), Err(Error::TimedOut))));
        provider.do_send(ToSockets::Exit);
        routed.expect(|heard| matches!(heard.event, WireEvent::Closed(_)).then_some(())).await;
    });
}
