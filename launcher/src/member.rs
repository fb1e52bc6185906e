//! The handle to a running member.

use std::rc::Rc;

use actix::Addr;
use lan_room::actor::{
    AttachGateway, Decide, GetDetails, GetStatus, Leave, Remove, Router, SetApproval, SetCard,
    Unban,
};
use lan_room::{Details, ModerationError, Notice, Status};
use signaling::Invite;
use signaling::actor::{DoorCommand, GetInvite};
use signaling::posters::Presence;
use tokio::sync::{mpsc, oneshot, watch};
use vln_protocol::{Card, Ending, Name};
use winsock_abi::{Guest, Width};

use crate::net::Sockets;
use crate::reception::Reception;
use crate::thread::{self, Job, Parts};
use crate::{
    Error, GuestProcess, HostOptions, InlineProcess, JoinOptions, OpenOptions, Tether, hosting,
    joining, open,
};

pub type Notices = mpsc::Receiver<Notice>;

/// One player's place in a room. Dropping it leaves the room.
pub struct Member {
    pub(crate) router: Addr<Router>,
    pub(crate) jobs: mpsc::UnboundedSender<Job>,
    pub(crate) is_public: bool,
    pub(crate) ended: watch::Receiver<Option<Ending>>,
}

impl Member {
    pub async fn host(options: HostOptions) -> Result<(Self, Notices), Error> {
        thread::start(|busy| hosting::start(options, busy)).await
    }

    /// Returns once connected to the host.
    pub async fn join(options: JoinOptions) -> Result<(Self, Notices), Error> {
        thread::start(|busy| joining::start(options, busy)).await
    }

    /// Returns once listed on the open network, and linked to nobody.
    pub async fn join_open(options: OpenOptions) -> Result<(Self, Notices), Error> {
        thread::start(|busy| open::start(options, busy)).await
    }

    pub async fn status(&self) -> Result<Status, Error> {
        Ok(self.router.send(GetStatus).await?)
    }

    pub async fn details(&self) -> Result<Details, Error> {
        Ok(self.router.send(GetDetails).await?)
    }

    /// Tells the other members what this one plays.
    pub fn set_card(&self, card: Card) {
        self.router.do_send(SetCard(card));
    }

    /// Only the host has one to give.
    pub async fn invite(&self) -> Option<Invite> {
        self.on_thread(async |parts| Ok(parts.host()?.door.send(GetInvite).await?)).await.ok()
    }

    /// Everyone else on this member's open network, if it is on one.
    pub async fn nearby(&self) -> Result<Vec<Presence>, Error> {
        self.on_thread(async |parts| {
            match parts.reception.and_then(|reception| reception.neighbourhood.clone()) {
                Some(near) => {
                    Ok(near.others().await?.into_iter().map(|poster| poster.says).collect())
                }
                None => Ok(Vec::new()),
            }
        })
        .await
    }

    /// Makes every earlier invite invalid. Members stay.
    pub async fn rotate(&self) -> Result<(), Error> {
        self.on_thread(async |parts| parts.rotate()).await
    }

    /// Removes a friend. A host's ban also rotates the invite, since a new identity costs nothing.
    ///
    /// Here and in [`unban`](Self::unban) and [`decide`](Self::decide), `name` may also be an `id`
    /// from the [`Status`]. A name that matches several players is refused.
    pub async fn remove(&self, name: Name, ban: bool) -> Result<(), Error> {
        self.on_thread(async move |parts| {
            let door = &parts.reception()?.door;
            let player = parts.hub.router.send(Remove { name, ban }).await??;
            door.do_send(DoorCommand::Revoke { player, ban });
            if ban && parts.host().is_ok() { parts.rotate() } else { Ok(()) }
        })
        .await
    }

    /// Lets a banned player join again, with the current invite.
    pub async fn unban(&self, name: Name) -> Result<(), Error> {
        self.on_thread(async move |parts| {
            let door = &parts.reception()?.door;
            door.do_send(DoorCommand::Unban(parts.hub.router.send(Unban(name)).await??));
            Ok(())
        })
        .await
    }

    /// Accepts or rejects a player who waits.
    pub async fn decide(&self, name: Name, accept: bool) -> Result<(), Error> {
        self.on_thread(async move |parts| {
            let reception = parts.reception()?;
            if let Some(network) = reception.neighbourhood.as_ref().filter(|_| accept) {
                network.check_unambiguous(&name).await?;
            }
            reception.decided(parts.hub.router.send(Decide { name, accept }).await??).await;
            Ok(())
        })
        .await
    }

    /// On an open network, asks the player with this name, id or address for a link.
    pub async fn pick(&self, who: String) -> Result<Presence, Error> {
        self.on_thread(async move |parts| {
            parts
                .reception()?
                .neighbourhood
                .clone()
                .ok_or(ModerationError::NotFound)?
                .pick(&who)
                .await
        })
        .await
    }

    /// Whether newcomers to this public room wait to be accepted.
    pub async fn set_approval(&self, approval: bool) -> Result<(), Error> {
        let is_public = self.is_public;
        self.on_thread(async move |parts| {
            parts.host().and(is_public.ok_or(Error::NotPublic))?;
            parts.hub.router.do_send(SetApproval(approval));
            parts.hub.changed.notify_one();
            Ok(())
        })
        .await
    }

    /// Attaches a process that lives in this program, such as an emulator's guest.
    pub async fn attach(
        &self,
        guest: impl Guest + Send + 'static,
        width: Width,
    ) -> Result<GuestProcess, Error> {
        self.on_thread(move |parts| GuestProcess::start(parts.hub.router.clone(), guest, width))
            .await
    }

    /// Attaches a guest whose calls stay on the caller's thread, which is much quicker.
    ///
    /// `wake` asks for [`InlineProcess::poll`]. It runs on another thread, and must only signal.
    pub async fn attach_inline(
        &self,
        width: Width,
        wake: impl Fn() + Send + 'static,
    ) -> Result<InlineProcess, Error> {
        self.on_thread(move |parts| {
            InlineProcess::start(parts.hub.router.clone(), width, Box::new(wake))
        })
        .await
    }

    /// Attaches an emulator that keeps a socket table of its own. See [`lan_room::Room::attach_gateway`].
    ///
    /// `wake` says that frames have come. It runs on another thread, and must only signal.
    pub async fn attach_gateway(&self, wake: impl Fn() + Send + 'static) -> Result<Tether, Error> {
        self.on_thread(async move |Parts { hub, .. }| {
            let place = hub.router.send(AttachGateway).await?.ok_or(Error::NoPlace)?;
            Ok(Tether::start(hub.router.clone(), place, Box::new(wake)))
        })
        .await
    }

    /// Attaches a set of plain async sockets.
    pub async fn sockets(&self) -> Result<Sockets, Error> {
        self.on_thread(|parts| Sockets::start(parts.hub.router.clone())).await
    }

    /// Opens a loopback port at which other processes attach with `token`, as the DLL does.
    #[cfg(not(target_family = "wasm"))]
    pub async fn open_game_port(
        &self,
        token: vln_protocol::local::Token,
    ) -> Result<crate::GamePort, Error> {
        self.on_thread(async move |Parts { hub, .. }| {
            crate::game_port::listen(hub.router.clone(), token, hub.busy.clone())
                .await
                .map_err(Error::Listen)
        })
        .await
    }

    /// Leaves, which for the host closes the room. [`ended`](Self::ended) follows.
    pub fn leave(&self) {
        self.router.do_send(Leave);
    }

    /// Waits until the member has stopped, its last frames are out, and its server's port is free.
    pub async fn ended(&self) -> Ending {
        self.ended
            .clone()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|ending| *ending)
            .unwrap_or(Ending::Lost)
    }

    async fn on_thread<T: Send + 'static, F>(
        &self,
        work: impl FnOnce(Parts) -> F + Send + 'static,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>> + 'static,
    {
        let (done, result) = oneshot::channel();
        let job = |parts| drop(actix::spawn(async { done.send(work(parts).await).is_ok() }));
        self.jobs.send(Box::new(job)).or(Err(Error::Gone))?;
        result.await.or(Err(Error::Gone))?
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Parts {
    fn reception(&self) -> Result<&Rc<Reception>, Error> {
        self.reception.as_ref().ok_or(Error::NotHost)
    }

    fn host(&self) -> Result<&Rc<Reception>, Error> {
        self.reception
            .as_ref()
            .filter(|reception| reception.neighbourhood.is_none())
            .ok_or(Error::NotHost)
    }

    fn rotate(&self) -> Result<(), Error> {
        self.host()?.door.do_send(DoorCommand::Rotate);
        self.hub.changed.notify_one();
        Ok(())
    }
}
