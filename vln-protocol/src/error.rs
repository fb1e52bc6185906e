//! Why a link must close.

/// Bytes that are not a `vln/1` frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the frame does not start with VLN1")]
    Magic,
    #[error("the frame has version {0}")]
    Version(u8),
    #[error("the frame has unknown type {0}")]
    Type(u8),
    #[error("the frame has flags {0:#06x}, which its type does not allow")]
    Flags(u16),
    #[error("the frame declares {declared} bytes, above the limit of {limit}")]
    TooLarge { declared: u32, limit: usize },
    #[error("the frame's length does not match its contents")]
    Length,
    #[error("the frame has an impossible {0}")]
    Field(&'static str),
}

/// The part of a HELLO that is not what signaling agreed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("room")]
    Room,
    #[error("epoch")]
    Epoch,
    #[error("address")]
    Address,
    #[error("player")]
    Player,
}

/// A fault after which nothing more may be sent or received on a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("the peer speaks versions {oldest} to {newest}; one of you needs a newer vlan")]
    Incompatible { oldest: u8, newest: u8 },
    #[error("the peer's HELLO names the wrong {0}")]
    Mismatch(#[from] Mismatch),
    #[error("frame counter {got} came where {expected} was due")]
    Counter { expected: u64, got: u64 },
    #[error("the peer acknowledges nothing, or frames that were never sent")]
    Acknowledgement,
    #[error("the frame counter ran out")]
    CounterExhausted,
    #[error("a frame came on the wrong channel, or before or instead of HELLO")]
    OutOfPlace,
}
