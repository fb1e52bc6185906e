//! The page's files, and `vlan open`, which shows it.

use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::get;
use tokio::time::sleep;

use crate::app::App;
use crate::args::Open;
use crate::control::{Action, Address, Client};
use crate::home::Home;
use crate::say;
use crate::signals::listen_for_shutdown;

/// Nothing from outside, no frame round it, and no way for text to become markup.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'";

/// After a double click there may be no window by which to end the program.
const ABANDONED: Duration = Duration::from_secs(600);

macro_rules! files {
    ($($kind:literal: $($name:literal)+;)+) => {
        [$($((concat!("/", $name), $kind, include_str!(concat!("../../../page/", $name))),)+)+]
    };
}

pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = files! {
        "text/html; charset=utf-8": "index.html";
        "text/css": "style.css";
        "image/svg+xml": "icon.svg";
        "text/javascript": "api.js" "details.js" "dom.js" "games.js" "home.js" "main.js" "pointer.js" "room.js";
    };
    files.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-store"),
        ];
        router.route(path.trim_end_matches("index.html"), get(async move || (headers, text)))
    })
}

pub(crate) async fn open(home: &Home, args: Open) -> Result<()> {
    let (invite, may_open) =
        (Some(args.invite.join(" ")).filter(|text| !text.is_empty()), !args.no_page);
    let offer = async |address: Address| {
        say!("Your page, for you alone, is at <{}>", address.page(false));
        if may_open {
            let url = address.page(invite.is_some());
            if let Some(invite) = invite.clone() {
                let client = Client::connect_to(address, home);
                client.send_request::<()>(Action::OfferInvite { invite }).await?;
            }
            show(&url);
        }
        anyhow::Ok(())
    };
    if let Ok(running) = Address::of(home) {
        return offer(running).await;
    }
    let (app, interrupted) = (App::start(home.clone(), Some(args)).await?, listen_for_shutdown()?);
    let Some(_only_page) = home.claim_page(&serde_json::to_string(&app.address)?)? else {
        return offer(serde_json::from_str(&home.page()?)?).await;
    };
    offer(app.address.clone()).await?;
    say!("Keep this running while you play.");
    let abandoned = async {
        while let Some(left) = ABANDONED.checked_sub(app.unused_for()) {
            sleep(left).await;
        }
    };
    tokio::select! {
        () = interrupted => {}
        () = app.quit.notified() => {}
        () = abandoned => {}
    }
    let seat = app.seat();
    app.leave();
    if let Ok(seat) = seat {
        seat.member.ended().await;
    }
    Ok(())
}

pub(crate) fn show(address: &str) {
    if open::that_detached(address).is_err() {
        say!("No browser could be started. Open that address yourself.");
    }
}
