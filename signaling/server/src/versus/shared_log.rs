//! The coordinator's log, as a stream in Valkey or Redis.
//!
//! Entries are numbered without gaps and stamped with the store's clock. A snapshot stands for the
//! older ones, so that an instance can start at any time.

use std::io;
use std::time::Duration;

use bincode::config::standard;
use redis::aio::ConnectionManager;
use redis::{Script, cmd};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use vln_protocol::packed::{pack, unpack};
use vln_protocol::sync::lock;

use super::replica::{Replica, Seeded};
use crate::records::Refused;
use crate::shared_backend::connect;

/// Instances with other rules would disagree, so any change to the coordinator raises this number.
const KEYS: [&str; 3] = ["vlan:versus1:log", "vlan:versus1:count", "vlan:versus1:snapshot"];

/// An emptied store counts on from its clock, so that no instance takes a new entry for an old one.
const APPEND: &str = r"
    local time = redis.call('TIME')
    redis.call('SET', KEYS[2], time[1] .. '000000', 'NX')
    redis.call('INCR', KEYS[2])
    local number = redis.call('GET', KEYS[2])
    redis.call('XADD', KEYS[1], number .. '-0', time[1] .. string.format('%06d', time[2]), ARGV[1])
    return number
";

/// The entries since the snapshot before this one stay, for instances that are a little behind.
const SAVE: &str = r"
    local last = redis.call('HGET', KEYS[3], 'number') or '0'
    if tonumber(last) < tonumber(ARGV[1]) and #redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[1]) > 0 then
        redis.call('HSET', KEYS[3], 'number', ARGV[1], 'state', ARGV[2])
        redis.call('XTRIM', KEYS[1], 'MINID', last)
    end
";

const SAVE_INTERVAL: Duration = Duration::from_secs(30);

/// An instance that is further behind than this refuses visits, and players try another.
const MAX_LAG: Duration = Duration::from_secs(3);

/// The stream's name, and each entry's id, time in microseconds, and bytes.
type Read = Option<[(String, Vec<(String, (u64, Vec<u8>))>); 1]>;

pub(super) struct SharedLog {
    writer: ConnectionManager,
    /// Its own connection, since reading blocks.
    reader: ConnectionManager,
    append: Script,
    /// Zero while this instance catches up.
    applied: watch::Sender<u64>,
}

impl SharedLog {
    pub(super) async fn connect(url: &str) -> io::Result<Self> {
        let (writer, reader) = (connect(url).await?.1, connect(url).await?.1);
        Ok(Self { writer, reader, append: Script::new(APPEND), applied: watch::Sender::new(0) })
    }

    pub(super) async fn append(&self, entry: &Seeded) -> Result<(), Refused> {
        let number: u64 = self
            .append
            .key(&KEYS[..])
            .arg(pack(entry))
            .invoke_async(&mut self.writer.clone())
            .await?;
        let mut applied = self.applied.subscribe();
        timeout(MAX_LAG, applied.wait_for(|applied| *applied >= number))
            .await
            .map(drop)
            .or(Err(Refused::Unavailable))
    }

    pub(super) fn is_current(&self) -> bool {
        *self.applied.borrow() > 0
    }

    pub(super) async fn follow<T>(&self, replica: &Replica) -> T {
        loop {
            let _ = self.follow_from_snapshot(replica).await;
            self.applied.send_replace(0);
            sleep(Duration::from_millis(200)).await;
        }
    }

    /// Ends at any failure or gap, after which this instance's state cannot be trusted.
    async fn follow_from_snapshot(&self, replica: &Replica) -> Result<(), Refused> {
        let (mut reader, mut saved) = (self.reader.clone(), Instant::now());
        let snapshot: (Option<u64>, Option<Vec<u8>>) =
            cmd("HMGET").arg((KEYS[2], "number", "state")).query_async(&mut reader).await?;
        let state = snapshot.1.map(|state| bincode::serde::decode_from_slice(&state, standard()));
        let (state, _) = state.transpose().or(Err(Refused::Unavailable))?.unwrap_or_default();
        *lock(&replica.coordinator) = state;
        let mut last = snapshot.0;
        let wanted: Option<u64> = cmd("GET").arg(KEYS[1]).query_async(&mut reader).await?;
        loop {
            let mut read = cmd("XREAD");
            read.arg(("COUNT", 1000, "BLOCK", 500, "STREAMS", KEYS[0], last.unwrap_or(0)));
            for (id, (micros, bytes)) in read
                .query_async::<Read>(&mut reader)
                .await?
                .into_iter()
                .flatten()
                .flat_map(|(_, entries)| entries)
            {
                let number =
                    id.trim_end_matches("-0").parse::<u64>().or(Err(Refused::Unavailable))?;
                // A log that has never been trimmed starts just after a whole second.
                if last.map_or(number % 1_000_000 != 1, |last| number != last + 1) {
                    return Err(Refused::Unavailable);
                }
                last = Some(number);
                unpack(&bytes)
                    .into_iter()
                    .for_each(|entry| replica.apply(Duration::from_micros(micros), entry));
            }
            self.applied.send_replace(last.filter(|_| last >= wanted).unwrap_or(0));
            if let Some(number) = last.filter(|_| saved.elapsed() >= SAVE_INTERVAL) {
                let state = bincode::serde::encode_to_vec(&*lock(&replica.coordinator), standard())
                    .or(Err(Refused::Unavailable))?;
                Script::new(SAVE)
                    .key(&KEYS[..])
                    .arg((number, state))
                    .invoke_async::<()>(&mut reader)
                    .await?;
                saved = Instant::now();
            }
        }
    }
}
