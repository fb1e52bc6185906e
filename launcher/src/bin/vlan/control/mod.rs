//! The API by which the page and other `vlan` commands reach the running program: JSON over loopback.

mod action;
mod client;
mod entry;
mod guard;
mod view;

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::post;
use axum::{Json, Router};
use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::TcpListener;
use url::Url;

pub(crate) use self::action::Action;
pub(crate) use self::client::Client;
pub(crate) use self::view::View;
use crate::app::App;
use crate::home::{Home, NO_ROOM};
use crate::page;

const MAX_REQUEST: usize = 64 * 1024;

/// The contents of the member's file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Address {
    url: Url,
    token: String,
}

impl Address {
    pub(crate) fn of(home: &Home) -> Result<Self> {
        serde_json::from_str(&home.control()?).context(NO_ROOM)
    }

    /// The token is in the fragment, which a browser sends nowhere. With `has_invite`, the page
    /// asks for the offered invite, which must not be on the browser's command line.
    pub(crate) fn page(&self, has_invite: bool) -> String {
        let (origin, flag) = (self.url.origin(), if has_invite { "&invite" } else { "" });
        format!("{}/#token={}{flag}", origin.ascii_serialization(), self.token)
    }
}

pub(crate) async fn listen() -> Result<(TcpListener, Address)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}/api", listener.local_addr()?).parse()?;
    Ok((listener, Address { url, token: HEXLOWER.encode(&rand::random::<[u8; 32]>()) }))
}

pub(crate) fn serve(listener: TcpListener, app: Arc<App>) {
    let router = Router::new()
        .route("/api", post(act))
        .route_layer(from_fn_with_state(app.address.clone(), guard::token))
        .merge(page::routes())
        .layer(from_fn_with_state(app.address.clone(), guard::origin))
        .layer(DefaultBodyLimit::max(MAX_REQUEST))
        .with_state(app);
    tokio::spawn(axum::serve(guard::OwnUser(listener), router).into_future());
}

async fn act(
    State(app): State<Arc<App>>,
    Json(action): Json<Action>,
) -> Result<Json<Value>, (StatusCode, String)> {
    action
        .perform(&app)
        .await
        .map(Json)
        .map_err(|error| (StatusCode::CONFLICT, format!("{error:#}")))
}
