//! The thread on which a member's actors run.

use std::rc::Rc;
use std::time::Duration;

use lan_room::Notice;
use tokio::sync::{mpsc, oneshot, watch};
use vln_protocol::Ending;
use vln_protocol::actor::Probe;

use crate::hub::{Busy, Hub};
use crate::platform::{Server, spawn_member};
use crate::reception::Reception;
use crate::{Error, Member, Notices};

/// Notices that wait for a slow reader. Later ones are dropped.
const MAX_NOTICES: usize = 1024;

/// Time for links to say goodbye once the room has ended.
const FAREWELL: Duration = Duration::from_secs(3);

/// Work that a [`Member`] hands to its thread.
pub(crate) type Job = Box<dyn FnOnce(Parts) + Send>;

#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) hub: Rc<Hub>,
    /// A friend in a room has none.
    pub(crate) reception: Option<Rc<Reception>>,
}

/// What hosting or joining leaves running.
pub(crate) struct Running {
    pub(crate) parts: Parts,
    pub(crate) is_public: bool,
    /// Notices that were taken from `notices` while connecting.
    pub(crate) early: Vec<Notice>,
    pub(crate) notices: Probe<Notice>,
    pub(crate) server: Option<Server>,
}

type Started = Result<(Member, Notices), Error>;

impl Running {
    pub(crate) fn new(
        hub: Rc<Hub>,
        reception: Option<Rc<Reception>>,
        notices: Probe<Notice>,
    ) -> Self {
        Self {
            parts: Parts { hub, reception },
            is_public: false,
            early: Vec::new(),
            notices,
            server: None,
        }
    }
}

pub(crate) async fn start<F>(setup: impl FnOnce(Busy) -> F + Send + 'static) -> Started
where
    F: Future<Output = Result<Running, Error>> + 'static,
{
    let (started, member) = oneshot::channel();
    spawn_member(|| live(setup, started)).map_err(Error::Listen)?;
    member.await.or(Err(Error::Gone))?
}

async fn live<F>(setup: impl FnOnce(Busy) -> F, mut started: oneshot::Sender<Started>)
where
    F: Future<Output = Result<Running, Error>>,
{
    let (busy, mut idle) = mpsc::channel(1);
    let running = tokio::select! {
        running = setup(busy.downgrade()) => running,
        () = started.closed() => return,
    };
    let Running { parts, is_public, early, mut notices, server } = match running {
        Ok(running) => running,
        Err(error) => return drop(started.send(Err(error))),
    };
    let ((tell, told), (end, ended)) = (mpsc::channel(MAX_NOTICES), watch::channel(None));
    let (hub, (jobs, mut to_do)) = (parts.hub.clone(), mpsc::unbounded_channel::<Job>());
    drop(started.send(Ok((Member { router: hub.router.clone(), jobs, is_public, ended }, told))));
    actix::spawn(async move {
        while let Some(job) = to_do.recv().await {
            job(parts.clone());
        }
    });

    let mut early = early.into_iter();
    let ending = loop {
        match if let Some(notice) = early.next() { Some(notice) } else { notices.recv().await } {
            Some(Notice::Ended(ending)) => break ending,
            Some(notice) => drop(tell.try_send(notice)),
            None => break Ending::Lost,
        }
        hub.changed.notify_one();
    };
    hub.ended.send_replace(true);
    drop(busy);
    let _ = vln_protocol::time::timeout(FAREWELL, idle.recv()).await;
    if let Some(server) = server {
        server.close().await;
    }
    end.send_replace(Some(ending));
}
