//! Single parts under load.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::Instant;
use url::Url;
use vln_protocol::limits::MAX_PAYLOAD;
use vln_protocol::{Frame, StreamFrame, StreamId, wire};

use crate::{room, work};

pub(crate) fn codec(len: usize, time: Duration) -> Result<()> {
    let data = StreamFrame::Data { bytes: vec![0; len].into(), mark: None, starved: false };
    let (frame, origin) = (Frame::Stream(StreamId(1), data), Instant::now());
    while origin.elapsed() < time {
        let start = Instant::now();
        for counter in 0..1000 {
            black_box(wire::decode(wire::encode(black_box(&frame), counter), MAX_PAYLOAD)?);
        }
        work::report(start.elapsed() / 1000);
    }
    Ok(())
}

pub(crate) async fn rooms(signal: Url, count: usize) -> Result<()> {
    let mut hosts = Vec::new();
    for _ in 0..count {
        hosts.push(room::host(signal.clone()).await?);
    }
    println!("ready {}", hosts[0].invite().await.context("the room closed")?.to_link());
    std::future::pending().await
}
