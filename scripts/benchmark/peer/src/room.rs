//! Members that serve, and members that work.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use launcher::{HostOptions, JoinOptions, Member, Player, Signal};
use signaling::{Identity, Invite};
use tokio::time::{Instant, timeout};
use url::Url;

use crate::work::{self, MESSAGE, PLAYERS, Work};

const PORT: u16 = 9000;

pub(crate) fn player() -> Result<Player> {
    Ok(Player::new(Identity::generate(&mut rand::rng()), "Bench".parse()?))
}

pub(crate) async fn host(signal: Url) -> Result<Member> {
    let options = HostOptions { signal: Signal::Server(signal), ..HostOptions::new(player()?) };
    Ok(Member::host(options).await?.0)
}

pub(crate) async fn join(invite: Invite) -> Result<Member> {
    Ok(Member::join(JoinOptions::new(player()?, invite)).await?.0)
}

pub(crate) async fn serve(member: &Member) -> Result<()> {
    let sockets = member.sockets().await?;
    let (listener, udp) = (sockets.listen(PORT).await?, sockets.bind_udp(PORT).await?);
    let invite = member.invite().await.map(|invite| invite.to_link());
    println!("ready {} {}", member.status().await?.address, invite.unwrap_or_default());
    let mut party = Vec::new();
    loop {
        tokio::select! {
            // A caller may hang up at once.
            accepted = listener.accept() => drop(work::serve(accepted?.0, &mut party).await),
            heard = udp.recv_from() => {
                let (bytes, from) = heard?;
                udp.send_to(bytes, from).await?;
            }
        }
    }
}

pub(crate) async fn work(invite: Invite, to: Ipv4Addr, work: Work, time: Duration) -> Result<()> {
    let (to, count) = (SocketAddrV4::new(to, PORT), if work == Work::Six { PLAYERS } else { 1 });
    let members = try_join_all((0..count).map(|_| join(invite.clone()))).await?;
    if work == Work::Udp {
        datagrams(&members[0], to, time).await?;
    } else {
        let dial = async |member: &Member| anyhow::Ok(member.sockets().await?.connect(to).await?);
        work::run(work, try_join_all(members.iter().map(dial)).await?, time).await?;
    }
    for member in members {
        member.leave();
        member.ended().await;
    }
    Ok(())
}

async fn datagrams(member: &Member, to: SocketAddrV4, time: Duration) -> Result<()> {
    let (socket, origin) = (member.sockets().await?.bind_udp(0).await?, Instant::now());
    while origin.elapsed() < time {
        let start = Instant::now();
        socket.send_to(&[0; MESSAGE][..], to).await?;
        timeout(Duration::from_secs(1), socket.recv_from()).await.context("it was lost")??;
        work::report(start.elapsed());
    }
    Ok(())
}
