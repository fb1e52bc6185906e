//! Measuring a route from end to end, on the channel that a match would use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use matchmaker::routes::{Route, Sample};
use peer_link::actor::Transport;
use peer_link::connection::Connection;
use tokio::sync::Mutex;
use vln_protocol::Channel;
use vln_protocol::time::{Instant, sleep, timeout};

/// Enough that a line which loses 5 % in bursts is hardly ever taken for one that loses 15 %.
const PINGS: u8 = 200;
const INTERVAL: Duration = Duration::from_millis(8);

/// How long the last answers are waited for.
const TAIL: Duration = Duration::from_millis(500);

/// How long a route may take to open and be measured: in all, and once another has been.
const PATIENCE: Duration = Duration::from_secs(15);
const STRAGGLERS: Duration = Duration::from_secs(2);

const PING: u8 = 0;
const PONG: u8 = 1;

/// A connection that is only probed. It closes however the probing ends.
pub(super) struct Trial(pub(super) Arc<dyn Connection>);

impl Drop for Trial {
    fn drop(&mut self) {
        let connection = self.0.clone();
        drop(
            tokio::runtime::Handle::try_current()
                .map(|runtime| runtime.spawn(async move { connection.close().await })),
        );
    }
}

#[derive(Default)]
struct Tally {
    sent: Vec<Instant>,
    round_trips: BTreeMap<u8, f64>,
    heard: BTreeSet<u8>,
}

/// A route that does not open has no sample.
pub(super) async fn measure_all(connections: Vec<(Route, Trial)>) -> Vec<Sample> {
    let mut probes: FuturesUnordered<_> =
        connections.iter().map(|(route, connection)| measure(*route, &*connection.0)).collect();
    let (mut samples, mut deadline) = (Vec::new(), Instant::now() + PATIENCE);
    while let Ok(Some(sample)) =
        timeout(deadline.saturating_duration_since(Instant::now()), probes.next()).await
    {
        deadline = sample.map_or(deadline, |_| deadline.min(Instant::now() + STRAGGLERS));
        samples.extend(sample);
    }
    samples
}

async fn measure(route: Route, transport: &dyn Transport) -> Option<Sample> {
    transport.opened().await?;
    let tally = Mutex::new(Tally::default());
    // Each side waits for the other, before its first ping and after its last.
    let meet = async || {
        transport.send(Channel::Reliable, vec![PING].into()).await;
        transport.receive(Channel::Reliable).await
    };
    let pinging = async {
        meet().await?;
        for number in 0..PINGS {
            tally.lock().await.sent.push(Instant::now());
            transport.send(Channel::Unordered, vec![PING, number].into()).await;
            sleep(INTERVAL).await;
        }
        sleep(TAIL).await;
        drop(timeout(STRAGGLERS / 2, meet()).await);
        Some(())
    };
    let answering = async {
        while let Some(message) = transport.receive(Channel::Unordered).await {
            let mut tally = tally.lock().await;
            match message[..] {
                [PING, number @ 0..PINGS] if tally.heard.insert(number) => {
                    transport.send(Channel::Unordered, vec![PONG, number].into()).await
                }
                [PONG, number] if let Some(sent) = tally.sent.get(usize::from(number)).copied() => {
                    tally.round_trips.entry(number).or_insert(sent.elapsed().as_secs_f64() * 1e3);
                }
                _ => {}
            }
        }
        std::future::pending().await
    };
    tokio::select! {
        done = pinging => done?,
        () = answering => {}
    }
    Some(tally.lock().await.sample(route))
}

impl Tally {
    fn sample(&self, route: Route) -> Sample {
        let mut times: Vec<_> = self.round_trips.values().copied().collect();
        let steps = times.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        let jitter_ms = (steps.len() > 0).then(|| steps.clone().sum::<f64>() / steps.len() as f64);
        times.sort_by(f64::total_cmp);
        let loss = Some(1.0 - self.heard.len() as f64 / f64::from(PINGS));
        let sample = Sample {
            route,
            count: Some(times.len() as u32),
            rtt_ms: times.get(times.len() / 2).copied(),
            jitter_ms,
            loss,
        };
        tracing::info!(event = "route.measured", ?sample);
        sample
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use matchmaker::Region;
    use tokio::sync::mpsc;

    use super::*;

    /// One end of a path through a relay.
    struct End {
        legs: [u64; 2],
        to: [mpsc::UnboundedSender<Bytes>; 2],
        from: [Mutex<mpsc::UnboundedReceiver<Bytes>>; 2],
    }

    #[async_trait::async_trait]
    impl Transport for End {
        async fn opened(&self) -> Option<vln_protocol::Route> {
            self.route().await
        }

        async fn route(&self) -> Option<vln_protocol::Route> {
            Some(vln_protocol::Route::Relayed)
        }

        async fn receive(&self, channel: Channel) -> Option<Bytes> {
            self.from[channel as usize].lock().await.recv().await
        }

        async fn send(&self, channel: Channel, bytes: Bytes) {
            let (to, legs) = (self.to[channel as usize].clone(), self.legs);
            tokio::spawn(async move {
                for round_trip in legs {
                    sleep(Duration::from_millis(round_trip / 2)).await;
                }
                to.send(bytes)
            });
        }

        async fn close(&self) {}
    }

    async fn probe(region: Region, legs: [u64; 2]) -> [Sample; 2] {
        let [a, b, c, d] = [(); 4].map(|()| mpsc::unbounded_channel());
        let first = End { legs, to: [a.0, b.0], from: [c.1.into(), d.1.into()] };
        let second = End { legs, to: [c.0, d.0], from: [a.1.into(), b.1.into()] };
        let route = Route::Relay(Some(region));
        <[_; 2]>::from(tokio::join!(measure(route, &first), measure(route, &second)))
            .map(Option::unwrap)
    }

    #[tokio::test(start_paused = true)]
    async fn fault_a_relay_is_scored_by_the_sum_of_its_legs() {
        let (even, uneven) =
            (probe(Region::UsEast, [60, 60]).await, probe(Region::EuWest, [10, 90]).await);
        assert_eq!(
            [even[0], uneven[1]].map(|sample| (sample.rtt_ms, sample.loss)),
            [120.0, 100.0].map(|rtt| (Some(rtt), Some(0.0)))
        );
        assert_eq!(
            matchmaker::routes::choose([&[even[0], uneven[0]], &[even[1], uneven[1]]]),
            Some(uneven[0].route)
        );
    }
}
