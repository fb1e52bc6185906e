//! Each wrong address has an error that names its own cause.

use axum::routing::get;

use super::*;

#[tokio::test]
async fn an_extra_path_is_named_with_or_without_an_account() {
    let server = Server::start(config()).await.unwrap();
    for token in [None, Some("token-0001")] {
        let error = player(&server.url().join("lan/").unwrap(), token).now().await.unwrap_err();
        assert_eq!(error, StoreError::NotFound("/lan/".into()));
        assert!(error.to_string().ends_with("(HTTP 404); check the path /lan/, or leave it out"));
    }
}

#[tokio::test]
async fn only_a_record_store_without_our_login_needs_an_account() {
    let respond_with = |status| Router::new().fallback(move || async move { (status, "<html>") });
    let record_store = respond_with(StatusCode::NOT_FOUND)
        .route("/api/public-data/users/{key}", get(async || "[]"));
    for (routes, expected) in [
        (record_store, StoreError::NeedsAccount),
        (respond_with(StatusCode::NOT_FOUND), StoreError::NotFound("/".into())),
        (respond_with(StatusCode::OK), StoreError::Garbled),
        (respond_with(StatusCode::MOVED_PERMANENTLY), StoreError::Status(301)),
        (respond_with(StatusCode::UNAUTHORIZED), StoreError::Status(401)),
        (respond_with(StatusCode::FORBIDDEN), StoreError::Status(403)),
        (respond_with(StatusCode::BAD_GATEWAY), StoreError::Status(502)),
    ] {
        assert_eq!(player_of(routes).await.now().await, Err(expected));
    }
}
