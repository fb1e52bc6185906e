//! What a player chooses before entering a room.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use lan_room::Rules;
use peer_link::connection::Connector;
use signaling::http::Accounts;
use signaling::store::Mailbox;
use signaling::{Identity, Invite};
use url::Url;
use vln_protocol::Name;

#[derive(Clone)]
pub struct Player {
    pub identity: Identity,
    pub name: Name,
    /// Use only a relay, so that other players never learn this machine's address.
    pub relay_only: bool,
    /// Ask the home router, by UPnP, to forward each connection's port.
    pub map_port: bool,
    /// STUN servers as `stun:HOST:PORT`, used only with a store that has none: Nostr or Berrry.
    pub stun: Vec<String>,
    pub accounts: Accounts,
    /// Consent to being listed in public on a store that shows an account's e-mail address.
    pub show_email: bool,
    /// For a server whose operator requires one for hosting.
    pub host_token: Option<String>,
    /// Used in place of whatever store the room or the invite names. It has no directory.
    pub mailbox: Option<Arc<dyn Mailbox>>,
    /// Used in place of WebRTC. Every member needs one of the same kind.
    pub connector: Option<Arc<dyn Connector>>,
}

pub struct HostOptions {
    pub player: Player,
    pub signal: Signal,
    pub rules: Rules,
    /// Lists the room in its server's directory, where anyone can find it.
    pub listing: Option<Listing>,
}

/// Where friends find the room.
#[derive(Clone, Debug)]
pub enum Signal {
    /// A server inside this member, at this address, for this room alone. No third party is contacted.
    Embedded(SocketAddr),
    /// `vlan serve`, Berrry, or the address that [`signaling::nostr::store_url`] makes.
    Server(Url),
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub title: Name,
    pub game: Option<Name>,
}

pub struct JoinOptions {
    pub player: Player,
    pub invite: Invite,
    /// Called if the host has to accept the player first.
    pub on_pending: Box<dyn FnOnce() + Send>,
}

pub struct OpenOptions {
    pub player: Player,
    pub store: Url,
    /// A program's file name, to meet only those who chose the same one.
    pub channel: Option<String>,
}

impl Player {
    pub fn new(identity: Identity, name: Name) -> Self {
        Self {
            identity,
            name,
            relay_only: false,
            map_port: false,
            stun: Vec::new(),
            accounts: Accounts::default(),
            show_email: false,
            host_token: None,
            mailbox: None,
            connector: None,
        }
    }
}

impl HostOptions {
    /// A private room for this network.
    pub fn new(player: Player) -> Self {
        let signal = Signal::Embedded((Ipv4Addr::UNSPECIFIED, 0).into());
        Self { player, signal, rules: Rules::default(), listing: None }
    }
}

impl JoinOptions {
    pub fn new(player: Player, invite: Invite) -> Self {
        Self { player, invite, on_pending: Box::new(|| ()) }
    }
}
