//! The command line.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::num::{NonZeroU8, NonZeroU32};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use clap::{ArgAction, Parser, Subcommand, value_parser};
use matchmaker::Region;
use signaling::nostr::{MAX_RELAYS, store_url};
use tracing::level_filters::LevelFilter;
use url::Url;
use vln_protocol::Name;

use crate::addresses::{login_url, server_url, stun_url, trimmed, turn_url};
use crate::text::port_range;
use crate::trace::Filter;

/// A private LAN for Windows games, from one link
#[derive(Parser)]
#[command(name = "vlan", version)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// Write events to standard error as JSON: warn, info, debug or trace
    #[arg(long, global = true, env = "VLAN_LOG", value_name = "LEVEL")]
    pub(crate) log: Option<LevelFilter>,
}

impl Args {
    /// With none, as from a double click, it is `open`.
    pub(crate) fn command(self) -> Command {
        self.command.unwrap_or_else(|| Self::parse_from(["vlan", "open"]).command())
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Show the page, from which you can host, join and play (the default)
    Open(Open),
    /// Open a room and print its invite
    Host(Host),
    /// Join a friend's room, or the open network
    Join(Join),
    /// Find an opponent who has the same build of a game, and enter a private room with them
    Find(Find),
    /// Run a Windows program in the room
    Run(Run),
    /// Start a game from its profile, with the host's address filled in
    Launch {
        /// As `vlan games` names it [default: the one that you chose for this room]
        game: Option<Name>,
        /// Start the game's server instead
        #[arg(long)]
        server: bool,
    },
    /// List your games, and check your profiles
    Games {
        /// Remember where a game is
        #[arg(long, value_name = "GAME.exe")]
        add: Option<PathBuf>,
    },
    /// Show who is in the room and what their games are doing
    Status {
        #[arg(long)]
        json: bool,
    },
    /// Leave the room; if you are the host, end it
    Leave,
    /// List a server's public rooms
    Rooms {
        #[arg(long, value_name = "URL", value_parser = server_url)]
        signal: Url,
    },
    /// Let in a player who waits; on the open network, pick a player by name or address
    Accept {
        #[arg(value_name = "NAME|ID|ADDRESS")]
        who: String,
    },
    /// Turn away a player who waits
    Reject {
        #[arg(value_name = "NAME|ID")]
        name: Name,
    },
    /// Choose whether newcomers to your public room wait to be accepted
    Approval {
        #[arg(value_name = "on|off", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
        on: bool,
    },
    /// Remove a friend, who can join again
    Kick {
        #[arg(value_name = "NAME|ID")]
        name: Name,
    },
    /// Remove a friend for as long as the room lasts, and replace the invite
    Ban {
        #[arg(value_name = "NAME|ID")]
        name: Name,
    },
    /// Let a banned player join again, with the current invite
    Unban {
        #[arg(value_name = "NAME|ID")]
        name: Name,
    },
    /// Replace the invite, so that the old one stops working
    Rotate,
    /// Put a game that another launcher starts into the room
    Shim(Shim),
    /// Sign in to a Berrry app, to use it as a server
    Login {
        #[arg(value_name = "URL", value_parser = login_url)]
        server: Url,
    },
    /// Check Wine, the DLL, the server, UDP and the relay
    Doctor(Doctor),
    /// Run a server that introduces players and relays for them
    Serve(Serve),
    /// Choose whether vlan: links open this program
    Links {
        #[arg(value_name = "on|off", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
        on: bool,
    },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, clap::Args)]
pub(crate) struct Open {
    /// An invite to fill in. You still choose whether to join
    pub(crate) invite: Vec<String>,

    /// Print the page's address, and start no browser
    #[arg(long)]
    pub(crate) no_page: bool,

    #[command(flatten)]
    pub(crate) services: Services,

    #[command(flatten)]
    pub(crate) wine: Wine,
}

#[derive(Clone, clap::Args)]
pub(crate) struct Wine {
    /// The Wine to use, on systems other than Windows
    #[arg(id = "wine", long, env = "WINE", default_value = "wine")]
    pub(crate) path: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Player {
    /// Your name in the room [default: your user name]
    #[arg(long)]
    pub(crate) name: Option<Name>,

    /// Go through the server's relay, so that other players never learn your address
    #[arg(long)]
    pub(crate) relay_only: bool,

    /// Connect directly, even if you chose "Hide my address" on the page
    #[arg(long, conflicts_with = "relay_only")]
    pub(crate) show_address: bool,

    /// Ask your router to forward a port (UPnP), which can turn a relayed connection direct
    #[arg(long, conflicts_with = "relay_only")]
    pub(crate) map_port: bool,

    /// Accept that Berrry shows your e-mail address with a public room or on the open network
    #[arg(long)]
    pub(crate) show_email: bool,

    /// Start no browser, even from a terminal
    #[arg(long)]
    pub(crate) no_page: bool,

    #[command(flatten)]
    pub(crate) wine: Wine,
}

/// Where players find each other.
#[derive(clap::Args)]
pub(crate) struct Store {
    /// A `vlan serve` server or a Berrry app, for friends on other networks
    #[arg(long, value_name = "URL", value_parser = server_url)]
    pub(crate) signal: Option<Url>,

    /// Meet through public Nostr relays, with no server of your own
    #[arg(long, conflicts_with = "signal")]
    pub(crate) internet: bool,

    #[command(flatten)]
    pub(crate) services: Services,
}

#[derive(Clone, clap::Args)]
pub(crate) struct Services {
    /// The relays for --internet
    #[arg(long, env = "VLAN_NOSTR_RELAYS", value_name = "URL", value_delimiter = ',')]
    #[arg(default_value = "wss://relay.damus.io,wss://nos.lol,wss://relay.primal.net")]
    nostr_relay: Vec<Url>,

    /// The STUN servers for --internet and Berrry
    #[arg(long, env = "VLAN_STUN", value_name = "HOST:PORT", value_delimiter = ',', value_parser = stun_url)]
    #[arg(default_value = "stun.l.google.com:19302,stun.cloudflare.com:3478")]
    pub(crate) stun: Vec<String>,

    /// The token for hosting, if the server's operator requires one
    #[arg(long, env = "VLAN_HOST_TOKEN", hide_env_values = true, value_name = "TOKEN", value_parser = trimmed)]
    pub(crate) host_token: Option<String>,
}

impl Store {
    pub(crate) fn url(&self) -> anyhow::Result<Option<Url>> {
        let advice =
            || format!("Give 1 to {MAX_RELAYS} Nostr relays, such as wss://relay.example.");
        let nostr =
            self.internet.then(|| store_url(&self.services.nostr_relay).with_context(advice));
        Ok(nostr.transpose()?.or(self.signal.clone()))
    }
}

#[derive(clap::Args)]
pub(crate) struct Host {
    #[command(flatten)]
    pub(crate) player: Player,

    #[command(flatten)]
    pub(crate) store: Store,

    /// With no server, where friends on this network reach you
    #[arg(long, value_name = "IP:PORT", default_value = "0.0.0.0:0", conflicts_with_all = ["signal", "internet"])]
    pub(crate) listen: SocketAddr,

    /// List the room under this title, for anyone on the server to find
    #[arg(long, value_name = "TITLE", requires = "signal", conflicts_with = "internet")]
    pub(crate) public: Option<Name>,

    /// The name of a private room
    #[arg(long, conflicts_with = "public")]
    pub(crate) title: Option<Name>,

    /// The game to show. For one of `vlan games`, its server is started and only its ports are open
    #[arg(long)]
    pub(crate) game: Option<Name>,

    /// How many teams or players the game's server waits for
    #[arg(long, requires = "game")]
    pub(crate) teams: Option<NonZeroU8>,

    /// Let anyone into the public room without asking you. They learn your address, unless you use --relay-only
    #[arg(long, requires = "public")]
    pub(crate) no_approval: bool,

    /// How many players fit, you included
    #[arg(long, default_value_t = 16, value_parser = RangedU64ValueParser::<usize>::new().range(1..=254))]
    pub(crate) capacity: usize,

    /// The port that shows the game server to be ready [default: any]
    #[arg(long, value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    pub(crate) server_port: Option<u16>,

    /// The only ports that players can reach, such as 8035,2300-2400 [default: all]
    #[arg(long, value_delimiter = ',', value_parser = port_range)]
    pub(crate) ports: Vec<RangeInclusive<u16>>,
}

#[derive(clap::Args)]
pub(crate) struct Join {
    /// The link that the host sent, or - to read it from standard input
    #[arg(required_unless_present = "open", conflicts_with_all = ["open", "signal"])]
    pub(crate) invite: Vec<String>,

    /// Join the server's open network, where you pick whom to play with
    #[arg(long, requires = "signal", conflicts_with = "internet")]
    pub(crate) open: bool,

    /// Meet only those who name the same program
    #[arg(long, value_name = "GAME.exe", requires = "open")]
    pub(crate) channel: Option<String>,

    #[command(flatten)]
    pub(crate) store: Store,

    #[command(flatten)]
    pub(crate) player: Player,
}

#[derive(clap::Args)]
pub(crate) struct Find {
    /// As `vlan games` names it
    #[arg(long, value_name = "PROFILE")]
    pub(crate) game: Name,

    /// Where you are: us-west, us-east, eu-west or eu-central
    #[arg(long, default_value_t)]
    pub(crate) region: Region,

    /// Your OpenID Connect token, for a server that needs one
    #[arg(long, env = "VLAN_OIDC_TOKEN", hide_env_values = true, value_name = "TOKEN", value_parser = trimmed)]
    pub(crate) oidc_token: Option<String>,

    #[command(flatten)]
    pub(crate) store: Store,

    #[command(flatten)]
    pub(crate) player: Player,
}

#[derive(clap::Args)]
pub(crate) struct Run {
    /// Print the program's network calls; filter with api=, process=, handle=, peer= and stream=
    #[arg(long, value_name = "FILTERS", require_equals = true, num_args = 0..=1, default_missing_value = "")]
    pub(crate) trace: Option<Filter>,

    #[command(flatten)]
    pub(crate) wine: Wine,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub(crate) command: Vec<OsString>,
}

#[derive(clap::Args)]
pub(crate) struct Shim {
    /// The game's .exe, or the folder that holds it
    #[arg(value_name = "GAME.exe|FOLDER")]
    pub(crate) path: PathBuf,

    /// Take the shim away again
    #[arg(long)]
    pub(crate) remove: bool,

    /// For a folder with both 32-bit and 64-bit programs, the width of the game
    #[arg(long, value_parser = ["32", "64"])]
    pub(crate) bits: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Serve {
    /// Used for both TCP and UDP
    #[arg(long, value_name = "IP:PORT")]
    pub(crate) listen: SocketAddr,

    /// An address by which players reach this server, if not by this machine's own IP address
    #[arg(long, value_parser = server_url)]
    pub(crate) url: Vec<Url>,

    /// The IP address at which players reach the relay, if not this machine's own
    #[arg(long, value_name = "IP")]
    pub(crate) public_ip: Option<IpAddr>,

    /// A certificate chain in PEM. With it, everything over TCP uses TLS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(crate) tls_cert: Option<PathBuf>,

    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,

    /// Keep state in Valkey or Redis, such as redis://10.0.0.5, to share it between instances
    #[arg(long, env = "VLAN_STORE", hide_env_values = true, value_name = "URL")]
    pub(crate) store: Option<String>,

    /// Let only players with this token open rooms
    #[arg(long, env = "VLAN_HOST_TOKEN", hide_env_values = true, value_name = "TOKEN", value_parser = trimmed)]
    pub(crate) host_token: Option<String>,

    /// Bytes a second that the relay carries for one player [default: 4000000]
    #[arg(long, value_name = "BYTES")]
    pub(crate) relay_rate: Option<NonZeroU32>,

    /// Send players to a coturn instead, such as stun:HOST:3478,turn:HOST:3478
    #[arg(long, value_name = "URL", value_delimiter = ',', requires = "turn_secret", value_parser = turn_url)]
    pub(crate) turn: Vec<String>,

    /// That coturn's static-auth-secret
    #[arg(long, env = "VLAN_TURN_SECRET", hide_env_values = true, value_name = "SECRET", value_parser = trimmed)]
    pub(crate) turn_secret: Option<String>,

    /// Publish everything in this folder, such as the web package, so that an invite opens in a browser
    #[arg(long, value_name = "FOLDER")]
    pub(crate) page: Option<PathBuf>,

    /// Where this instance's relay is, for matchmaking: us-west, us-east, eu-west or eu-central
    #[arg(long)]
    pub(crate) region: Option<Region>,

    /// Take matchmaking handles from this OpenID provider's tokens. Players without one are guests
    #[arg(long, value_name = "URL", requires = "oidc_audience", value_parser = trimmed)]
    pub(crate) oidc_issuer: Option<String>,

    /// The audience that those tokens must name
    #[arg(long, value_name = "AUDIENCE", requires = "oidc_issuer", value_parser = trimmed)]
    pub(crate) oidc_audience: Option<String>,

    /// The claim that holds the handle. The provider must keep it unique
    #[arg(long, value_name = "CLAIM", default_value = "preferred_username", value_parser = trimmed)]
    pub(crate) oidc_handle: String,
}

#[derive(clap::Args)]
pub(crate) struct Doctor {
    #[command(flatten)]
    pub(crate) store: Store,

    #[command(flatten)]
    pub(crate) wine: Wine,
}
