//! A packet is its version in one byte, the match's tag in eight, and the rest packed.

use serde::{Deserialize, Serialize};
use vln_protocol::packed::{pack, unpack};

use super::Failure;
use super::telemetry::Stamp;
use crate::Setup;

/// It covers GGRS's messages too, so a new GGRS may raise it.
const VERSION: u8 = 1;

const MAX_LEN: usize = 1100;

#[derive(Serialize, Deserialize)]
pub(super) struct Packet {
    pub(super) number: u32,
    pub(super) body: Body,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Body {
    Hello(Hello),
    Status(Status),
    Ggrs(Vec<u8>),
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Hello {
    pub(super) simulation: String,
    pub(super) setup: Setup,
    pub(super) side: u8,
}

/// Each checksum is repeated until it has been checked, so a desync is found at its very frame.
#[derive(Serialize, Deserialize)]
pub(super) struct Status {
    pub(super) stamp: Stamp,
    pub(super) pace: i16,
    pub(super) checked: u32,
    pub(super) first: u32,
    pub(super) checksums: Vec<u32>,
}

impl Packet {
    pub(super) fn write(&self, tag: u64) -> Vec<u8> {
        [&[VERSION][..], &tag.to_le_bytes(), &pack(self)].concat()
    }

    pub(super) fn read(tag: u64, bytes: &[u8]) -> Option<Result<Self, Failure>> {
        let (&version, rest) = bytes.split_first().filter(|_| bytes.len() <= MAX_LEN)?;
        let packed = rest.strip_prefix(&tag.to_le_bytes())?;
        if version == VERSION {
            unpack(packed).ok().map(Ok)
        } else {
            Some(Err(Failure::Incompatible))
        }
    }
}
