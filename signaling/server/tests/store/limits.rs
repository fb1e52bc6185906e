use std::collections::BTreeSet;
use std::net::SocketAddr;

use axum::Json;
use axum::routing::get;
use matchmaker::{Request, Standing, Trouble, Visit};
use rtc::stun::message::*;
use rtc::turn::proto::data::Data;
use rtc::turn::proto::peeraddr::PeerAddress;
use signaling::Door;
use signaling::api::Relay;
use signaling::posters::FRESH;
use signaling::store::Directory;
use signaling_server::Matchmaking;

use super::turn::Turn;
use super::*;

async fn relay_of(server: &Server) -> Relay {
    player(server.url(), None).relays(&Topic("t".into())).await.unwrap().remove(0)
}

/// Allocates from a port that is not in `used`, and closes it at once to spare descriptors.
async fn allocate_anew(
    server: &Server,
    relay: &Relay,
    used: &mut BTreeSet<SocketAddr>,
) -> Result<(), u16> {
    loop {
        let client = Turn::new(server).await;
        if used.insert(client.0.local_addr().unwrap()) {
            return client.allocate(relay).await.map(drop);
        }
    }
}

#[tokio::test]
async fn a_player_holds_512_relay_allocations() {
    let server = Server::start(config()).await.unwrap();
    let (relay, used) = (relay_of(&server).await, &mut BTreeSet::new());
    for _ in 0..512 {
        allocate_anew(&server, &relay, used).await.unwrap();
    }
    assert_eq!(allocate_anew(&server, &relay, used).await, Err(486));
}

#[tokio::test]
#[ignore = "`scripts/test limits` runs it, with enough descriptors"]
async fn the_relay_holds_8192_allocations() {
    let (server, used) = (Server::start(config()).await.unwrap(), &mut BTreeSet::new());
    for _ in 0..16 {
        let relay = relay_of(&server).await;
        for _ in 0..512 {
            allocate_anew(&server, &relay, used).await.unwrap();
        }
    }
    assert_eq!(allocate_anew(&server, &relay_of(&server).await, used).await, Err(508));
}

/// Fills a door and a directory of a `vlan serve` that does not limit our logins.
pub(super) async fn full_keys(url: &Url) {
    let rng = &mut rand::rng();
    let door = Door::new(Identity::generate(rng), url.clone(), rng).inbox();
    let directory = Topic(format!("full-{}", rand::random::<u64>()));
    let number = |number: u16| number.to_be_bytes().to_vec();
    for writer in 0..=640 {
        let store = player(url, None);
        store.post(&door, &number(writer)).await.unwrap();
        let listed = store.advertise(&directory, &number(writer)).await;
        assert_eq!(listed.err(), (writer == 640).then_some(StoreError::Busy));
    }
    for (topic, kept) in [(door, 1..641), (directory, 0..640)] {
        let found = player(url, None).list(&topic, Duration::from_secs(300)).await.unwrap();
        assert!(found.into_iter().eq(kept.rev().map(number)));
    }
}

#[tokio::test]
async fn past_640_records_a_door_drops_the_oldest_and_a_directory_refuses() {
    full_keys(Server::start(config()).await.unwrap().url()).await;
}

#[tokio::test]
async fn the_relay_drops_what_is_past_a_players_rate() {
    let relay_rate = std::num::NonZeroU32::MIN;
    let server = Server::start(Config { relay_rate, ..config() }).await.unwrap();
    let relay = relay_of(&server).await;
    let (sender, receiver) = (Turn::new(&server).await, Turn::new(&server).await);
    let [from, to] = [sender.allocate(&relay).await, receiver.allocate(&relay).await]
        .map(Result::unwrap)
        .map(|address| PeerAddress { ip: address.ip(), port: address.port() });
    sender.ask(&relay, METHOD_CREATE_PERMISSION, &to).await.unwrap();
    receiver.ask(&relay, METHOD_CREATE_PERMISSION, &from).await.unwrap();

    // Both allocations are one player's, who is charged 1 KiB at each, of a burst of 64.
    let mut packet = Turn::message(METHOD_SEND, CLASS_INDICATION, &to);
    Data(vec![7; 1023]).add_to(&mut packet).unwrap();
    for _ in 0..32 {
        sender.0.send(&packet.raw).await.unwrap();
        assert_eq!(receiver.receive().await.typ.method, METHOD_DATA);
    }
    sender.0.send(&packet.raw).await.unwrap();
    // The relay answers in order, so it has dealt with the packet after this.
    sender.ask(&relay, METHOD_CREATE_PERMISSION, &to).await.unwrap();
    let metrics = client_for(server.url()).unwrap().get(format!("{}metrics", server.url()));
    let metrics = metrics.send().await.unwrap().text().await.unwrap();
    assert!(metrics.contains("vlan_relay_dropped_bytes_total 1023\n"), "{metrics}");
}

#[tokio::test]
async fn a_stored_value_holds_20_kib() {
    let server = Server::start(config()).await.unwrap();
    let alice = player(server.url(), None);
    for (len, expected) in [(20 * 1024, None), (20 * 1024 + 1, Some(StoreError::TooLarge))] {
        let text = "x".repeat(len - "\"\"".len());
        assert_eq!(alice.call::<Value>("api/data/k", &text, Duration::ZERO).await.err(), expected);
    }
}

#[tokio::test]
async fn a_visit_counts_for_4_requests() {
    let matchmaking = Some(Matchmaking::default());
    let server = Server::start(Config { matchmaking, ..config() }).await.unwrap();
    let (alice, login) = (player(server.url(), None), matchmaker::Login::Key);
    let pass: Result<String, Trouble> =
        alice.call("api/versus/login", &login, Duration::ZERO).await.unwrap();
    let visit = Visit { session: 1, seen: 0, after: 0, requests: vec![Request::Leave; 5] };
    let standing: Result<Standing, Trouble> =
        alice.call("api/versus/visit", &(pass.unwrap(), visit), Duration::ZERO).await.unwrap();
    assert_eq!(standing.unwrap().applied, 4);
}

#[tokio::test]
async fn a_listing_older_than_45_seconds_is_not_shown() {
    let row = |second, value| {
        let updated = format!("2027-01-01T00:00:{second}.000Z");
        json!({ "userId": 1, "updatedAt": updated, "value": { "vln": value } })
    };
    let rows = Json(json!([row(20, "AQ=="), row(14, "Ag==")]));
    let reply = ([("date", "Fri, 01 Jan 2027 00:01:00 GMT")], rows);
    let alice = player_of(Router::new().fallback(get(reply))).await;
    assert_eq!(alice.list(&Topic("t".into()), FRESH).await, Ok(vec![vec![1]]));
}

#[tokio::test]
async fn a_reply_from_a_store_holds_16_mib() {
    for (len, expected) in [(16 << 20, Ok(vec![])), ((16 << 20) + 1, Err(StoreError::Garbled))] {
        let (start, end) = (r#"[{"userId":1,"updatedAt":"","value":0,"more":""#, r#""}]"#);
        let body =
            bytes::Bytes::from([start, &"x".repeat(len - start.len() - end.len()), end].concat());
        let alice = player_of(Router::new().fallback(get(body))).await;
        assert_eq!(alice.list(&Topic("t".into()), FRESH).await, expected);
    }
}

#[test]
fn an_address_names_8_nostr_relays() {
    let count = |count| {
        let url = format!("vlan://nostr/{}", vec!["ws://127.0.0.1/"; count].join(","));
        signaling::nostr::relays_of(&url.parse().unwrap()).map(|relays| relays.len())
    };
    assert_eq!([count(8), count(9)], [Some(8), None]);
}
