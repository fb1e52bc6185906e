//! Access rules for the server inside a host, which serves one room and nothing else.
//!
//! The request topic derives from the room id, which only an invite holds. So a player who has an
//! invite can send a join request and read the reply. Everything else needs the host's admission.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use signaling::api::{door_topic, is_reply_topic};
use signaling::posters::public_rooms;
use signaling::store::Topic;
use vln_protocol::sync::lock;
use vln_protocol::{PlayerId, RoomId};

/// Who may do what on a single-room server.
pub struct RoomAccess {
    host: PlayerId,
    request_topic: Topic,
    /// Anyone may read the room's entry in the directory.
    is_listed: bool,
    members: Mutex<BTreeMap<PlayerId, Member>>,
}

/// Lets one player use STUN and the relay until it is dropped.
pub struct RelayPermit {
    access: Arc<RoomAccess>,
    player: PlayerId,
}

#[derive(Default)]
struct Member {
    /// A player who joins again has two links for a moment.
    permit_count: usize,
    /// The source of the player's last request for relay credentials.
    address: Option<IpAddr>,
}

impl RoomAccess {
    pub fn new(room: RoomId, host: PlayerId, is_listed: bool) -> Self {
        let members = BTreeMap::from([(host, Member { permit_count: 1, address: None })]).into();
        Self { host, request_topic: door_topic(room), is_listed, members }
    }

    /// Call it before the player is sent an offer.
    pub fn admit(self: &Arc<Self>, player: PlayerId) -> RelayPermit {
        lock(&self.members).entry(player).or_default().permit_count += 1;
        RelayPermit { access: self.clone(), player }
    }

    pub(crate) fn may_write(&self, player: PlayerId, key: &str) -> bool {
        key == self.request_topic.0
            || (player == self.host && (is_reply_topic(key) || self.is_listing(key)))
    }

    /// `player` is `None` without a login. Only the host writes to reply topics, and their names
    /// cannot be guessed.
    pub(crate) fn may_list(&self, player: Option<PlayerId>, key: &str) -> bool {
        self.is_listing(key)
            || (player.is_some() && is_reply_topic(key))
            || (player == Some(self.host) && key == self.request_topic.0)
    }

    /// Whether `player` gets relay credentials for the room at `key`. If so, `address` may use STUN.
    pub(crate) fn authorize_relay(&self, player: PlayerId, key: &str, address: IpAddr) -> bool {
        let mut members = lock(&self.members);
        let member = members.get_mut(&player).filter(|_| key == self.request_topic.0);
        member.map(|member| member.address = Some(address)).is_some()
    }

    pub(crate) fn is_member(&self, player: PlayerId) -> bool {
        lock(&self.members).contains_key(&player)
    }

    /// A STUN binding request has no credentials, so its source address must do.
    pub(crate) fn is_member_address(&self, address: IpAddr) -> bool {
        lock(&self.members).values().any(|member| member.address == Some(address))
    }

    fn is_listing(&self, key: &str) -> bool {
        self.is_listed && key == public_rooms().0
    }
}

impl Drop for RelayPermit {
    fn drop(&mut self) {
        lock(&self.access.members).retain(|player, member| {
            member.permit_count -= usize::from(*player == self.player);
            member.permit_count > 0
        });
    }
}
