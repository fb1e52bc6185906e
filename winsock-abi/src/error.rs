use socket_switch::Error;

use crate::Fault;

/// A Winsock or Win32 error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WsaError(pub u32);

pub(crate) type Result<T> = std::result::Result<T, WsaError>;

macro_rules! errors {
    ($($name:ident = $code:literal,)*) => {
        impl WsaError {
            $(pub const $name: Self = Self($code);)*

            /// The name in Windows' headers.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($code => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

errors! {
    WSA_NOT_ENOUGH_MEMORY = 8,
    ERROR_NOT_SUPPORTED = 50,
    WSA_INVALID_PARAMETER = 87,
    ERROR_BUFFER_OVERFLOW = 111,
    ERROR_INSUFFICIENT_BUFFER = 122,
    ERROR_NO_DATA = 232,
    WSA_OPERATION_ABORTED = 995,
    WSA_IO_INCOMPLETE = 996,
    WSA_IO_PENDING = 997,
    WSAEINTR = 10004,
    WSAEACCES = 10013,
    WSAEFAULT = 10014,
    WSAEINVAL = 10022,
    WSAEMFILE = 10024,
    WSAEWOULDBLOCK = 10035,
    WSAEINPROGRESS = 10036,
    WSAEALREADY = 10037,
    WSAENOTSOCK = 10038,
    WSAEMSGSIZE = 10040,
    WSAEPROTOTYPE = 10041,
    WSAENOPROTOOPT = 10042,
    WSAEPROTONOSUPPORT = 10043,
    WSAESOCKTNOSUPPORT = 10044,
    WSAEOPNOTSUPP = 10045,
    WSAEAFNOSUPPORT = 10047,
    WSAEADDRINUSE = 10048,
    WSAEADDRNOTAVAIL = 10049,
    WSAENETDOWN = 10050,
    WSAENETUNREACH = 10051,
    WSAECONNABORTED = 10053,
    WSAECONNRESET = 10054,
    WSAENOBUFS = 10055,
    WSAEISCONN = 10056,
    WSAENOTCONN = 10057,
    WSAESHUTDOWN = 10058,
    WSAETIMEDOUT = 10060,
    WSAECONNREFUSED = 10061,
    WSASYSNOTREADY = 10091,
    WSAVERNOTSUPPORTED = 10092,
    WSANOTINITIALISED = 10093,
    WSATYPE_NOT_FOUND = 10109,
    WSAHOST_NOT_FOUND = 11001,
    WSATRY_AGAIN = 11002,
    WSANO_DATA = 11004,
}

impl From<Fault> for WsaError {
    fn from(_: Fault) -> Self {
        Self::WSAEFAULT
    }
}

impl From<Error> for WsaError {
    fn from(error: Error) -> Self {
        match error {
            Error::WouldBlock => Self::WSAEWOULDBLOCK,
            Error::NotSocket => Self::WSAENOTSOCK,
            Error::Invalid => Self::WSAEINVAL,
            Error::NotSupported => Self::WSAEOPNOTSUPP,
            Error::AlreadyConnecting => Self::WSAEALREADY,
            Error::AlreadyConnected => Self::WSAEISCONN,
            Error::NotConnected => Self::WSAENOTCONN,
            Error::ShutDown => Self::WSAESHUTDOWN,
            Error::AddressInUse => Self::WSAEADDRINUSE,
            Error::AddressNotAvailable => Self::WSAEADDRNOTAVAIL,
            Error::Denied => Self::WSAEACCES,
            Error::TooLarge => Self::WSAEMSGSIZE,
            Error::Unreachable => Self::WSAENETUNREACH,
            Error::Refused => Self::WSAECONNREFUSED,
            Error::TimedOut => Self::WSAETIMEDOUT,
            Error::Reset => Self::WSAECONNRESET,
            Error::NetworkDown => Self::WSAENETDOWN,
            Error::TooManySockets => Self::WSAEMFILE,
            Error::Exhausted => Self::WSAENOBUFS,
            Error::Interrupted => Self::WSAEINTR,
        }
    }
}
