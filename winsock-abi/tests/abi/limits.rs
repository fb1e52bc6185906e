use std::assert_matches;

use super::*;

#[test]
fn one_call_takes_1024_buffers_and_waits_for_64_mib() {
    let (mut rig, socket) = Rig::connected(Width::Bits32);
    let (byte, sent) = (rig.memory.put(&[7]), rig.memory.put(&[0; 4]));
    let buffers = rig.words(Width::Bits32, &[1, byte].repeat(1025));
    assert_eq!(
        [1024, 1025].map(|count| rig.run("WSASend", &[socket, buffers, count, sent, 0, 0, 0])),
        [Ok(0), Err(WsaError::WSAENOBUFS)]
    );
    let (buffer, wait_all) = (rig.memory.put(&vec![0; (64 << 20) + 1]), 8);
    let mut recv = |len| rig.start(&call(1, "recv", &[socket, buffer, len, wait_all]));
    assert_eq!(result(recv((64 << 20) + 1)), Err(WsaError::WSAENOBUFS));
    assert_matches!(recv(64 << 20), Outcome::Parked { .. });
}

#[test]
fn a_set_for_select_holds_4096_entries() {
    let (mut rig, socket) = Rig::connected(Width::Bits32);
    let mut select = |count| {
        let set = rig.words(Width::Bits32, &[vec![count], vec![socket; count as usize]].concat());
        rig.run("select", &[0, 0, set, 0, 0])
    };
    assert_eq!([select(4096), select(4097)], [Ok(1), Err(WsaError::WSAEINVAL)]);
}

#[test]
fn a_process_has_1024_look_ups_under_way() {
    let mut rig = Rig::new(config(Width::Bits32));
    let (name, buffer) = (rig.memory.put(b"alice\0"), rig.memory.put(&[0; 1024]));
    let mut look_up = || rig.run("WSAAsyncGetHostByName", &[1, 0x400, name, buffer, 1024]);
    (0..1024).for_each(|_| assert!(look_up().is_ok()));
    assert_eq!(look_up(), Err(WsaError::WSAENOBUFS));
}
