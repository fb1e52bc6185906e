//! The member's side of the local link to games in other processes.

mod writer;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr};
use lan_room::actor::{AttachProcess, Plug, Router};
use subtle::ConstantTimeEq;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;
use vln_protocol::actor::FromWire;
use vln_protocol::local::{FrameReader, Knock, Token, VERSION, Welcome};
use vln_protocol::packed::pack;
use vln_protocol::{Ending, LinkId, WireEvent};

use self::writer::Writer;
use crate::hub::Busy;
use crate::is_verbose;

const HANDSHAKE: Duration = Duration::from_secs(5);

/// Connections that have not yet shown the token.
const MAX_STRANGERS: usize = 128;

const READ_SIZE: usize = 64 * 1024;

/// A port on 127.0.0.1 at which processes attach.
#[derive(Clone, Copy, Debug)]
pub struct GamePort(pub u16);

struct Desk {
    router: Addr<Router>,
    token: Token,
    busy: Busy,
    /// Links whose second connection has yet to come.
    halves: RefCell<BTreeMap<u32, oneshot::Sender<TcpStream>>>,
}

pub(crate) async fn listen(router: Addr<Router>, token: Token, busy: Busy) -> io::Result<GamePort> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = GamePort(listener.local_addr()?.port());
    let desk = Rc::new(Desk { router, token, busy, halves: RefCell::default() });
    let strangers = Arc::new(Semaphore::new(MAX_STRANGERS));
    actix::spawn(async move {
        while let Ok(place) = strangers.clone().acquire_owned().await {
            let Ok((mut stream, _)) = listener.accept().await else {
                // Out of descriptors, most likely. Some will come free.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let desk = desk.clone();
            actix::spawn(async move {
                let knock = desk.hear_knock(&mut stream).await;
                drop(place);
                match knock?.ticket {
                    0 => desk.serve(stream).await,
                    ticket => desk.halves.borrow_mut().remove(&ticket)?.send(stream).ok(),
                }
            });
        }
    });
    Ok(port)
}

impl Desk {
    async fn hear_knock(&self, stream: &mut TcpStream) -> Option<Knock> {
        let mut bytes = [0; Knock::LEN];
        timeout(HANDSHAKE, stream.read_exact(&mut bytes)).await.ok()?.ok()?;
        let knock = Knock::from_bytes(&bytes);
        let welcome = bool::from(knock.token.ct_eq(&self.token)) && knock.version == VERSION;
        if !welcome {
            tracing::warn!(event = "process.refused");
        }
        welcome.then_some(knock)
    }

    async fn serve(&self, mut to_process: TcpStream) -> Option<()> {
        let (link, adapter) = self.router.send(AttachProcess).await.ok()??;
        let (ticket, (second, arrival)) = (link.0 as u32, oneshot::channel());
        self.halves.borrow_mut().insert(ticket, second);
        let welcome = pack(&Welcome { ticket, adapter, verbose: is_verbose() });
        let ending = async {
            to_process.set_nodelay(true).ok()?;
            to_process.write_all(&[&[welcome.len() as u8], &welcome[..]].concat()).await.ok()?;
            let from_process = timeout(HANDSHAKE, arrival).await.ok()?.ok()?;
            let writer = Writer::new(link, self.router.clone(), to_process, self.busy.upgrade());
            self.router.do_send(Plug(link, writer.start().recipient()));
            self.read(link, from_process).await
        };
        let event = WireEvent::Closed(ending.await.unwrap_or(Ending::Lost));
        self.halves.borrow_mut().remove(&ticket);
        self.router.do_send(FromWire { link, event });
        Some(())
    }

    /// Reads to the very end, so that what a process sent just before its exit still arrives.
    async fn read(&self, link: LinkId, mut from_process: TcpStream) -> Option<Ending> {
        let mut reader = FrameReader::default();
        loop {
            match reader.pop() {
                Err(error) => return Some(Ending::Fault(error)),
                Ok(Some(frame)) => self
                    .router
                    .send(FromWire { link, event: WireEvent::Frame(frame) })
                    .await
                    .ok()?,
                Ok(None) => {
                    reader.buffer().reserve(READ_SIZE);
                    from_process.read_buf(reader.buffer()).await.ok().filter(|len| *len > 0)?;
                }
            }
        }
    }
}
