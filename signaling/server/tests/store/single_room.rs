//! The server inside a host.

use std::sync::Arc;

use rtc::stun::message::{CLASS_INDICATION, METHOD_SEND, Setter, TransactionId};
use rtc::stun::message::{
    CLASS_REQUEST, METHOD_ALLOCATE, METHOD_BINDING, METHOD_CREATE_PERMISSION,
};
use rtc::turn::proto::data::Data;
use rtc::turn::proto::peeraddr::PeerAddress;
use signaling::api::door_topic;
use signaling::posters::{FRESH, public_rooms};
use signaling::store::Directory;
use signaling_server::RoomAccess;
use vln_protocol::{PlayerId, RoomId};

use super::turn::Turn;
use super::*;

const ROOM: RoomId = RoomId([1; 16]);
const REFUSED: Option<StoreError> = Some(StoreError::SingleRoom);

struct Fixture {
    server: Server,
    access: Arc<RoomAccess>,
    host: HttpStore,
    client: HttpStore,
    client_id: PlayerId,
}

async fn start_server(is_listed: bool) -> Fixture {
    let identities = [(); 2].map(|()| Identity::generate(&mut rand::rng()));
    let [host_id, client_id] = identities.each_ref().map(Identity::player);
    let access = Arc::new(RoomAccess::new(ROOM, host_id, is_listed));
    let server =
        Server::start(Config { single_room: Some(access.clone()), ..config() }).await.unwrap();
    let [host, client] = identities.map(|identity| {
        HttpStore::new(server.url().clone(), identity, &Accounts::default()).unwrap()
    });
    Fixture { server, access, host, client, client_id }
}

#[tokio::test]
async fn an_invite_allows_a_join_request_and_its_reply_and_nothing_else() {
    let Fixture { server, host, client, .. } = start_server(false).await;
    let (requests, reply) = (door_topic(ROOM), Topic("vln-link-a".into()));
    client.post(&requests, b"join").await.unwrap();
    assert_eq!(host.watch(&requests, Cursor::default()).await.unwrap().0[0].bytes, b"join");
    host.post(&reply, b"offer").await.unwrap();
    assert_eq!(client.watch(&reply, Cursor::default()).await.unwrap().0[0].bytes, b"offer");

    let other_room = door_topic(RoomId([2; 16]));
    for topic in [&other_room, &public_rooms(), &Topic("k".into()), &reply] {
        assert_eq!(client.post(topic, b"x").await.err(), REFUSED, "{topic:?}");
        assert_eq!(client.list(topic, FRESH).await.err(), REFUSED, "{topic:?}");
    }
    for topic in [&other_room, &requests] {
        assert_eq!(client.watch(topic, Cursor::default()).await.err(), REFUSED);
        assert_eq!(client.relays(topic).await.err(), REFUSED);
    }
    for path in ["metrics", "health", "api/public-data/1/k", "api/versus/login"] {
        let response = client_for(server.url()).unwrap().get(server.url().join(path).unwrap());
        assert_eq!(response.send().await.unwrap().status(), StatusCode::NOT_FOUND, "{path}");
    }
}

#[tokio::test]
async fn only_the_host_lists_its_own_room() {
    let Fixture { server: _server, host, client, .. } = start_server(true).await;
    host.advertise(&public_rooms(), b"room").await.unwrap();
    assert_eq!(client.advertise(&public_rooms(), b"other").await.err(), REFUSED);
    assert_eq!(client.list(&public_rooms(), FRESH).await.unwrap(), [b"room"]);
}

#[tokio::test]
async fn stun_is_answered_only_for_the_address_of_a_member() {
    let Fixture { server, host, .. } = start_server(false).await;
    let turn = Turn::new(&server).await;
    let get_first_answered_method = async || {
        for method in [METHOD_BINDING, METHOD_ALLOCATE] {
            let request = Turn::message(method, CLASS_REQUEST, &TransactionId::new());
            turn.0.send(&request.raw).await.unwrap();
        }
        turn.receive().await.typ.method
    };
    assert_eq!(get_first_answered_method().await, METHOD_ALLOCATE);
    host.relays(&door_topic(ROOM)).await.unwrap();
    assert_eq!(get_first_answered_method().await, METHOD_BINDING);
}

#[tokio::test]
async fn the_relay_serves_a_player_only_while_they_are_admitted() {
    let Fixture { server, access, host, client, client_id } = start_server(false).await;
    let (first_permit, second_permit) = (access.admit(client_id), access.admit(client_id));
    drop(first_permit);
    let host_relay = host.relays(&door_topic(ROOM)).await.unwrap().remove(0);
    let client_relay = client.relays(&door_topic(ROOM)).await.unwrap().remove(0);
    let receiver = Turn::new(&server).await;
    let address = receiver.allocate(&host_relay).await.unwrap();
    let peer = PeerAddress { ip: address.ip(), port: address.port() };
    let create_sender = async |relay| {
        let sender = Turn::new(&server).await;
        let address = sender.allocate(relay).await.unwrap();
        let source = PeerAddress { ip: address.ip(), port: address.port() };
        sender.ask(relay, METHOD_CREATE_PERMISSION, &peer).await.unwrap();
        receiver.ask(&host_relay, METHOD_CREATE_PERMISSION, &source).await.unwrap();
        sender
    };
    let (sender, host_sender) =
        (create_sender(&client_relay).await, create_sender(&host_relay).await);
    let send_to_receiver = async |turn: &Turn, byte| {
        let mut indication = Turn::message(METHOD_SEND, CLASS_INDICATION, &peer);
        Data(vec![byte]).add_to(&mut indication).unwrap();
        turn.0.send(&indication.raw).await.unwrap();
    };
    let receive_byte =
        async || receiver.receive().await.get(rtc::stun::attributes::ATTR_DATA).unwrap();
    send_to_receiver(&sender, 1).await;
    assert_eq!(receive_byte().await, [1]);

    drop(second_permit);
    send_to_receiver(&sender, 2).await;
    send_to_receiver(&host_sender, 3).await;
    assert_eq!(receive_byte().await, [3]);
    assert_eq!(Turn::new(&server).await.allocate(&client_relay).await, Err(401));
    assert_eq!(client.relays(&door_topic(ROOM)).await.err(), REFUSED);
}
