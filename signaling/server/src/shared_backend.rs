//! Records in Valkey or Redis, shared by several instances.
//!
//! Each key is a hash from player to `REVISION UPDATED JSON`. Each player has a sorted set of
//! their keys, for their quota. A letter that is pushed out stays in that set until it expires.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, RedisError, Script, cmd, pipe};
use serde_json::value::RawValue;
use signaling::api::is_for_letters;
use tokio::task::JoinSet;
use vln_protocol::PlayerId;

use crate::backend::{Backend, Watchers};
use crate::credentials::hex;
use crate::records::{
    LIFETIME, MAX_PER_KEY, MAX_PER_PLAYER, Record, Refused, first_revision, listed,
};
use crate::service::now;

const REVISION: &str = "vlan:revision";
const SECRET: &str = "vlan:secret";
const CHANGES: &str = "vlan:changes";

/// One script, so that quotas and revisions hold across instances.
const PUT: &str = r"
    local records, owned, revision = unpack(KEYS)
    local key, owner, json, now, lifetime, per_key, per_player, first, channel, for_letters = unpack(ARGV)
    local expired = tonumber(now) - tonumber(lifetime)
    redis.call('ZREMRANGEBYSCORE', owned, '-inf', expired)
    if not redis.call('ZSCORE', owned, key) and redis.call('ZCARD', owned) >= tonumber(per_player) then
        return 0
    end
    if redis.call('HEXISTS', records, owner) == 0 and redis.call('HLEN', records) >= tonumber(per_key) then
        local all, oldest = redis.call('HGETALL', records), { revision = math.huge }
        for i = 1, #all, 2 do
            local written, updated = all[i + 1]:match('(%d+) (%d+)')
            if tonumber(written) < oldest.revision then
                oldest = { revision = tonumber(written), updated = tonumber(updated), owner = all[i] }
            end
        end
        if for_letters == '0' and oldest.updated > expired then
            return 0
        end
        redis.call('HDEL', records, oldest.owner)
    end
    redis.call('SET', revision, first, 'NX')
    redis.call('INCR', revision)
    redis.call('HSET', records, owner, redis.call('GET', revision) .. ' ' .. now .. ' ' .. json)
    redis.call('ZADD', owned, now, key)
    redis.call('EXPIRE', records, lifetime)
    redis.call('EXPIRE', owned, lifetime)
    redis.call('PUBLISH', channel, key)
    return 1
";

pub(crate) struct Shared {
    connection: ConnectionManager,
    put: Script,
}

impl Shared {
    /// Also returns the secret that all instances sign with.
    pub(crate) async fn connect(
        url: &str,
        watchers: Arc<Watchers>,
        tasks: &mut JoinSet<io::Result<()>>,
    ) -> io::Result<(Self, [u8; 32])> {
        let (client, mut connection) = connect(url).await?;
        let mut first = pipe();
        first.set_nx(SECRET, &rand::random::<[u8; 32]>()[..]).ignore().get(SECRET);
        let (secret,): (Vec<u8>,) = first.query_async(&mut connection).await.map_err(failed)?;
        tasks.spawn(relay_changes(client, watchers));
        Ok((
            Self { connection, put: Script::new(PUT) },
            secret.try_into().or(Err(io::Error::other("the store's secret is damaged")))?,
        ))
    }
}

pub(crate) async fn connect(url: &str) -> io::Result<(Client, ConnectionManager)> {
    let client = Client::open(url).map_err(failed)?;
    let config = ConnectionManagerConfig::new()
        .set_number_of_retries(2)
        .set_response_timeout(Some(Duration::from_secs(2)));
    let connection = client.get_connection_manager_with_config(config).await.map_err(failed)?;
    Ok((client, connection))
}

pub(crate) fn failed(error: RedisError) -> io::Error {
    io::Error::other(format!("cannot use the store: {error}"))
}

async fn relay_changes(client: Client, watchers: Arc<Watchers>) -> io::Result<()> {
    loop {
        if let Ok(mut changes) = client.get_async_pubsub().await
            && changes.subscribe(CHANGES).await.is_ok()
        {
            // Anything may have been written while we were not listening.
            watchers.wake_all();
            // Each instance writes every ten seconds, so a longer silence is a dead connection.
            while let Ok(Some(message)) =
                tokio::time::timeout(Duration::from_secs(15), changes.on_message().next()).await
            {
                message.get_payload().into_iter().for_each(|key: String| watchers.wake(&key));
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

#[async_trait]
impl Backend for Shared {
    async fn put(
        &self,
        owner: PlayerId,
        key: &str,
        value: Arc<RawValue>,
        public: bool,
    ) -> Result<(), Refused> {
        let now = now();
        let json =
            serde_json::to_string(&Record { owner, value, public, updated: now, revision: 0 })
                .or(Err(Refused::Key))?;
        let mut put = self.put.key(records_of(key));
        put.key(keys_of(owner)).key(REVISION).arg((key, hex(owner), json, now, LIFETIME));
        put.arg((MAX_PER_KEY, MAX_PER_PLAYER, first_revision(now), CHANGES, is_for_letters(key)));
        let stored: bool = put.invoke_async(&mut self.connection.clone()).await?;
        stored.ok_or(Refused::Full)
    }

    async fn get(&self, owner: PlayerId, key: &str) -> Result<Option<Record>, Refused> {
        let stored: Option<String> = cmd("HGET")
            .arg((records_of(key), hex(owner)))
            .query_async(&mut self.connection.clone())
            .await?;
        Ok(stored.as_deref().and_then(parse))
    }

    async fn remove(&self, owner: PlayerId, key: &str) -> Result<(), Refused> {
        let mut remove = pipe();
        remove.atomic().hdel(records_of(key), hex(owner)).zrem(keys_of(owner), key);
        Ok(remove.exec_async(&mut self.connection.clone()).await?)
    }

    async fn list(&self, key: &str, since: u64) -> Result<(Vec<Record>, u64), Refused> {
        let mut read = pipe();
        read.atomic().hvals(records_of(key)).get(REVISION);
        let (stored, revision): (Vec<String>, Option<u64>) =
            read.query_async(&mut self.connection.clone()).await?;
        let found = listed(
            stored.iter().filter_map(|text| parse(text)).filter(|record| record.revision > since),
        );
        Ok((found, revision.unwrap_or(0)))
    }
}

impl From<RedisError> for Refused {
    fn from(error: RedisError) -> Self {
        tracing::warn!(event = "store.unavailable", kind = ?error.kind());
        Self::Unavailable
    }
}

/// `None` for a record that has expired under a key that is still in use.
fn parse(stored: &str) -> Option<Record> {
    let (revision, rest) = stored.split_once(' ')?;
    let record = Record {
        revision: revision.parse().ok()?,
        ..serde_json::from_str(rest.split_once(' ')?.1).ok()?
    };
    (now() < record.updated + LIFETIME).then_some(record)
}

fn records_of(key: &str) -> String {
    format!("vlan:key:{key}")
}

fn keys_of(owner: PlayerId) -> String {
    format!("vlan:player:{}", hex(owner))
}
