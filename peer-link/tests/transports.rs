//! The link actor against a mock, and real WebRTC on loopback.

use std::sync::Arc;
use std::time::Duration;

use actix::Actor;
use async_trait::async_trait;
use bytes::Bytes;
use peer_link::actor::{LinkActor, Transport};
use peer_link::connection::Connection;
use peer_link::webrtc::{Settings, WebRtc};
use vln_protocol::actor::Probe;
use vln_protocol::{Carrier, Channel, Ending, FromLink, Route, ToLink, WireEvent};

mockall::mock! {
    Wire {}

    #[async_trait]
    impl Transport for Wire {
        async fn opened(&self) -> Option<Route>;
        async fn route(&self) -> Option<Route>;
        async fn receive(&self, channel: Channel) -> Option<Bytes>;
        async fn send(&self, channel: Channel, bytes: Bytes);
        async fn close(&self);
    }
}

async fn pair(tamper: fn(String) -> String) -> [Arc<WebRtc>; 2] {
    let settings = Settings { loopback: true, ..Settings::default() };
    let (host, friend) =
        (WebRtc::new(&settings).await.unwrap(), WebRtc::new(&settings).await.unwrap());
    let answer = friend.answer(tamper(host.offer().await.unwrap())).await.unwrap();
    host.accept(answer).await.unwrap();
    [host, friend].map(Arc::new)
}

#[test]
fn a_transport_that_never_opens_is_reported_and_closed() {
    actix::System::new().block_on(async {
        let mut wire = MockWire::new();
        wire.expect_opened().return_const(None);
        wire.expect_close().once().return_const(());
        let (codec, mut heard) = Probe::<FromLink>::start();
        let link = LinkActor::new(Arc::new(wire), codec);
        let mut health = link.health();
        link.start();
        assert_eq!(heard.recv().await, Some(FromLink::Report(WireEvent::Closed(Ending::NoPath))));
        assert!(
            health.wait_for(|_| false).await.is_err()
                && *health.borrow() == peer_link::Health::Lost
        );
    });
}

/// Sends on both channels and closes at once. Gives what the messages travelled in.
fn carry(tamper: fn(String) -> String) -> Carrier {
    actix::System::new().block_on(async {
        let [(_host, mut receiver), (friend, _sender)] = pair(tamper).await.map(|transport| {
            let (codec, heard) = Probe::<FromLink>::start();
            (LinkActor::new(transport, codec).start(), heard)
        });
        let mut messages = vec![(Channel::Unordered, Bytes::from("datagram"))];
        // The largest frame is above the size that the library's documentation promises.
        messages.extend((0..100).map(|n| (Channel::Reliable, vec![n; 16_408].into())));
        for (channel, bytes) in messages.clone() {
            friend.do_send(ToLink::Send { channel, bytes, receipt: 1 });
        }
        let (mut got, mut carrier) = (Vec::new(), None);
        while got.len() < messages.len() || carrier.is_none() {
            match receiver.expect(Some).await {
                FromLink::Opened => friend.do_send(ToLink::Close),
                FromLink::Carrier(told) => carrier = Some(told),
                FromLink::Received(on, bytes) => got.push((on, bytes)),
                _ => {}
            }
        }
        got.sort_by_key(|(channel, _)| *channel == Channel::Reliable);
        assert!(got == messages);
        carrier.unwrap()
    })
}

#[test]
fn native_members_use_quic_and_flush_before_closing() {
    assert_eq!(carry(|sdp| sdp), Carrier::Quic);
}

#[test]
fn a_peer_without_quic_gets_the_data_channels() {
    assert_eq!(carry(|sdp| sdp.replace("a=x-vln-quic", "a=x-other")), Carrier::Sctp);
}

#[test]
fn quic_is_refused_to_any_key_but_the_one_in_the_sealed_offer() {
    let substitute = |sdp: String| {
        let other = rcgen::generate_simple_self_signed(["vlan".into()]).unwrap();
        let (before, _) = sdp.split_once("a=x-vln-quic:").unwrap();
        format!("{before}a=x-vln-quic:{}\r\n", data_encoding::BASE64.encode(other.cert.der()))
    };
    assert_eq!(carry(substitute), Carrier::Sctp);
}

#[test]
fn a_substituted_fingerprint_never_opens() {
    actix::System::new().block_on(async {
        let [_host, friend] = pair(|sdp| {
            let at = sdp.find("a=fingerprint:sha-256 ").unwrap() + 22;
            let flipped = if &sdp[at..=at] == "0" { "1" } else { "0" };
            [&sdp[..at], flipped, &sdp[at + 1..]].concat()
        })
        .await;
        let opened = tokio::time::timeout(Duration::from_secs(3), friend.opened()).await;
        assert!(!matches!(opened, Ok(Some(_))));
    });
}
