//! A full room, in which everyone talks to everyone.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use launcher::net::UdpSocket;
use tokio::time::{Instant, interval_at, timeout};
use url::Url;

use crate::{room, work};

const MEMBERS: u32 = 16;
const TICK: Duration = Duration::from_nanos(1_000_000_000 / 30);
const EVERYONE: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::BROADCAST, 2342);

/// Prints the time from each send to each receipt by another member, and then how many never came.
pub(crate) async fn run(signal: Url, time: Duration) -> Result<()> {
    let host = room::host(signal).await?;
    let invite = host.invite().await.context("the room closed")?;
    let mut members = try_join_all((1..MEMBERS).map(|_| room::join(invite.clone()))).await?;
    members.push(host);
    let mut players = Vec::new();
    for member in &members {
        let socket = member.sockets().await?.bind_udp(EVERYONE.port()).await?;
        players.push((socket, member.status().await?.address));
    }
    let (origin, ticks) = (Instant::now(), time.div_duration_f64(TICK) as usize);
    let playing = players.iter().map(async |(socket, own)| {
        Ok::<_, anyhow::Error>(
            tokio::try_join!(talk(socket, origin, ticks), hear(socket, *own, origin))?.1,
        )
    });
    let delays = try_join_all(playing).await?.concat();
    delays.iter().copied().for_each(work::report);
    println!("lost {}", ticks * (MEMBERS * (MEMBERS - 1)) as usize - delays.len());
    Ok(())
}

async fn talk(socket: &UdpSocket, origin: Instant, count: usize) -> Result<()> {
    // Players' clocks have nothing to do with each other.
    let mut ticks = interval_at(origin + TICK.mul_f64(1.0 + rand::random::<f64>()), TICK);
    for _ in 0..count {
        ticks.tick().await;
        socket.send_to(work::stamp(origin), EVERYONE).await?;
    }
    Ok(())
}

async fn hear(socket: &UdpSocket, own: Ipv4Addr, origin: Instant) -> Result<Vec<Duration>> {
    let mut delays = Vec::new();
    while let Ok(heard) = timeout(Duration::from_secs(1), socket.recv_from()).await {
        let (bytes, from) = heard?;
        delays.extend((*from.ip() != own).then(|| work::age(origin, &bytes)));
    }
    Ok(delays)
}
