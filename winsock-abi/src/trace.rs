//! Calls decoded for people. Payloads are never read.
//!
//! A function's signature has a letter for each argument: `s` socket, `i` number, `x` pointer or
//! flags, `z` and `w` text, `a` an address passed in, `A` one passed out, `f` `fd_set`, `t` `timeval`.

use std::net::SocketAddrV4;

use serde::{Deserialize, Serialize};
use socket_switch::Kind;

use crate::Sockets;
use crate::calls::select::read_set;
use crate::context::Context;
use crate::error::Result;

/// One finished call, with the fields that a trace can be filtered by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TraceRecord {
    pub process: u32,
    pub thread: u64,
    pub api: String,
    pub handles: Vec<u64>,
    pub peer: Option<SocketAddrV4>,
    pub stream: Option<u32>,
    /// Such as `bind(0x74, 0.0.0.0:8035, 16) = 0`, with the guest's text escaped.
    pub text: String,
}

/// What was decoded before the call changed it.
pub(crate) struct Tracing {
    record: TraceRecord,
    args: Vec<String>,
}

/// Sockets of an `fd_set` that are shown.
const SHOWN: usize = 64;

impl Tracing {
    pub(crate) fn start(cx: &Context, sockets: &dyn Sockets) -> Box<Self> {
        let mut record = TraceRecord {
            process: cx.state.config.process_id,
            thread: cx.call.thread,
            api: cx.call.function.name().into(),
            handles: Vec::new(),
            peer: None,
            stream: None,
            text: String::new(),
        };
        let letters = cx.call.function.export().signature.chars().enumerate();
        let args = letters.map(|(index, letter)| decode(cx, index, letter, &mut record)).collect();
        add_stream(cx, sockets, &mut record);
        Box::new(Self { record, args })
    }

    pub(crate) fn finish(
        self,
        cx: &Context,
        sockets: &dyn Sockets,
        result: Result<u64>,
    ) -> Box<TraceRecord> {
        let Self { mut record, mut args } = self;
        let outcome = match result {
            Ok(value) => {
                if let Some(index) = cx.call.function.export().signature.find('A') {
                    args[index] = decode(cx, index, 'a', &mut record);
                }
                let gives_socket = ["socket", "accept", "WSAAccept", "WSASocket"]
                    .iter()
                    .any(|n| record.api.starts_with(n));
                record.handles.extend(gives_socket.then_some(value));
                if gives_socket || value > 0xf_ffff {
                    format!("{value:#x}")
                } else {
                    value.to_string()
                }
            }
            Err(error) => error.name().map_or_else(|| format!("error {}", error.0), String::from),
        };
        add_stream(cx, sockets, &mut record);
        record.text = format!("{}({}) = {outcome}", record.api, args.join(", "));
        Box::new(record)
    }
}

fn add_stream(cx: &Context, sockets: &dyn Sockets, record: &mut TraceRecord) {
    let mut streams =
        record.handles.iter().filter_map(|h| sockets.stream_of(cx.entry(*h).ok()?.id));
    if let Some((stream, peer)) = streams.next() {
        (record.stream, record.peer) = (Some(stream.0), Some(peer));
    }
}

fn decode(cx: &Context, index: usize, letter: char, record: &mut TraceRecord) -> String {
    let value = cx.arg(index);
    let decoded = match letter {
        'i' => Some(cx.int(index).to_string()),
        'z' | 'w' => cx.read_text(value).ok().map(|text| format!("{text:?}")),
        's' => {
            record.handles.push(value);
            None
        }
        'a' => [(Kind::Udp, ""), (Kind::Ipx, "ipx ")].into_iter().find_map(|(kind, family)| {
            let address = cx.read_address(kind, value, 16).ok()?;
            record.peer = Some(address);
            Some(format!("{family}{address}"))
        }),
        'f' => read_set(cx, value).ok().filter(|_| value != 0).map(|mut set| {
            set.truncate(SHOWN);
            record.handles.extend(&set);
            format!("{{{}}}", set.iter().map(|s| format!("{s:#x}")).collect::<Vec<_>>().join(" "))
        }),
        't' => {
            crate::calls::select::read_timeval(cx, value).ok().flatten().map(|t| format!("{t:?}"))
        }
        _ => None,
    };
    decoded.unwrap_or_else(|| if value == 0 { "0".into() } else { format!("{value:#x}") })
}
