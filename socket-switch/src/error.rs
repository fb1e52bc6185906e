use vln_protocol::ResetCode;
use vln_protocol::local::BindError;

/// Why a request failed. Each has one Winsock error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Wait for readiness, then try again.
    #[error("the operation would block")]
    WouldBlock,
    #[error("no such socket")]
    NotSocket,
    #[error("the socket's state does not allow this")]
    Invalid,
    #[error("this kind of socket cannot do that")]
    NotSupported,
    #[error("the socket is already connecting")]
    AlreadyConnecting,
    #[error("the socket is already connected")]
    AlreadyConnected,
    #[error("the socket is not connected")]
    NotConnected,
    #[error("that direction was shut down")]
    ShutDown,
    #[error("the port is in use")]
    AddressInUse,
    #[error("the address cannot be used here")]
    AddressNotAvailable,
    /// Broadcast needs [`Setting::Broadcast`](crate::Setting::Broadcast), or a port is exclusive.
    #[error("not permitted")]
    Denied,
    #[error("the datagram is too large")]
    TooLarge,
    #[error("the address is not in the room")]
    Unreachable,
    #[error("nobody listens there")]
    Refused,
    #[error("no answer came in time")]
    TimedOut,
    #[error("the connection was reset")]
    Reset,
    #[error("the process has lost its member")]
    NetworkDown,
    /// Close a socket first.
    #[error("too many sockets")]
    TooManySockets,
    #[error("too many streams, ports, groups or waiting calls")]
    Exhausted,
    /// The request was cancelled, or its socket was closed while it waited.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// What a connect that was answered with `code` fails with.
    pub(crate) fn of_refusal(code: ResetCode) -> Self {
        match code {
            ResetCode::Closed | ResetCode::Aborted | ResetCode::Refused => Self::Refused,
            ResetCode::Unreachable => Self::Unreachable,
            ResetCode::TimedOut => Self::TimedOut,
            ResetCode::TooManyStreams => Self::Exhausted,
        }
    }
}

impl From<BindError> for Error {
    fn from(error: BindError) -> Self {
        match error {
            BindError::InUse => Self::AddressInUse,
            BindError::Denied => Self::Denied,
            BindError::NotOurs => Self::AddressNotAvailable,
            BindError::NoPortLeft => Self::Exhausted,
        }
    }
}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        use std::io::ErrorKind as Kind;
        let kind = match error {
            Error::WouldBlock => Kind::WouldBlock,
            Error::NotSupported => Kind::Unsupported,
            Error::NotConnected => Kind::NotConnected,
            Error::ShutDown => Kind::BrokenPipe,
            Error::AddressInUse => Kind::AddrInUse,
            Error::AddressNotAvailable => Kind::AddrNotAvailable,
            Error::Denied => Kind::PermissionDenied,
            Error::Unreachable => Kind::NetworkUnreachable,
            Error::Refused => Kind::ConnectionRefused,
            Error::TimedOut => Kind::TimedOut,
            Error::Reset => Kind::ConnectionReset,
            Error::NetworkDown => Kind::NetworkDown,
            Error::TooManySockets | Error::Exhausted => Kind::QuotaExceeded,
            // Callers take `Interrupted` as a reason to try again.
            Error::Interrupted => Kind::ConnectionAborted,
            Error::NotSocket
            | Error::Invalid
            | Error::AlreadyConnecting
            | Error::AlreadyConnected
            | Error::TooLarge => Kind::InvalidInput,
        };
        Self::new(kind, error)
    }
}
