//! bincode for control messages and envelopes, with the limit that makes it safe on any input.

use bincode::config::{Config, standard};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Without a limit, nine bytes can make bincode allocate until the process aborts.
const LIMIT: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a packed message is damaged or of another version")]
pub struct Damaged;

pub fn pack(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, config()).expect("our messages have known lengths")
}

/// Fails unless `bytes` is exactly one `T`.
pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Damaged> {
    match bincode::serde::decode_from_slice(bytes, config()) {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        _ => Err(Damaged),
    }
}

fn config() -> impl Config {
    standard().with_limit::<LIMIT>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn huge_lengths_and_trailing_bytes_are_refused() {
        assert_eq!(unpack::<String>(&[253, 255, 255, 255, 255, 255, 255, 255, 127]), Err(Damaged));
        assert_eq!(unpack::<u8>(&[1, 2]), Err(Damaged));
        assert_eq!(unpack::<String>(&pack(&"ok")).as_deref(), Ok("ok"));
    }
}
