//! `vlan run --trace`.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::str::FromStr;

use tokio::io::{AsyncRead, AsyncReadExt};
use tracing_appender::non_blocking::{NonBlocking, WorkerGuard};
use vln_protocol::packed::unpack;
use winsock_abi::TraceRecord;

const MAX_RECORD: u32 = 64 * 1024;

/// A call is shown if it meets one condition of each kind that is given.
#[derive(Clone, Default)]
pub(crate) struct Filter(Vec<Condition>);

#[derive(Clone)]
enum Condition {
    Api(String),
    Process(u64),
    Handle(u64),
    Peer(Ipv4Addr, Option<u16>),
    Stream(u64),
}

#[derive(Clone)]
pub(crate) struct Tracer {
    filter: Filter,
    out: NonBlocking,
}

impl Tracer {
    pub(crate) fn start(filter: Filter) -> (Self, WorkerGuard) {
        let (out, guard) = crate::log::stderr();
        (Self { filter, out }, guard)
    }

    /// Prints a process's records until its connection ends.
    pub(crate) async fn print_all(mut self, mut from: impl AsyncRead + Unpin) -> Option<()> {
        loop {
            let mut packed =
                vec![0; from.read_u32().await.ok().filter(|len| *len <= MAX_RECORD)? as usize];
            from.read_exact(&mut packed).await.ok()?;
            if let Some(record) = unpack(&packed).ok().filter(|record| self.filter.shows(record)) {
                let _ = self.out.write_all(line(&record).as_bytes());
            }
        }
    }
}

fn line(record: &TraceRecord) -> String {
    let peer = record.peer.map(|peer| format!(" peer={peer}")).unwrap_or_default();
    let stream = record.stream.map(|stream| format!(" stream={stream}")).unwrap_or_default();
    let text = record.text.replace(char::is_control, "?");
    format!("vlan: process={} thread={}{peer}{stream} {text}\n", record.process, record.thread)
}

impl Filter {
    fn shows(&self, record: &TraceRecord) -> bool {
        let same_kind = |a, b| std::mem::discriminant(a) == std::mem::discriminant(b);
        self.0
            .iter()
            .all(|kind| self.0.iter().any(|other| same_kind(kind, other) && other.holds(record)))
    }
}

impl Condition {
    fn holds(&self, record: &TraceRecord) -> bool {
        match self {
            Self::Api(name) => record.api.eq_ignore_ascii_case(name),
            Self::Process(id) => u64::from(record.process) == *id,
            Self::Handle(handle) => record.handles.contains(handle),
            Self::Peer(ip, port) => record
                .peer
                .is_some_and(|peer| peer.ip() == ip && port.is_none_or(|port| port == peer.port())),
            Self::Stream(id) => record.stream.map(u64::from) == Some(*id),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let (key, value) = text.split_once('=').map(|(key, value)| (key.trim(), value.trim()))?;
        let number = || {
            value
                .strip_prefix("0x")
                .map_or_else(|| value.parse(), |hex| u64::from_str_radix(hex, 16))
                .ok()
        };
        match key {
            "api" => Some(Self::Api(value.into())),
            "process" => number().map(Self::Process),
            "handle" => number().map(Self::Handle),
            "stream" => number().map(Self::Stream),
            "peer" => match value.parse::<SocketAddrV4>() {
                Ok(peer) => Some(Self::Peer(*peer.ip(), Some(peer.port()))),
                Err(_) => value.parse().ok().map(|ip| Self::Peer(ip, None)),
            },
            _ => None,
        }
    }
}

impl FromStr for Filter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let conditions =
            text.split(',').filter(|part| !part.trim().is_empty()).map(Condition::parse);
        conditions
            .collect::<Option<_>>()
            .map(Self)
            .ok_or("filters look like api=send,process=32,handle=0x74,peer=10.77.0.1,stream=1")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_of_one_kind_widen_and_of_two_kinds_narrow() {
        let peer = "10.77.0.1:8035".parse().ok();
        let record = TraceRecord {
            process: 32,
            thread: 1,
            api: "send".into(),
            handles: vec![0x74],
            peer,
            stream: Some(3),
            text: String::new(),
        };
        for (filter, shown) in [
            ("", true),
            ("api=recv, API=Send", true),
            ("api=send,process=33", false),
            ("handle=0x74,peer=10.77.0.1,stream=3,process=32", true),
            ("peer=10.77.0.1:1", false),
        ] {
            assert_eq!(filter.parse::<Filter>().unwrap().shows(&record), shown, "{filter}");
        }
        assert!("port=1".parse::<Filter>().is_err());
    }
}
