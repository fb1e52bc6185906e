//! Prints the frames in the hex on standard input, without their payloads. It needs no runtime.
//!
//! ```sh
//! echo 564c4e31 01 08 0000 00000000 00000008 0000000000000000 0000000000000007 | cargo run --example inspect
//! ```

use bytes::Bytes;
use vln_protocol::limits::MAX_PAYLOAD;
use vln_protocol::wire::{self, Header};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let hex: String = std::io::read_to_string(std::io::stdin())?.split_whitespace().collect();
    let mut bytes = Bytes::from(data_encoding::HEXLOWER_PERMISSIVE.decode(hex.as_bytes())?);
    while !bytes.is_empty() {
        let len = Header::parse(&bytes, MAX_PAYLOAD)?.frame_len().min(bytes.len());
        let (header, frame) = wire::decode(bytes.split_to(len), MAX_PAYLOAD)?;
        println!("{} {frame:?}", header.counter);
    }
    Ok(())
}
