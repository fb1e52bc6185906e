//! The structured event log, and the redacted copy that a bug report can carry.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard};

use serde_json::{Map, Value};
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};
use vln_protocol::sync::lock;

/// Only our own crates are heard. Libraries may log addresses and descriptions.
const OURS: [&str; 5] = ["vlan", "launcher", "lan_room", "signaling", "signaling_server"];

/// Lines that wait for a stalled reader. Later ones are dropped, so that no game waits for a log.
const BACKLOG: usize = 16_384;

/// A report leaves out every other field, which might name a server or an address outside the room.
const REPORTED: [&str; 13] = [
    "timestamp",
    "event",
    "address",
    "call",
    "code",
    "ending",
    "peer",
    "process",
    "rtt_us",
    "side",
    "source",
    "stream",
    "violation",
];
const MAX_REPORTED: usize = 500;

static RECENT: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());

/// `level` is for standard error. Events are kept for a report only if there is a `page` to ask.
pub(crate) fn start(level: Option<LevelFilter>, page: bool) -> Option<WorkerGuard> {
    let (writer, guard) = level.map(|_| stderr()).unzip();
    let printed = writer.zip(level).map(|(writer, level)| lines(writer, level));
    let kept = page.then(|| lines(|| Redactor, LevelFilter::INFO));
    tracing_subscriber::registry().with(Vec::from_iter(printed.into_iter().chain(kept))).init();
    guard
}

pub(crate) fn stderr() -> (NonBlocking, WorkerGuard) {
    NonBlockingBuilder::default().buffered_lines_limit(BACKLOG).finish(io::stderr())
}

pub(crate) fn report() -> String {
    let heading = format!("vlan {} on {}\n", env!("CARGO_PKG_VERSION"), std::env::consts::OS);
    recent().iter().fold(heading, |report, line| report + line + "\n")
}

fn lines<W>(writer: W, level: LevelFilter) -> Box<dyn Layer<Registry> + Send + Sync>
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    let layer = fmt::layer().json().flatten_event(true).with_target(false).with_writer(writer);
    layer.with_filter(Targets::new().with_targets(OURS.map(|target| (target, level)))).boxed()
}

fn recent() -> MutexGuard<'static, VecDeque<String>> {
    lock(&RECENT)
}

/// Is given one whole line at a time.
struct Redactor;

impl Write for Redactor {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut fields: Map<String, Value> = serde_json::from_slice(line)?;
        fields.retain(|name, _| REPORTED.contains(&name.as_str()));
        let mut recent = recent();
        if recent.len() == MAX_REPORTED {
            recent.pop_front();
        }
        recent.push_back(Value::Object(fields).to_string());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_keeps_the_last_500_events() {
        let line = |number| format!(r#"{{"code":{number}}}"#);
        (0..=500).for_each(|number| Redactor.write_all(line(number).as_bytes()).unwrap());
        assert!(report().lines().skip(1).eq((1..=500).map(line)));
    }
}
