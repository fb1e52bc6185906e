//! Being in a room.

use std::net::Ipv4Addr;
use std::rc::Rc;

use js_sys::Function;
use lan_room::Notice;
use launcher::net::Sockets;
use launcher::{JoinOptions, Notices, words};
use signaling::Identity;
use tokio::sync::{OnceCell, watch};
use wasm_bindgen::prelude::*;

use crate::guest::{Guest, Process};
use crate::options::{Options, callback, read};
use crate::sockets::{Listener, Stream, UdpSocket, address, port};
use crate::wire::WineAssemblyWire;
use crate::{Result, plain, soon};

/// One player's place in a room. It lasts until `leave`, or until the page closes.
#[wasm_bindgen]
pub struct Member {
    member: Rc<launcher::Member>,
    sockets: OnceCell<Sockets>,
    addresses: watch::Receiver<Vec<Ipv4Addr>>,
}

/// A new identity to keep. It is a secret, in the format of `identity.json`.
#[wasm_bindgen(js_name = newIdentity)]
pub fn new_identity() -> String {
    Identity::generate(&mut rand::rng()).to_stored()
}

/// Opens a room.
#[wasm_bindgen]
pub async fn host(
    #[wasm_bindgen(unchecked_param_type = "HostOptions")] options: JsValue,
) -> Result<Member> {
    let started = launcher::Member::host(read::<Options>(&options)?.for_hosting()?).await?;
    Ok(Member::new(started, callback(&options, "onNotice")))
}

/// Settles once connected or refused. A host who approves each player may take ten minutes.
#[wasm_bindgen]
pub async fn join(
    invite: String,
    #[wasm_bindgen(unchecked_param_type = "PlayerOptions")] options: JsValue,
) -> Result<Member> {
    let mut joining = JoinOptions::new(read::<Options>(&options)?.player()?, invite.parse()?);
    let on_notice = callback(&options, "onNotice");
    let on_pending = on_notice.clone();
    joining.on_pending = Box::new(move || tell(&on_pending, words::PENDING));
    Ok(Member::new(launcher::Member::join(joining).await?, on_notice))
}

fn tell(on_notice: &Function, text: &str) {
    soon(&on_notice.bind1(&JsValue::NULL, &JsValue::from(text)).unchecked_into());
}

#[wasm_bindgen]
impl Member {
    fn new((member, mut notices): (launcher::Member, Notices), on_notice: Function) -> Self {
        let (member, (roster, addresses)) = (Rc::new(member), watch::channel(Vec::new()));
        // This copy also keeps the garbage collector from ending the room.
        let living = member.clone();
        wasm_bindgen_futures::spawn_local(async move {
            while let Ok(status) = living.status().await {
                roster.send_replace(status.members.iter().map(|member| member.address).collect());
                let Some(notice) = notices.recv().await else { break };
                match notice {
                    Notice::Asked { name } => tell(&on_notice, &format!("{name} asks to join.")),
                    other => tell(&on_notice, &words::notice(&other)),
                }
            }
        });
        Self { member, sockets: OnceCell::new(), addresses }
    }

    #[wasm_bindgen(unchecked_return_type = "Status")]
    pub async fn status(&self) -> Result<JsValue> {
        Ok(plain(&self.member.status().await?))
    }

    /// The link to send to friends, which only the host has. It is a secret.
    pub async fn invite(&self) -> Result<String> {
        Ok(self.member.invite().await.ok_or(launcher::Error::NotHost)?.to_link())
    }

    /// Here and in `ban`, `unban` and `decide`, `name` may also be an `id` from `status`.
    pub async fn kick(&self, name: String) -> Result<()> {
        Ok(self.member.remove(name.parse()?, false).await?)
    }

    /// Also replaces the invite.
    pub async fn ban(&self, name: String) -> Result<()> {
        Ok(self.member.remove(name.parse()?, true).await?)
    }

    /// Lets a banned player join again, with the current invite.
    pub async fn unban(&self, name: String) -> Result<()> {
        Ok(self.member.unban(name.parse()?).await?)
    }

    /// Accepts or rejects a player who waits.
    pub async fn decide(&self, name: String, accept: bool) -> Result<()> {
        Ok(self.member.decide(name.parse()?, accept).await?)
    }

    /// Makes every earlier invite invalid. Members stay.
    pub async fn rotate(&self) -> Result<()> {
        Ok(self.member.rotate().await?)
    }

    /// Leaves, which for the host closes the room. Settles once the last bytes are out.
    pub async fn leave(&self) {
        self.member.leave();
        self.member.ended().await;
    }

    /// Settles with the reason, as a sentence, once the member is out of the room.
    pub async fn ended(&self) -> String {
        words::ending(self.member.ended().await)
    }

    /// Dials an address such as `10.77.0.1:8035`.
    pub async fn connect(&self, to: String) -> Result<Stream> {
        let to = address(&to)?;
        Ok(Stream::new(self.sockets().await?.connect(to).await?, to))
    }

    /// Port 0 picks a free one.
    pub async fn listen(&self, #[wasm_bindgen(js_name = port)] number: f64) -> Result<Listener> {
        Ok(self.sockets().await?.listen(port(number)?).await?.into())
    }

    /// Port 0 picks a free one.
    #[wasm_bindgen(js_name = bindUdp)]
    pub async fn bind_udp(&self, #[wasm_bindgen(js_name = port)] number: f64) -> Result<UdpSocket> {
        Ok(self.sockets().await?.bind_udp(port(number)?).await?.into())
    }

    /// Gives an emulator's guest its Winsock.
    pub async fn attach(&self, guest: Guest) -> Result<Process> {
        Process::attach(&self.member, guest).await
    }

    /// The object for Wine-Assembly's `joinVlan(wire, wire.address)`. A member has one at a time.
    #[wasm_bindgen(js_name = wineAssemblyWire)]
    pub async fn wine_assembly_wire(
        &self,
        #[wasm_bindgen(unchecked_param_type = "WireOptions")] options: JsValue,
    ) -> Result<WineAssemblyWire> {
        WineAssemblyWire::attach(&self.member, &options, self.addresses.clone()).await
    }

    async fn sockets(&self) -> Result<&Sockets> {
        Ok(self.sockets.get_or_try_init(|| self.member.sockets()).await?)
    }
}
