//! The marshaler against mock sockets, and over a real switch with the test as its router.

mod calls;
mod limits;
mod mocked;
mod table;

use std::time::Duration;

use vln_protocol::local::{Adapter, Control};
use vln_protocol::{Frame, StreamFrame, StreamId, Subnet};
use winsock_abi::*;

const SERVER: [u8; 16] = [2, 0, 0x1f, 0x63, 10, 77, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];
const BAD: u64 = 0xdead_0000;

fn config(width: Width) -> Config {
    Config::new(
        Adapter { address: [10, 77, 0, 2].into(), subnet: Subnet::ROOM, host_name: "bob".into() },
        width,
    )
}

fn call(thread: u64, name: &str, args: &[u64]) -> Call {
    Call::new(thread, Function::all().find(|function| function.name() == name).unwrap(), args)
}

fn result(outcome: Outcome) -> Result<u64, WsaError> {
    match outcome {
        Outcome::Returned { last_error: Some(error @ 1..), .. } => Err(WsaError(error)),
        Outcome::Returned { value, .. } => Ok(value),
        other => panic!("{other:?}"),
    }
}

struct Rig {
    process: Process,
    memory: FlatMemory,
    now: Duration,
}

impl Rig {
    fn new(config: Config) -> Self {
        let mut rig = Self {
            process: Process::new(config),
            memory: FlatMemory::default(),
            now: Duration::ZERO,
        };
        let data = rig.memory.put(&[0; 408]);
        rig.ok("WSAStartup", &[0x0202, data]);
        rig
    }

    /// A socket that is connected as stream 1.
    fn connected(width: Width) -> (Self, u64) {
        let mut rig = Self::new(config(width));
        let (socket, address) = (rig.ok("socket", &[2, 1, 0]), rig.memory.put(&SERVER));
        let connect = call(1, "connect", &[socket, address, 16]);
        rig.start(&connect);
        rig.stream(StreamFrame::OpenOk { source_port: 1, credit: 1 << 20 });
        assert_eq!(result(rig.start(&connect)), Ok(0));
        rig.effects();
        (rig, socket)
    }

    /// Makes a call, and grants any port that it asks for.
    fn start(&mut self, call: &Call) -> Outcome {
        let outcome = self.process.call(self.now, &mut self.memory, call);
        while let Some(frame) = self.process.poll_frame() {
            if let Frame::Control(Control::Bind { socket, .. }) = frame {
                self.hear(Frame::Control(Control::Bound { socket, port: Ok(49152) }));
            }
        }
        outcome
    }

    fn run(&mut self, name: &str, args: &[u64]) -> Result<u64, WsaError> {
        result(self.start(&call(1, name, args)))
    }

    fn ok(&mut self, name: &str, args: &[u64]) -> u64 {
        self.run(name, args).unwrap()
    }

    fn hear(&mut self, frame: Frame) {
        self.process.handle_frame(self.now, &mut self.memory, frame);
    }

    fn stream(&mut self, frame: StreamFrame) {
        self.hear(Frame::Stream(StreamId(1), frame));
    }

    fn data(&mut self, bytes: &'static str) {
        self.stream(StreamFrame::Data { bytes: bytes.into(), mark: None, starved: false });
    }

    fn effects(&mut self) -> Vec<Effect> {
        std::iter::from_fn(|| self.process.poll_effect()).collect()
    }

    fn words(&mut self, width: Width, words: &[u64]) -> u64 {
        let bytes: Vec<_> = words
            .iter()
            .flat_map(|word| word.to_le_bytes().into_iter().take(width as usize))
            .collect();
        self.memory.put(&bytes)
    }

    fn word(&self, width: Width, address: u64) -> u64 {
        let bytes = self.memory.get(address, width as usize).unwrap();
        bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
    }
}
