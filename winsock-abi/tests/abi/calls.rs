use std::assert_matches;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vln_protocol::ResetCode;

use super::*;

#[test]
fn start_up_is_counted_per_process_and_errors_per_thread() {
    let mut rig = Rig::new(config(Width::Bits32));
    let data = rig.memory.put(&[0; 400]);
    assert_eq!(result(rig.start(&call(2, "WSAStartup", &[0x0101, data]))), Ok(0));
    assert_eq!(rig.memory.get(data, 4), Ok(&[1, 1, 2, 2][..]));
    let socket = rig.ok("socket", &[2, 1, 0]);
    assert_eq!(socket >> 24, 0x53);

    assert_eq!(
        rig.start(&call(2, "listen", &[7, 1])),
        Outcome::Returned { value: 0xffff_ffff, last_error: Some(10038) }
    );
    let errors = [1, 2].map(|thread| result(rig.start(&call(thread, "WSAGetLastError", &[]))));
    assert_eq!(errors, [Ok(0), Ok(10038)]);

    rig.ok("WSACleanup", &[]);
    assert_eq!(rig.run("listen", &[socket, 1]), Err(WsaError::WSAEINVAL));
    rig.ok("WSACleanup", &[]);
    assert_eq!(rig.run("listen", &[socket, 1]), Err(WsaError::WSANOTINITIALISED));
    rig.ok("WSAStartup", &[0x0202, data]);
    assert_eq!(rig.run("listen", &[socket, 1]), Err(WsaError::WSAENOTSOCK));
}

#[test]
fn select_rewrites_its_sets_only_when_it_returns() {
    for width in [Width::Bits32, Width::Bits64] {
        let (mut rig, socket) = Rig::connected(width);
        let idle = rig.ok("socket", &[2, 1, 0]);
        let (read, except) =
            (rig.words(width, &[3, idle, socket, socket]), rig.words(width, &[1, socket]));
        let select =
            call(1, "select", &[0, read, 0, except, rig.words(Width::Bits32, &[1, 500_000])]);
        let parked = rig.start(&select);
        let Outcome::Parked { token, deadline, .. } = parked else { panic!() };
        assert_eq!(deadline, Some(Duration::from_millis(1500)));
        assert_eq!(
            (rig.start(&select), rig.effects()),
            (parked, vec![]),
            "a repeat changes nothing"
        );

        rig.data("x");
        assert_eq!(
            (rig.effects(), rig.word(width, read)),
            (vec![Effect::Wake { thread: 1, token }], 3)
        );
        assert_eq!(result(rig.start(&select)), Ok(1));
        assert_eq!(
            [read, read + width.bytes(), except].map(|at| rig.word(width, at)),
            [1, socket, 0]
        );
        assert_eq!([socket, idle].map(|socket| rig.ok("__WSAFDIsSet", &[socket, read])), [1, 0]);
    }
}

#[test]
fn a_bad_pointer_is_a_fault_and_loses_nothing() {
    let (mut rig, socket) = Rig::connected(Width::Bits32);
    rig.data("abc");
    let (buffer, size) = (rig.memory.put(&[0; 16]), rig.words(Width::Bits32, &[16]));
    for (name, args) in [
        ("recv", vec![socket, BAD, 3]),
        ("recv", vec![socket, buffer, 1000]),
        ("send", vec![socket, BAD, 3]),
        ("bind", vec![socket, BAD, 16]),
        ("connect", vec![socket, buffer, 15]),
        ("accept", vec![socket, BAD, size]),
        ("select", vec![0, BAD]),
        ("ioctlsocket", vec![socket, 0x4004_667f, BAD]),
        ("getsockname", vec![socket, buffer, BAD]),
        ("getpeername", vec![socket, BAD, size]),
        ("getsockopt", vec![socket, 0xffff, 0x1007, BAD, size]),
        ("setsockopt", vec![socket, 0xffff, 4, BAD, 4]),
        ("inet_addr", vec![BAD]),
        ("gethostbyname", vec![BAD]),
        ("gethostname", vec![BAD, 99]),
        ("WSAStartup", vec![0x0202, BAD]),
    ] {
        assert_eq!(rig.run(name, &args), Err(WsaError::WSAEFAULT), "{name}");
    }
    assert_eq!(rig.run("recv", &[socket, buffer, 16]), Ok(3));
}

#[test]
fn each_failure_has_its_winsock_error() {
    for (ending, error) in [
        (Some(ResetCode::Refused), WsaError::WSAECONNREFUSED),
        (Some(ResetCode::Unreachable), WsaError::WSAENETUNREACH),
        (None, WsaError::WSAETIMEDOUT),
    ] {
        let mut rig = Rig::new(config(Width::Bits32));
        let connect =
            call(1, "connect", &[rig.ok("socket", &[2, 1, 6]), rig.memory.put(&SERVER), 16]);
        rig.start(&connect);
        match ending {
            Some(code) => rig.stream(StreamFrame::Reset(code)),
            None => {
                rig.process.handle_timeout(rig.process.poll_timeout().unwrap(), &mut rig.memory)
            }
        }
        assert_eq!(result(rig.start(&connect)), Err(error));
    }

    let (mut rig, socket) = Rig::connected(Width::Bits32);
    let (one, outside) =
        (rig.words(Width::Bits32, &[1]), rig.memory.put(&[2, 0, 0, 80, 8, 8, 8, 8].repeat(2)));
    rig.ok("ioctlsocket", &[socket, 0x8004_667e, one]);
    assert_eq!(rig.run("recv", &[socket, one, 1]), Err(WsaError::WSAEWOULDBLOCK));
    rig.stream(StreamFrame::Reset(ResetCode::Aborted));
    assert_eq!(rig.run("recv", &[socket, one, 1]), Err(WsaError::WSAECONNRESET));
    let other = rig.ok("socket", &[2, 1, 0]);
    assert_eq!(rig.run("connect", &[other, outside, 16]), Err(WsaError::WSAENETUNREACH));
    assert_eq!(rig.run("socket", &[2, 3, 0]), Err(WsaError::WSAESOCKTNOSUPPORT));
    assert_eq!(rig.run("socket", &[23, 1, 0]), Err(WsaError::WSAEAFNOSUPPORT));
    assert_eq!(rig.run("socket", &[2, 1, 17]), Err(WsaError::WSAEPROTOTYPE));
    assert_eq!(rig.run("ioctlsocket", &[other, 1, one]), Err(WsaError::WSAEINVAL));
    assert_eq!(
        rig.run("setsockopt", &[other, 0xffff, 0x777, one, 4]),
        Err(WsaError::WSAENOPROTOOPT)
    );
}

#[test]
fn a_blocking_send_takes_more_than_a_window() {
    let (mut rig, socket) = Rig::connected(Width::Bits32);
    let send = call(1, "send", &[socket, rig.memory.put(&vec![1; 3 << 20]), 3 << 20]);
    for megabytes in 2..=3 {
        assert_matches!(rig.start(&send), Outcome::Parked { .. });
        rig.stream(StreamFrame::Window { limit: megabytes << 20 });
    }
    assert_eq!(result(rig.start(&send)), Ok(3 << 20));
}

#[test]
fn addresses_convert_in_the_guests_byte_order() {
    let mut rig = Rig::new(config(Width::Bits32));
    assert_eq!(
        (rig.ok("htonl", &[0x0102_0304]), rig.ok("ntohs", &[0xffff_631f])),
        (0x0403_0201, 8035)
    );
    for (text, address) in
        [("10.77.0.1", 0x0100_4d0a), ("0x0a.0115.1", 0x0100_4d0a), ("10.77.0.256", 0xffff_ffff)]
    {
        let text = rig.memory.put(format!("{text}\0").as_bytes());
        assert_eq!(rig.ok("inet_addr", &[text]), address);
    }
    let text = rig.ok("inet_ntoa", &[0x0100_4d0a]);
    assert_eq!(rig.memory.get(text, 10), Ok(&b"10.77.0.1\0"[..]));

    let name = rig.memory.put(&[0; 8]);
    rig.ok("gethostname", &[name, 8]);
    let host = rig.ok("gethostbyname", &[name]);
    let first = rig.word(Width::Bits32, rig.word(Width::Bits32, host + 12));
    assert_eq!(rig.memory.get(first, 4), Ok(&[10, 77, 0, 2][..]));
}

#[test]
fn notifications_come_out_as_data() {
    let (mut rig, socket) = Rig::connected(Width::Bits64);
    let (buffer, flags) = (rig.memory.put(&[0; 8]), rig.memory.put(&[0; 4]));
    let (list, overlapped) =
        (rig.words(Width::Bits64, &[2, buffer]), rig.words(Width::Bits64, &[0, 0, 0, 0x44]));
    rig.ok("WSAAsyncSelect", &[socket, 0x77, 0x400, 1]);
    assert_eq!(
        rig.run("WSARecv", &[socket, list, 1, 0, flags, overlapped]),
        Err(WsaError::WSA_IO_PENDING)
    );
    rig.data("abc");
    let message = Effect::PostMessage { window: 0x77, message: 0x400, wparam: socket, lparam: 1 };
    assert_eq!(rig.effects(), [Effect::ResetEvent(0x44), Effect::SetEvent(0x44), message]);
    assert_eq!(
        (rig.word(Width::Bits64, overlapped + 8), rig.memory.get(buffer, 2)),
        (2, Ok(&b"ab"[..]))
    );
}

#[test]
fn exit_wakes_every_parked_thread() {
    let (mut rig, socket) = Rig::connected(Width::Bits32);
    let recv = call(2, "recv", &[socket, rig.memory.put(&[0]), 1]);
    let Outcome::Parked { token, .. } = rig.start(&recv) else { panic!() };
    rig.process.exit(rig.now, &mut rig.memory);
    assert_eq!(rig.effects(), [Effect::Wake { thread: 2, token }]);
    assert_eq!(result(rig.start(&recv)), Err(WsaError::WSAEINTR));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 600, ..Default::default() })]

    /// Arguments are drawn from what a confused game might pass.
    #[test]
    fn no_arguments_make_a_call_panic(
        wide: bool,
        calls in prop::collection::vec((any::<prop::sample::Index>(), prop::array::uniform11(0..14usize)), 40),
    ) {
        let width = if wide { Width::Bits64 } else { Width::Bits32 };
        let mut rig = Rig::new(Config { trace: true, ..config(width) });
        let (tcp, udp) = (rig.ok("socket", &[2, 1, 0]), rig.ok("socket", &[2, 2, 0]));
        let (address, ones, small) = (rig.memory.put(&SERVER), rig.memory.put(&[0xff; 900]), rig.words(width, &[1; 200]));
        let values = [0, 1, 2, 16, 0xffff, tcp, tcp, udp, address, ones, small, small, u64::MAX, u64::MAX - 7];
        let functions: Vec<_> = Function::all().collect();
        for (thread, (function, args)) in calls.into_iter().enumerate() {
            let call = Call::new(thread as u64, *function.get(&functions), &args.map(|index| values[index]));
            if let Outcome::Returned { value, .. } = rig.start(&call) {
                prop_assert!(wide || value <= u32::MAX.into());
            }
        }
    }
}

#[test]
fn a_second_connect_has_each_version_s_own_error() {
    for (version, expected) in [(0x0101, WsaError::WSAEINVAL), (0x0202, WsaError::WSAEALREADY)] {
        let process = Process::new(config(Width::Bits32));
        let mut rig = Rig { process, memory: FlatMemory::default(), now: Duration::ZERO };
        let (data, address) = (rig.memory.put(&[1; 408]), rig.memory.put(&SERVER));
        rig.ok("WSAStartup", &[version, data]);
        let socket = rig.ok("socket", &[2, 1, 0]);
        rig.start(&call(2, "connect", &[socket, address, 16]));
        assert_eq!(rig.run("connect", &[socket, address, 16]), Err(expected));
    }
}

#[test]
fn wsarecvex_only_writes_its_flags() {
    let (mut rig, socket) = Rig::connected(Width::Bits32);
    let (buffer, flags) = (rig.memory.put(&[0; 9]), rig.memory.put(&[0xcc; 4]));
    rig.data("hi");
    assert_eq!(rig.run("WSARecvEx", &[socket, buffer, 9, BAD]), Err(WsaError::WSAEFAULT));
    assert_eq!(
        (rig.ok("WSARecvEx", &[socket, buffer, 9, flags]), rig.word(Width::Bits32, flags)),
        (2, 0)
    );
}
