//! A process that lives in the same program as its member.

use actix::{Actor, Addr, AsyncContext};
use lan_room::actor::{AttachProcess, Plug, Router};
use socket_switch::Switch;
use socket_switch::actor::SocketProvider;
use tokio::sync::Mutex;
use vln_protocol::actor::Probe;
use winsock_abi::actor::{Exit, FinishCallback, MarshalerActor};
use winsock_abi::{Call, Config, Effect, Guest, Marshaler, Outcome, Width};

use crate::Error;

/// One guest's Winsock. Dropping it is the guest's exit, which resets what it left open.
pub struct GuestProcess {
    marshaler: Addr<MarshalerActor>,
    effects: Mutex<Probe<Effect>>,
}

impl GuestProcess {
    pub(crate) async fn start(
        router: Addr<Router>,
        guest: impl Guest + 'static,
        width: Width,
    ) -> Result<Self, Error> {
        let (link, adapter) = router.send(AttachProcess).await?.ok_or(Error::NoPlace)?;
        let (deliver, effects) = Probe::start();
        let marshaler = MarshalerActor::create(|ctx| {
            let switch = Switch::new(adapter.clone()).verbose(crate::is_verbose());
            let sockets = SocketProvider::new(
                switch,
                link,
                router.clone().recipient(),
                ctx.address().recipient(),
            )
            .start();
            router.do_send(Plug(link, sockets.clone().recipient()));
            MarshalerActor::new(
                Marshaler::new(Config::new(adapter, width)),
                guest,
                sockets.recipient(),
                deliver,
            )
        });
        Ok(Self { marshaler, effects: effects.into() })
    }

    /// Runs a call until it returns or needs a callback. Other threads' calls go on meanwhile.
    pub async fn call(&self, call: Call) -> Result<Outcome, Error> {
        self.marshaler.send(call).await?.ok_or(Error::Gone)
    }

    /// Hands over the result of an [`Outcome::Callback`], before repeating the call.
    pub fn finish_callback(&self, thread: u64, result: u64) {
        self.marshaler.do_send(FinishCallback { thread, result });
    }

    /// The next window message, event or completion to deliver to the guest.
    pub async fn effect(&self) -> Option<Effect> {
        self.effects.lock().await.recv().await
    }
}

impl Drop for GuestProcess {
    fn drop(&mut self) {
        self.marshaler.do_send(Exit);
    }
}
