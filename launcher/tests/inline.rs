//! A guest whose calls stay on the emulator's thread.

use std::sync::mpsc;
use std::time::Duration;

use launcher::{HostOptions, Member, Player, Signal};
use signaling::Identity;
use winsock_abi::{Call, Effect, FlatMemory, Function, Library, Outcome, Width};

#[tokio::test]
async fn a_wait_times_out_with_a_wake_even_after_the_member_has_ended() {
    let player = Player::new(Identity::generate(&mut rand::rng()), "Alice".parse().unwrap());
    let signal = Signal::Embedded("127.0.0.1:0".parse().unwrap());
    let (member, _) =
        Member::host(HostOptions { signal, ..HostOptions::new(player) }).await.unwrap();
    let ((wake, woken), memory) = (mpsc::channel(), &mut FlatMemory::default());
    let mut process = member.attach_inline(Width::Bits32, move || _ = wake.send(())).await.unwrap();
    let mut finish = |memory: &mut FlatMemory, name, args: &[u64]| loop {
        let call = Call::new(1, Function::by_name(Library::Wsock32, name).unwrap(), args);
        if let Outcome::Returned { value, .. } = process.call(memory, &call) {
            return value;
        }
        while !matches!(process.poll(memory), Some(Effect::Wake { .. })) {
            woken.recv_timeout(Duration::from_secs(20)).expect("nothing woke the guest");
        }
    };
    let data = memory.put(&[0; 400]);
    finish(memory, "WSAStartup", &[0x0101, data]);
    let socket = finish(memory, "socket", &[2, 2, 0]) as u32;
    let mut select = |memory: &mut FlatMemory| {
        let [set, timeout] = [[1, socket], [0, 200_000]]
            .map(|words| memory.put(words.map(u32::to_le_bytes).as_flattened()));
        finish(memory, "select", &[0, set, 0, 0, timeout])
    };
    assert_eq!(select(memory), 0);
    member.leave();
    assert_eq!([select(memory), select(memory)], [0, 0]);
}
