//! The plain async sockets, between real members on loopback.

use std::io::ErrorKind;
use std::net::SocketAddrV4;

use futures_util::FutureExt;
use launcher::net::Sockets;
use launcher::{HostOptions, JoinOptions, Member, Player, Signal};
use signaling::Identity;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

fn address(text: &str) -> SocketAddrV4 {
    text.parse().unwrap()
}

async fn room() -> [(Member, Sockets); 2] {
    let player =
        |name: &str| Player::new(Identity::generate(&mut rand::rng()), name.parse().unwrap());
    let signal = Signal::Embedded(address("127.0.0.1:0").into());
    let (host, _) =
        Member::host(HostOptions { signal, ..HostOptions::new(player("Alice")) }).await.unwrap();
    let invite = host.invite().await.unwrap();
    let (friend, _) = Member::join(JoinOptions::new(player("Bob"), invite)).await.unwrap();
    let sockets = (host.sockets().await.unwrap(), friend.sockets().await.unwrap());
    [(host, sockets.0), (friend, sockets.1)]
}

#[tokio::test]
async fn a_stream_is_echoed_whole_to_a_friend_and_to_its_own_process() {
    let [(_host, near), (_friend, far)] = room().await;
    let listener = near.listen(8035).await.unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut reader, mut writer) = tokio::io::split(stream);
            tokio::io::copy(&mut reader, &mut writer).await.unwrap();
        }
    });
    let sent: Vec<u8> = (0..1_000_000u32).flat_map(u32::to_be_bytes).collect();
    for client in [far, near] {
        let stream = client.connect(address("10.77.0.1:8035")).await.unwrap();
        let ((mut reader, mut writer), mut echoed) = (tokio::io::split(stream), Vec::new());
        let sending = async { writer.write_all(&sent).await.and(writer.shutdown().await) };
        tokio::try_join!(sending, reader.read_to_end(&mut echoed)).unwrap();
        assert!(echoed == sent);
    }
}

#[tokio::test]
async fn a_broadcast_is_heard_however_often_the_wait_for_it_was_given_up() {
    let [(_host, near), (_friend, far)] = room().await;
    let (hearer, sender) = (near.bind_udp(2342).await.unwrap(), far.bind_udp(0).await.unwrap());
    (0..10_000).for_each(|_| assert!(hearer.recv_from().now_or_never().is_none()));
    sender.send_to(vec![7; 20_000], address("255.255.255.255:2342")).await.unwrap();
    let source = SocketAddrV4::new([10, 77, 0, 2].into(), sender.port());
    assert_eq!(hearer.recv_from().await.unwrap(), (vec![7; 20_000].into(), source));
}

#[tokio::test]
async fn failures_have_their_usual_kinds_and_leaving_ends_every_wait() {
    let [(_host, near), (friend, far)] = room().await;
    let refusal = async |to| far.connect(address(to)).await.err().map(|error| error.kind());
    assert_eq!(refusal("10.77.0.1:1").await, Some(ErrorKind::ConnectionRefused));
    assert_eq!(refusal("192.0.2.1:1").await, Some(ErrorKind::NetworkUnreachable));
    let _taken = near.listen(80).await.unwrap();
    assert_eq!(near.listen(80).await.err().map(|error| error.kind()), Some(ErrorKind::AddrInUse));

    let (listener, udp) = (far.listen(0).await.unwrap(), far.bind_udp(0).await.unwrap());
    let (accepted, heard, ()) =
        tokio::join!(listener.accept(), udp.recv_from(), async { friend.leave() });
    assert_eq!(
        [accepted.err(), heard.err()].map(|error| error.unwrap().kind()),
        [ErrorKind::NetworkDown; 2]
    );
}

#[tokio::test]
async fn ending_the_room_resets_every_stream_that_its_sender_had_not_finished() {
    let [(host, host_sockets), (_client, client_sockets)] = room().await;
    let listener = host_sockets.listen(80).await.unwrap();
    let mut streams = Vec::new();
    for is_finished in [false, true] {
        let receiver = client_sockets.connect(address("10.77.0.1:80")).await.unwrap();
        let (mut sender, _) = listener.accept().await.unwrap();
        sender.write_all(b"partial").await.unwrap();
        if is_finished {
            sender.shutdown().await.unwrap();
        }
        streams.push((sender, receiver));
    }
    host.leave();
    for ((_sender, mut receiver), expected) in
        streams.into_iter().zip([Err(ErrorKind::ConnectionReset), Ok(7)])
    {
        let mut received = Vec::new();
        assert_eq!(receiver.read_to_end(&mut received).await.map_err(|it| it.kind()), expected);
        assert_eq!(received, b"partial");
    }
}
