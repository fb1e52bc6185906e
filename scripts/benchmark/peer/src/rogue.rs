//! A friend who breaks the rules, put together from the parts of a real one.

use std::net::SocketAddrV4;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use peer_link::actor::Transport;
use peer_link::connection::Connection;
use peer_link::webrtc::{Settings, WebRtc};
use signaling::http::HttpStore;
use signaling::store::{Cursor, Mailbox};
use signaling::{Applicant, Grant, Identity, Invite, Purpose, Reply};
use tokio::time::{Instant, sleep, timeout};
use vln_protocol::{
    Channel, Datagram, Features, Frame, Open, Seat, Session, SessionEvent, StreamFrame, StreamId,
    Terms,
};

/// Where the room's honest server is.
const VICTIM: &str = "10.77.0.2:9000";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Offence {
    ForgedSource,
    IgnoredCredit,
    Opens,
    Broadcasts,
    /// Asks for answers, and reads none.
    Deaf,
    Joins,
    /// Replayed, damaged and oversize.
    Records,
}

struct Knocker {
    identity: Identity,
    store: HttpStore,
    applicant: Applicant,
}

/// Goes on for `time`, unless the host says goodbye first.
pub(crate) async fn run(invite: Invite, offence: Offence, time: Duration) -> Result<()> {
    let offending = async {
        match offence {
            Offence::Joins => loop {
                // The server soon refuses them too.
                let _ = Knocker::new(&invite)?.knock().await;
            },
            Offence::Records => litter(&invite).await,
            _ => break_in(&invite, offence).await,
        }
    };
    timeout(time, offending).await.unwrap_or(Ok(()))
}

async fn litter(invite: &Invite) -> Result<()> {
    let knocker = Knocker::new(invite)?;
    let genuine = knocker.knock().await?;
    loop {
        for record in
            [genuine.clone(), genuine[1..].into(), genuine.repeat(13_000 / genuine.len() + 1)]
        {
            knocker.store.post(&knocker.applicant.outbox(), &record).await?;
            sleep(Duration::from_millis(20)).await;
        }
    }
}

async fn break_in(invite: &Invite, offence: Offence) -> Result<()> {
    let mut knocker = Knocker::new(invite)?;
    let (grant, link) = knocker.enter().await?;
    let local = Seat { player: knocker.identity.player(), address: grant.address };
    let terms = Terms {
        room: invite.room,
        epoch: grant.epoch,
        local,
        remote: Seat { player: invite.host, address: grant.subnet.host() },
    };
    let (mut session, start) = (Session::new(terms, Features::DATAGRAMS), Instant::now());
    let (own, victim) = (SocketAddrV4::new(grant.address, 9), VICTIM.parse()?);
    let open = |id, source| {
        let open = Open {
            transport: vln_protocol::Transport::Tcp,
            source,
            destination: victim,
            credit: 1,
        };
        Frame::Stream(StreamId(id), StreamFrame::Open(open))
    };
    let mut count = 0;
    loop {
        // It behaves at first, until it is listed by name.
        let is_listed = start.elapsed() > Duration::from_secs(2);
        let frame = match offence {
            Offence::ForgedSource => open(1, SocketAddrV4::new(grant.subnet.host(), 9)),
            Offence::IgnoredCredit if count > 0 => Frame::Stream(
                StreamId(1),
                StreamFrame::Data { bytes: vec![b'l'; 16_384].into(), mark: None, starved: true },
            ),
            Offence::IgnoredCredit | Offence::Opens => open(2 * count + 1, own),
            Offence::Broadcasts => {
                let (transport, destination) =
                    (vln_protocol::Transport::Udp, SocketAddrV4::new(grant.subnet.broadcast(), 9));
                Frame::Datagram(Datagram {
                    transport,
                    packet_type: 0,
                    source: own,
                    destination,
                    bytes: Bytes::from_static(&[0; 1000]),
                })
            }
            _ => Frame::Ping(0),
        };
        if is_listed {
            session.send(start.elapsed(), &frame)?;
            count += 1;
        }
        while let Some((channel, bytes)) = session.poll_transmit() {
            link.send(channel, bytes).await;
        }
        tokio::task::yield_now().await;
        let patience = Duration::from_millis(if count > 1 { 0 } else { 200 });
        while !(is_listed && offence == Offence::Deaf)
            && let Some(bytes) = next_message(&link, patience).await
        {
            session.receive(start.elapsed(), Channel::Reliable, bytes)?;
        }
        while let Some(event) = session.poll_event() {
            match event {
                SessionEvent::Frame(Frame::Ping(token)) => {
                    session.send(start.elapsed(), &Frame::Pong(token))?
                }
                SessionEvent::Frame(Frame::GoAway(reason)) => bail!("told to go: {reason:?}"),
                _ => {}
            }
        }
    }
}

async fn next_message(link: &WebRtc, patience: Duration) -> Option<Bytes> {
    match patience.is_zero() {
        true => futures_util::FutureExt::now_or_never(link.receive(Channel::Reliable))?,
        false => timeout(patience, link.receive(Channel::Reliable)).await.ok()?,
    }
}

impl Knocker {
    fn new(invite: &Invite) -> Result<Self> {
        let identity = Identity::generate(&mut rand::rng());
        let store = HttpStore::new(invite.store.clone(), identity.clone(), &Default::default())?;
        Ok(Self {
            applicant: Applicant::new(invite.clone(), identity.clone(), None, &mut rand::rng()),
            identity,
            store,
        })
    }

    async fn knock(&self) -> Result<Vec<u8>> {
        let record = self.applicant.join(
            self.store.now().await?,
            "Rogue".parse()?,
            Purpose::Join,
            &mut rand::rng(),
        );
        self.store.post(&self.applicant.outbox(), &record).await?;
        Ok(record)
    }

    async fn enter(&mut self) -> Result<(Grant, WebRtc)> {
        self.knock().await?;
        let (records, _) = self.store.watch(&self.applicant.inbox(), Cursor::default()).await?;
        let now = self.store.now().await?;
        let Reply::Offer { grant, sdp, .. } =
            self.applicant.handle_record(now, &records.first().context("no reply")?.bytes)?
        else {
            bail!("refused");
        };
        let link = WebRtc::new(&Settings { loopback: true, ..Settings::default() }).await?;
        let answer = link.answer(sdp).await?;
        self.store
            .post(
                &self.applicant.outbox(),
                &self.applicant.answer(now, &answer, &mut rand::rng()).context("no offer")?,
            )
            .await?;
        link.opened().await.context("no path")?;
        Ok((grant, link))
    }
}
