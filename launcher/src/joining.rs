//! Following an invite.

use std::rc::Rc;

use lan_room::actor::End;
use lan_room::{Notice, Room};
use signaling::{Grant, Purpose};

use crate::caller::Caller;
use crate::hub::{Busy, Hub};
use crate::thread::Running;
use crate::upkeep::Upkeep;
use crate::{Error, JoinOptions, Player, Store};

pub(crate) async fn start(options: JoinOptions, busy: Busy) -> Result<Running, Error> {
    let JoinOptions { player, invite, on_pending } = options;
    // Whoever wrote the invite chose the store, which must not get another server's token.
    let store =
        Rc::new(Store::open(invite.store.clone(), Player { host_token: None, ..player }).await?);
    let caller = Caller::new(store.clone(), invite);
    let call = match caller.call(Purpose::Join, on_pending).await {
        Ok(call) => call,
        Err(error) => {
            caller.hang_up().await;
            return Err(error);
        }
    };
    let Grant { subnet, address, name, .. } = call.grant.clone();
    let (room, link) = Room::join(subnet, address, name);
    let (hub, mut notices) = Hub::start(store, room, busy);
    let upkeep = Upkeep { hub: hub.clone(), caller, neighbour: None };
    let wire = match upkeep.wait_until_open(upkeep.plug(link, subnet.host(), call)).await {
        Ok(wire) => wire,
        Err(error) => {
            upkeep.caller.hang_up().await;
            return Err(error);
        }
    };
    actix::spawn(async move {
        if let Some(ending) = upkeep.run(wire).await {
            upkeep.hub.router.do_send(End(ending));
        }
    });

    let mut early = Vec::new();
    loop {
        match notices.recv().await.ok_or(Error::Gone)? {
            Notice::Ended(ending) => return Err(Error::Ended(ending)),
            connected @ Notice::Connected { .. } => {
                early.insert(0, connected);
                return Ok(Running { early, ..Running::new(hub, None, notices) });
            }
            other => early.push(other),
        }
    }
}
