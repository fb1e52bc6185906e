//! What a page passes to `host` and `join`.

use js_sys::{Function, JSON, Reflect};
use launcher::{HostOptions, Listing, Player, Signal};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use signaling::Identity;
use signaling::http::AccountToken;
use url::Url;
use vln_protocol::Name;
use wasm_bindgen::prelude::*;

use crate::Result;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(thread_local_v2, js_name = origin)]
    static ORIGIN: String;
}

/// A misspelt `relayOnly` must not pass for one that was left out.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Options {
    name: String,
    identity: Option<String>,
    #[serde(default)]
    relay_only: bool,
    #[serde(default)]
    stun: Vec<String>,
    berrry_login: Option<Login>,
    server: Option<Url>,
    host_token: Option<String>,
    capacity: Option<u8>,
    public_title: Option<String>,
    #[serde(default)]
    show_email: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Login {
    Viewer(bool),
    Token(String),
}

/// JSON leaves out the callbacks.
pub(crate) fn read<T: DeserializeOwned>(options: &JsValue) -> Result<T> {
    let text = JSON::stringify(options).ok().and_then(|text| text.as_string()).unwrap_or_default();
    serde_json::from_str(&text)
        .map_err(|error| JsError::new(&format!("The options are wrong: {error}.")))
}

pub(crate) fn callback(options: &JsValue, name: &str) -> Function {
    let given = Reflect::get(options, &name.into()).ok().and_then(|value| value.dyn_into().ok());
    given.unwrap_or_else(|| Closure::<dyn Fn()>::new(|| ()).into_js_value().into())
}

impl Options {
    pub(crate) fn player(&self) -> Result<Player> {
        let identity = match &self.identity {
            Some(stored) => Identity::from_stored(stored).map_err(|error| {
                JsError::new(&format!("Cannot use the identity, because {error}."))
            })?,
            None => Identity::generate(&mut rand::rng()),
        };
        let mut player = Player {
            relay_only: self.relay_only,
            stun: self.stun.clone(),
            show_email: self.show_email,
            host_token: self.host_token.clone(),
            ..Player::new(identity, self.name.parse()?)
        };
        let token = match &self.berrry_login {
            Some(Login::Viewer(true)) => AccountToken::VIEWER,
            Some(Login::Token(token)) => token.parse()?,
            _ => return Ok(player),
        };
        player.accounts.insert(&ORIGIN.with(|origin| origin.parse())?, token);
        Ok(player)
    }

    pub(crate) fn for_hosting(self) -> Result<HostOptions> {
        let mut options = HostOptions::new(self.player()?);
        options.signal = Signal::Server(
            self.server.ok_or_else(|| JsError::new("A page needs a `server` to host on."))?,
        );
        options.rules.capacity = self.capacity.map_or(options.rules.capacity, usize::from);
        let title = self.public_title.as_deref().map(str::parse::<Name>).transpose()?;
        options.rules.approval = title.is_some();
        options.listing = title.map(|title| Listing { title, game: None });
        Ok(options)
    }
}
