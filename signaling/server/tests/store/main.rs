//! The shared suites against each store.
//!
//! Ours runs here on loopback. `scripts/test` starts the others and runs `a_store_from_outside`.

mod errors;
mod limits;
mod single_room;
mod suite;
mod turn;

use std::assert_matches;
use std::time::Duration;

use axum::Router;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use signaling::Identity;
use signaling::api::{Challenge, Login, Session};
use signaling::http::{Accounts, HttpStore, client_for};
use signaling::nostr::NostrStore;
use signaling::store::{Cursor, Mailbox, StoreError, Topic};
use signaling_server::{Config, Reach, Server};
use tokio::net::TcpListener;
use url::Url;

fn config() -> Config {
    Config::new("127.0.0.1:0".parse().unwrap(), Reach::OwnAllocations)
}

fn player(url: &Url, token: Option<&str>) -> HttpStore {
    let mut accounts = Accounts::default();
    token.into_iter().for_each(|token| accounts.insert(url, token.parse().unwrap()));
    HttpStore::new(url.clone(), Identity::generate(&mut rand::rng()), &accounts).unwrap()
}

/// A player of a stand-in for a store.
async fn player_of(routes: Router) -> HttpStore {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(axum::serve(listener, routes).into_future());
    player(&url, None)
}

async fn both_suites(alice: &HttpStore, bob: &HttpStore) {
    suite::mailbox(alice, bob).await;
    suite::directory(alice, bob).await;
    assert_eq!(bob.post(&Topic("t".into()), &[0; 20_000]).await, Err(StoreError::TooLarge));
}

#[tokio::test]
async fn our_own_store() {
    let server = Server::start(config()).await.unwrap();
    both_suites(&player(server.url(), None), &player(server.url(), None)).await;
}

/// `VLAN_TEST_STORE` is two players, separated by a space. Each is a URL, with any token after `#`.
#[tokio::test]
#[ignore = "scripts/test runs it against Redis, a Nostr relay and a stand-in for Berrry"]
async fn a_store_from_outside() {
    let players = std::env::var("VLAN_TEST_STORE").unwrap();
    let (alice, bob) = players.split_once(' ').unwrap();
    if alice.starts_with("ws") {
        let connect = |relays: &str| {
            NostrStore::connect(relays.split(',').map(|url| url.parse().unwrap()).collect())
        };
        return suite::mailbox(&connect(alice).await.unwrap(), &connect(bob).await.unwrap()).await;
    }
    let [alice, bob] = [alice, bob].map(|text| {
        let (url, token) =
            text.split_once('#').map_or((text, None), |(url, token)| (url, Some(token)));
        player(&url.parse().unwrap(), token)
    });
    both_suites(&alice, &bob).await;
}

#[tokio::test]
#[ignore = "scripts/test runs it against Redis"]
async fn full_keys_from_outside() {
    limits::full_keys(&std::env::var("VLAN_TEST_STORE").unwrap().parse().unwrap()).await;
}

#[tokio::test]
async fn with_a_host_token_others_use_only_rooms_that_are_open() {
    let server =
        Server::start(Config { host_token: Some("sesame".into()), ..config() }).await.unwrap();
    let [host, guest] = ["sesame", "wrong"]
        .map(|token| player(server.url(), None).with_host_token(Some(token.into())));
    let door = Topic("door".into());
    assert_eq!(guest.post(&door, b"x").await, Err(StoreError::NeedsHostToken));
    assert_eq!(guest.relays(&door).await.err(), Some(StoreError::NeedsHostToken));
    host.relays(&door).await.unwrap();
    guest.post(&door, b"x").await.unwrap();
    assert_eq!(guest.relays(&door).await.unwrap().len(), 1);
}

#[tokio::test]
async fn shutting_down_answers_those_who_wait() {
    let server = Server::start(config()).await.unwrap();
    let (alice, topic) = (player(server.url(), None), Topic("t".into()));
    alice.now().await.unwrap();
    let stop = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        server.shut_down().await;
    };
    assert_eq!(tokio::join!(alice.watch(&topic, Cursor::default()), stop).0.unwrap().0, []);
    assert_matches!(alice.post(&topic, b"x").await, Err(StoreError::Unreachable(_)));
}

#[tokio::test]
async fn the_routes_have_their_documented_shapes() {
    let server = Server::start(config()).await.unwrap();
    let (url, client) = (server.url(), client_for(server.url()).unwrap());
    let call = async |method, path: &str, token: &str, body: Value| {
        let response = client
            .request(method, format!("{url}api/{path}"))
            .bearer_auth(token)
            .json(&body)
            .send()
            .await
            .unwrap();
        let status = response.status();
        if status.is_success() { Ok(response.json::<Value>().await.unwrap()) } else { Err(status) }
    };
    let get = async |path: &str, token: &str| call(Method::GET, path, token, Value::Null).await;
    for path in ["auth/user", "data/k", "relays?room=k", "public-data/users/k?wait=1"] {
        assert_eq!(get(path, "wrong").await, Err(StatusCode::UNAUTHORIZED));
    }
    let Challenge { challenge } =
        serde_json::from_value(get("auth/challenge", "").await.unwrap()).unwrap();
    let login = json!(Login::new(&Identity::generate(&mut rand::rng()), url, challenge));
    let Session { token } =
        serde_json::from_value(call(Method::POST, "auth/key", "", login).await.unwrap()).unwrap();
    let id = get("auth/user", &token).await.unwrap()["id"].as_u64().unwrap();

    assert_eq!(call(Method::PUT, "data/k", &token, json!(1)).await, Err(StatusCode::NOT_FOUND));
    assert_eq!(call(Method::POST, "data/k", &token, json!(2)).await, Ok(json!(2)));
    assert_eq!(get("public-data/users/k", "").await, Ok(json!([])));
    call(Method::POST, "data/k?visibility=public", &token, json!(3)).await.unwrap();
    call(Method::PUT, "data/k", &token, json!({ "a": 4 })).await.unwrap();
    assert_eq!(get(&format!("public-data/{id}/k"), "").await, Ok(json!({ "a": 4 })));
    assert_eq!(get("public-data/users/k", "").await.unwrap()[0]["userId"], id);
    assert_eq!(
        call(Method::DELETE, "data/k", &token, Value::Null).await,
        Ok(json!({ "success": true }))
    );
    assert_eq!(get("data/k", &token).await, Err(StatusCode::NOT_FOUND));
    assert_eq!(
        call(Method::POST, "data/%2Frelays", &token, json!(1)).await,
        Err(StatusCode::BAD_REQUEST)
    );

    let mut writes = Vec::new();
    while writes.last().is_none_or(Result::is_ok) && writes.len() < 20_000 {
        writes.push(call(Method::POST, "data/k", &token, json!(1)).await);
    }
    assert!(writes.len() > 690 && writes.pop() == Some(Err(StatusCode::TOO_MANY_REQUESTS)));
}
