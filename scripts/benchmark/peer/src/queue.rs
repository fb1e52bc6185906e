//! Many players in the matchmaker's queue at once, each with a real key, lobby and connection.

use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use launcher::versus::Client;
use matchmaker::routes::{Route, Sample};
use matchmaker::{Login, Manifest, Phase, Place, Region, Request, Stage};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use url::Url;

use crate::room::player;

/// The time over which they all ask.
const RUSH: Duration = Duration::from_secs(10);

/// Prints each player's match, opponent and wait. Then it keeps them all there, and prints any change.
pub(crate) async fn run(server: Url, count: u32) -> Result<()> {
    let connect =
        async |_| anyhow::Ok(Client::connect(server.clone(), player()?, Login::Key).await?);
    let clients: Vec<_> =
        stream::iter(0..count).map(connect).buffer_unordered(64).try_collect().await?;
    println!("connected");
    let mut players: JoinSet<_> = (0..)
        .zip(clients)
        .map(|(number, client)| play(client, number, RUSH * number / count))
        .collect();
    players.join_next().await.map_or(Ok(()), |ended| ended?)
}

async fn play(client: Client, number: u32, delay: Duration) -> Result<()> {
    sleep(delay).await;
    let (asked, mut lobby, mut last) = (Instant::now(), client.lobby(), None);
    client
        .ask(Request::Find(Manifest::default(), Region::ALL[number as usize % Region::ALL.len()]));
    loop {
        let now = lobby.borrow_and_update().clone();
        match (now.phase(), &now.standing().place) {
            (Phase::Error(trouble), _) => bail!("lost: {trouble}"),
            (_, Place::Matched(found))
                if last.replace((found.id, found.stage)) != Some((found.id, found.stage)) =>
            {
                match found.stage {
                    Stage::Proposed => {
                        println!("proposed {} {}", found.id, asked.elapsed().as_millis());
                        client.accept();
                    }
                    Stage::Probing => {
                        let sample = Sample {
                            route: Route::Direct,
                            count: Some(9),
                            rtt_ms: Some(9.0),
                            jitter_ms: Some(0.0),
                            loss: Some(0.0),
                        };
                        client.ask(Request::Report(found.nonce, vec![sample]));
                    }
                    Stage::Routed(_) => {
                        let [own, theirs] =
                            [&now.standing().handle, &found.opponent].map(|handle| {
                                handle.as_ref().map(ToString::to_string).unwrap_or_default()
                            });
                        println!(
                            "matched {} {own} {theirs} {}",
                            found.id,
                            asked.elapsed().as_millis()
                        );
                    }
                }
            }
            _ => {}
        }
        lobby.changed().await?;
    }
}
