//! Who the matchmaker takes a player for.

use std::time::Duration;

use axum::routing::get;
use axum::{Json, Router};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, encode, get_current_timestamp};
use matchmaker::{Lobby, Login, Standing, Trouble};
use p256::elliptic_curve::Generate;
use p256::pkcs8::EncodePrivateKey;
use serde_json::{Value, json};
use signaling::Identity;
use signaling::http::HttpStore;
use signaling::store::StoreError;
use signaling_server::{Config, Matchmaking, Oidc, Reach, Server};

fn config(oidc: Option<Oidc>) -> Config {
    let matchmaking = Some(Matchmaking { region: None, oidc });
    Config { matchmaking, ..Config::new("127.0.0.1:0".parse().unwrap(), Reach::OwnAllocations) }
}

fn player(server: &Server) -> HttpStore {
    HttpStore::new(server.url().clone(), Identity::generate(&mut rand::rng()), &Default::default())
        .unwrap()
}

async fn pass(player: &HttpStore, login: Login) -> Result<Result<String, Trouble>, StoreError> {
    player.call("api/versus/login", &login, Duration::ZERO).await
}

async fn visit(player: &HttpStore, pass: &str) -> Result<Standing, Trouble> {
    player
        .call("api/versus/visit", &(pass, Lobby::new(rand::random()).visit()), Duration::ZERO)
        .await
        .unwrap()
}

async fn handle(server: &Server, login: Login) -> Result<Option<String>, Trouble> {
    let player = player(server);
    Ok(visit(&player, &pass(&player, login).await.unwrap()?)
        .await?
        .handle
        .map(|handle| handle.to_string()))
}

fn new_key() -> EncodingKey {
    EncodingKey::from_ec_der(
        p256::SecretKey::generate_from_rng(&mut rand::rng()).to_pkcs8_der().unwrap().as_bytes(),
    )
}

/// Publishes `key`, and a secret that no provider should.
async fn provider(key: &EncodingKey) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let issuer = format!("http://{}/", listener.local_addr().unwrap());
    let found = json!({ "issuer": issuer, "jwks_uri": format!("{issuer}keys") });
    let keys = json!({ "keys": [{ "kty": "new" }, { "kty": "oct", "k": "c2VjcmV0" }, Jwk::from_encoding_key(key, Algorithm::ES256).unwrap()] });
    let routes = Router::new()
        .route("/.well-known/openid-configuration", get(Json(found)))
        .route("/keys", get(Json(keys)));
    tokio::spawn(axum::serve(listener, routes).into_future());
    issuer
}

#[tokio::test]
async fn a_key_gives_a_handle_and_its_pass_serves_no_other() {
    let server = Server::start(config(None)).await.unwrap();
    assert_eq!(handle(&server, Login::Key).await.unwrap().unwrap().len(), 17);
    assert_eq!(handle(&server, Login::Guest).await, Ok(None));
    assert_eq!(handle(&server, Login::Token("x".into())).await, Err(Trouble::Login));
    let stolen = pass(&player(&server), Login::Key).await.unwrap().unwrap();
    assert_eq!(visit(&player(&server), &stolen).await, Err(Trouble::Login));

    let closed =
        Server::start(Config { host_token: Some("t".into()), ..config(None) }).await.unwrap();
    assert_eq!(pass(&player(&closed), Login::Key).await, Err(StoreError::NeedsHostToken));
}

#[tokio::test]
async fn a_token_counts_only_with_its_issuer_audience_time_and_signature() {
    let key = new_key();
    let (issuer, now) = (provider(&key).await, get_current_timestamp());
    let oidc =
        Oidc { issuer: issuer.clone(), audience: "duel".into(), handle_claim: "nickname".into() };
    let server = Server::start(config(Some(oidc))).await.unwrap();
    let token = |algorithm, key: &EncodingKey, (claim, value): (&str, Value)| {
        let mut claims = json!({ "iss": issuer, "aud": ["duel"], "exp": now + 300, "sub": "7", "nickname": "Alice" });
        claims[claim] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        Login::Token(encode(&Header::new(algorithm), &claims, key).unwrap())
    };
    let unchanged = || ("other", Value::Null);
    assert_eq!(
        handle(&server, token(Algorithm::ES256, &key, unchanged())).await,
        Ok(Some("@alice".into()))
    );
    assert_eq!(
        handle(&server, token(Algorithm::ES256, &key, ("nickname", json!("@alice")))).await,
        Ok(None)
    );
    assert_eq!(handle(&server, Login::Key).await, Ok(None));

    let wrong = [
        ("iss", json!("https://other.test/")),
        ("aud", json!("other")),
        ("exp", json!(now - 90)),
        ("nbf", json!(now + 90)),
    ];
    let missing = ["iss", "aud", "exp", "sub"].map(|claim| (claim, Value::Null));
    let forged = [
        token(Algorithm::ES256, &new_key(), unchanged()),
        token(Algorithm::HS256, &EncodingKey::from_secret(b"secret").unwrap(), unchanged()),
    ];
    for bad in wrong
        .into_iter()
        .chain(missing)
        .map(|change| token(Algorithm::ES256, &key, change))
        .chain(forged)
    {
        assert_eq!(handle(&server, bad).await, Err(Trouble::Login));
    }
}
