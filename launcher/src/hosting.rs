//! Opening a room.

use std::rc::Rc;

use actix::Addr;
use lan_room::Room;
use lan_room::actor::GetStatus;
use signaling::Door;
use signaling::actor::{DoorActor, GetInvite};
use signaling::posters::{Poster, PublicRoom, public_rooms};
use vln_protocol::RoomId;

use crate::hub::{Busy, Hub};
use crate::reception::Reception;
use crate::thread::Running;
use crate::{Error, HostOptions, Listing, Signal, Store, platform};

pub(crate) async fn start(options: HostOptions, busy: Busy) -> Result<Running, Error> {
    let HostOptions { player, signal, rules, listing } = options;
    let room_id = RoomId(rand::random());
    let (url, server, access) = match signal {
        Signal::Server(url) => (url, None, None),
        // The invite itself would hold the address.
        Signal::Embedded(_) if player.relay_only => return Err(Error::NoRelay),
        Signal::Embedded(listen) => {
            let (host, is_listed) = (player.identity.player(), listing.is_some());
            let (url, server, access) =
                platform::serve(listen, room_id, host, is_listed).await.map_err(Error::Listen)?;
            (url, Some(server), Some(access))
        }
    };
    let (subnet, capacity) = (rules.subnet, rules.capacity as u16);
    let door = Door::for_room(player.identity.clone(), url.clone(), room_id, &mut rand::rng());
    let room = Room::host(player.name.clone(), rules);
    let (hub, notices) = Hub::start(Rc::new(Store::open(url, player).await?), room, busy);
    let reception = Reception::open(hub.clone(), door, subnet, None, access).await?;

    let is_public = listing.is_some();
    if let Some(listing) = listing {
        let (hub, door) = (hub.clone(), reception.door.clone());
        list(&hub, &door, &listing, capacity).await?;
        actix::spawn(async move {
            hub.keep_poster(&public_rooms(), async || list(&hub, &door, &listing, capacity).await)
                .await
        });
    }
    Ok(Running { is_public, server, ..Running::new(hub, Some(reception), notices) })
}

async fn list(
    hub: &Hub,
    door: &Addr<DoorActor>,
    listing: &Listing,
    capacity: u16,
) -> Result<(), Error> {
    let (Listing { title, game }, status) = (listing.clone(), hub.router.send(GetStatus).await?);
    let (host, members) = (hub.store.player.name.clone(), status.members.len() as u16);
    let says = PublicRoom { title, game, host, members, capacity, approval: status.approval };
    hub.store.put_up(&public_rooms(), Poster { invite: door.send(GetInvite).await?, says }).await
}
