//! Signing in to a Berrry app.

use std::io::{BufRead, Read};
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use data_encoding::HEXLOWER;
use signaling::Identity;
use signaling::http::HttpStore;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::home::Home;
use crate::say;

const MAX_PASTE: u64 = 16 * 1024;

/// `vlan login`.
pub(crate) async fn login(home: &Home, server: Url) -> Result<()> {
    let (page, returned) = begin(home, &server).await?;
    say!(
        "Open this page and sign in:\n\n{page}\n\nIf it does not come back here, paste the token or the address that it ends at."
    );
    let (tell, pasted) = oneshot::channel();
    std::thread::spawn(move || {
        let mut lines = std::io::stdin().lock().take(MAX_PASTE).lines().map_while(Result::ok);
        lines.find(|line| !line.trim().is_empty()).map(|line| tell.send(line))
    });
    let token = tokio::select! {
        token = returned => token?,
        Ok(token) = pasted => token,
    };
    say!("{}", finish(home, server, &token).await?);
    Ok(())
}

/// Gives the page at which to sign in, and what the browser then brings back.
pub(crate) async fn begin(
    home: &Home,
    server: &Url,
) -> Result<(Url, impl Future<Output = Result<String>> + use<>)> {
    // A file that cannot be read is refused now, and so never replaced.
    home.accounts()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    // Unguessable, so that no other page can sign the player in to an account of its choosing.
    let path = format!("/{}", HEXLOWER.encode(&rand::random::<[u8; 16]>()));
    let page = format!("{}/api/auth/login", server.as_str().trim_end_matches('/'));
    let page = Url::parse_with_params(
        &page,
        [("return", format!("http://{}{path}", listener.local_addr()?))],
    )?;

    let (tell, mut told) = mpsc::channel(1);
    let returned = async move |RawQuery(query): RawQuery| {
        let _ = tell.try_send(query.unwrap_or_default());
        "You can close this page and go back to vlan."
    };
    let serving = axum::serve(listener, Router::new().route(&path, get(returned))).into_future();
    let serving = AbortOnDropHandle::new(tokio::spawn(serving));
    Ok((page, async move {
        let _serving = serving;
        told.recv().await.context("No token came.")
    }))
}

/// Stores the token if the server takes it, and says so.
pub(crate) async fn finish(home: &Home, server: Url, token: &str) -> Result<String> {
    let mut accounts = home.accounts()?;
    accounts.insert(&server, token.parse()?);
    let store = HttpStore::new(server, Identity::generate(&mut rand::rng()), &accounts)?;
    store.check_login().await.context("The server did not take that token")?;
    home.store_accounts(&accounts)?;
    Ok("You are signed in. This server shows your e-mail address to anyone who has the invite of a room that you enter.".into())
}
