//! What the player is told. None of it uses the words of the protocols underneath.

use std::time::Duration;

use lan_room::{Notice, Status};
use vln_protocol::{Activity, Ending, Goodbye, LinkError, Route};

pub const PENDING: &str = "Waiting for host approval…";

pub fn notice(notice: &Notice) -> String {
    match notice {
        Notice::Connected { route, rtt } => {
            format!("Connected to the host. {}.", connection(*route, *rtt))
        }
        Notice::Reconnecting => "Reconnecting to host…".into(),
        Notice::Lost => "Connection lost; match ended. Trying to join again…".into(),
        Notice::Asked { name } => {
            format!("{name} asks to join. Answer with `vlan accept` or `vlan reject` and the name.")
        }
        Notice::NotMet { name, declined: true } => format!("{name} declined."),
        Notice::NotMet { name, .. } => format!("{name} did not answer, or cannot take you."),
        Notice::SignalingFailed { name, cause } => format!("Cannot connect to {name}: {cause}."),
        Notice::Moved(address) => {
            format!("Someone else had your address. You are now at {address}.")
        }
        Notice::Joined { name, address, route, rtt } => {
            format!("{name} joined at {address}. {}.", connection(*route, *rtt))
        }
        Notice::Left { name, ending } => match ending {
            Some(Ending::Lost) => format!("Lost the connection to {name}."),
            Some(Ending::NoPath) => {
                format!("{name} tried to join, but no connection could be made.")
            }
            Some(Ending::Goodbye(Goodbye::Removed)) => format!("{name} was removed."),
            Some(Ending::Goodbye(Goodbye::Replaced)) => format!("{name} is joining again."),
            _ => format!("{name} left."),
        },
        Notice::Dropped { name, violation } => format!("Disconnected {name}, because {violation}."),
        Notice::ServerReady(address) => format!("Game server is ready at {address}."),
        Notice::ServerNotReady => "Game server is not ready.".into(),
        Notice::HostDidNotAnswer => "Host did not answer.".into(),
        Notice::Ended(how) => ending(*how),
    }
}

/// Why a friend's time in a room is over.
pub fn ending(ending: Ending) -> String {
    match ending {
        Ending::Goodbye(Goodbye::Left) => "You left the room.".into(),
        Ending::Goodbye(Goodbye::RoomClosed) => "Host ended the room.".into(),
        Ending::Goodbye(Goodbye::Removed) => "Removed by host.".into(),
        Ending::Goodbye(Goodbye::Replaced) => "You joined this room again from somewhere else.".into(),
        Ending::Goodbye(Goodbye::Incompatible) | Ending::Fault(LinkError::Incompatible { .. }) => {
            "Your vlan and the host's cannot work together. Update both.".into()
        }
        Ending::Goodbye(Goodbye::Violation) => "The connection to the host was closed after a protocol error.".into(),
        Ending::Fault(error) => format!("The connection to the host was closed, because {error}."),
        Ending::NoPath => "Cannot reach the host, directly or through a relay. Ask the host to open the room on a \
                           server (--signal), or try another network."
            .into(),
        Ending::Lost => "Connection lost; match ended.".into(),
    }
}

/// What may keep the members from playing together.
pub fn warnings(status: &Status) -> Vec<String> {
    let members = status.members.iter();
    let Some(own) = members.clone().find(|member| member.address == status.address) else {
        return Vec::new();
    };
    let Some((game, build)) = own.card.game.as_ref().zip(own.card.build) else { return Vec::new() };
    members
        .filter(|other| {
            other.card.game.as_ref().is_some_and(|theirs| theirs.folded() == game.folded())
        })
        .filter(|other| other.card.build.is_some_and(|theirs| theirs != build))
        .map(|other| {
            format!(
                "{} has a different build of {game} from yours. The match may not work.",
                other.name
            )
        })
        .collect()
}

pub fn activity(activity: &Activity) -> String {
    match activity {
        Activity::Listening { transport, port } => format!("listening on {transport} port {port}"),
        Activity::Broadcasting { transport, port } => {
            format!("broadcasting to {transport} port {port}, where nobody listens")
        }
        Activity::DiallingOutside { transport, port } => {
            format!("dialling {transport} port {port} outside the room")
        }
        Activity::Unsupported { call } => format!("using {call}, which vlan does not support"),
    }
}

fn connection(route: Route, rtt: Duration) -> String {
    let kind = if route == Route::Relayed { "Relayed — playable" } else { "Direct" };
    format!("{kind}, {} ms", rtt.as_millis())
}
