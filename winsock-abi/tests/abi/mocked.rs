use std::sync::{Arc, Mutex};

use actix::Actor;
use socket_switch::actor::ToSockets;
use socket_switch::{Answer, Event, Kind, Operation, Reply, Request, SocketId, Wait};
use vln_protocol::actor::Probe;
use winsock_abi::actor::{Exit, MarshalerActor};

use super::*;

mockall::mock! {
    Switch {}

    impl Sockets for Switch {
        fn submit(&mut self, token: Token, request: Request) -> Option<Answer>;
        fn cancel(&mut self, token: Token);
    }
}

#[test]
fn a_stdcall_frame_becomes_a_typed_request() {
    let (mut sockets, mut memory) = (MockSwitch::new(), FlatMemory::default());
    let bind = Request::On(
        SocketId(9),
        Operation::Bind("10.77.0.1:8035".parse().unwrap()),
        Wait::AsConfigured,
    );
    sockets
        .expect_submit()
        .once()
        .withf(|_, r| *r == Request::Open(Kind::Tcp))
        .return_const(Ok(Reply::Socket(SocketId(9))));
    sockets
        .expect_submit()
        .once()
        .withf(move |_, r| *r == bind)
        .return_const(Err(socket_switch::Error::AddressInUse));

    let mut marshaler = Marshaler::new(config(Width::Bits32));
    let (data, address) = (memory.put(&[0; 400]), memory.put(&SERVER));
    let mut by_ordinal = |ordinal, args: &[u64]| {
        let function = Function::by_ordinal(Library::Wsock32, ordinal).unwrap();
        assert_eq!(function.stack_bytes(), 4 * args.len());
        let stack = memory
            .put(&args.iter().flat_map(|arg| (*arg as u32).to_le_bytes()).collect::<Vec<_>>());
        let call = Call::from_stack(1, function, &memory, stack).unwrap();
        result(marshaler.call(&mut sockets, &mut memory, &call))
    };
    by_ordinal(115, &[0x0101, data]).unwrap();
    let socket = by_ordinal(23, &[2, 1, 0]).unwrap();
    assert_eq!(by_ordinal(2, &[socket, address, 16]), Err(WsaError::WSAEADDRINUSE));
}

#[test]
fn the_actor_answers_when_its_sockets_do_and_passes_on_its_exit() {
    actix::System::new().block_on(async {
        let ((sockets, mut requests), (effects, _)) =
            (Probe::<ToSockets>::start(), Probe::<Effect>::start());
        let mut memory = FlatMemory::default();
        let data = memory.put(&[0; 400]);
        let marshaler = Marshaler::new(config(Width::Bits32));
        let actor =
            MarshalerActor::new(marshaler, Arc::new(Mutex::new(memory)), sockets, effects).start();
        actor.send(call(1, "WSAStartup", &[2, data])).await.unwrap();

        let [first, second] =
            [1, 2].map(|thread| actix::spawn(actor.send(call(thread, "socket", &[2, 2, 0]))));
        let Some(ToSockets::Submit(token, Request::Open(Kind::Udp))) = requests.recv().await else {
            panic!()
        };
        actor.do_send(Event::Completed(token, Err(socket_switch::Error::TooManySockets)));
        assert_eq!(first.await.unwrap().unwrap().map(result), Some(Err(WsaError::WSAEMFILE)));
        actor.do_send(Exit);
        assert_eq!(second.await.unwrap().unwrap_or(None), None);
        requests.expect(|request| (request == ToSockets::Exit).then_some(())).await;
    });
}
