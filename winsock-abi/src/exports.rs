//! Every export that could touch a socket, a name or the network.

use crate::WsaError;
use crate::calls::*;
use crate::context::Context;
use crate::flow::Flow;
use crate::function::Library::{Dnsapi, Iphlpapi, Mswsock, Ws2_32, Wsock32};
use crate::function::{Convention, Export, Failure, Library, Support};

const BOTH: &[Library] = &[Ws2_32, Wsock32];
const WS1: &[Library] = &[Wsock32];
const WS2: &[Library] = &[Ws2_32];
const EXT: &[Library] = &[Mswsock, Wsock32];
const IP: &[Library] = &[Iphlpapi];
const DNS: &[Library] = &[Dnsapi];

const INT: Convention =
    Convention { failure: Failure::MinusOne, needs_startup: true, clears_error: true };
const PTR: Convention = Convention { failure: Failure::Zero, ..INT };
const CODE: Convention = Convention { failure: Failure::Code, ..INT };
/// Games call these between a failure and `WSAGetLastError`.
const QUIET: Convention = Convention { clears_error: false, ..INT };
const EARLY_INT: Convention = Convention { needs_startup: false, ..QUIET };
const EARLY_PTR: Convention = Convention { failure: Failure::Zero, ..EARLY_INT };
const EARLY_CODE: Convention = Convention { failure: Failure::Code, ..EARLY_INT };

type Handler = fn(&mut Context) -> Flow;
type Name = &'static str;
type In = &'static [Library];

const fn call(
    libraries: In,
    ordinal: u16,
    name: Name,
    signature: Name,
    convention: Convention,
    handler: Handler,
) -> Export {
    Export { name, libraries, ordinal, signature, convention, support: Support::Virtual, handler }
}

const fn pure(
    libraries: In,
    ordinal: u16,
    name: Name,
    signature: Name,
    handler: Handler,
) -> Export {
    Export {
        support: Support::Pure,
        ..call(libraries, ordinal, name, signature, EARLY_INT, handler)
    }
}

const fn unsupported(
    libraries: In,
    ordinal: u16,
    name: Name,
    arity: usize,
    convention: Convention,
) -> Export {
    let handler: Handler = |cx| {
        let function = cx.call.function;
        let helper = function.libraries() == IP;
        let error = if helper { WsaError::ERROR_NOT_SUPPORTED } else { WsaError::WSAEOPNOTSUPP };
        cx.unsupported(function.name().into(), error)
    };
    let signature = "xxxxxxxxxxxx".split_at(arity).0;
    Export {
        support: Support::Unsupported,
        ..call(libraries, ordinal, name, signature, convention, handler)
    }
}

#[rustfmt::skip]
pub(crate) static EXPORTS: &[Export] = &[
    call(BOTH, 1, "accept", "sAx", INT, accept::accept),
    call(BOTH, 2, "bind", "sai", INT, sockets::bind),
    call(BOTH, 3, "closesocket", "s", QUIET, sockets::close),
    call(BOTH, 4, "connect", "sai", INT, sockets::connect),
    call(BOTH, 5, "getpeername", "sAx", INT, sockets::peer_name),
    call(BOTH, 6, "getsockname", "sAx", INT, sockets::own_name),
    call(WS2, 7, "getsockopt", "sxxxx", INT, options::get),
    call(WS1, 7, "getsockopt", "sxxxx", INT, options::get),
    pure(BOTH, 8, "htonl", "x", convert::swap_long),
    pure(BOTH, 9, "htons", "x", convert::swap_short),
    call(BOTH, 10, "ioctlsocket", "sxx", INT, ioctl::ioctlsocket),
    call(BOTH, 11, "inet_addr", "z", EARLY_INT, convert::inet_addr),
    call(BOTH, 12, "inet_ntoa", "x", EARLY_PTR, convert::inet_ntoa),
    call(BOTH, 13, "listen", "si", INT, sockets::listen),
    pure(BOTH, 14, "ntohl", "x", convert::swap_long),
    pure(BOTH, 15, "ntohs", "x", convert::swap_short),
    call(BOTH, 16, "recv", "sxix", INT, receive::recv),
    call(BOTH, 17, "recvfrom", "sxixAx", INT, receive::recv),
    call(BOTH, 18, "select", "iffft", INT, select::select),
    call(BOTH, 19, "send", "sxix", INT, send::send),
    call(BOTH, 20, "sendto", "sxixai", INT, send::send),
    call(WS2, 21, "setsockopt", "sxxxi", INT, options::set),
    call(WS1, 21, "setsockopt", "sxxxi", INT, options::set),
    call(BOTH, 22, "shutdown", "si", INT, sockets::shutdown),
    call(BOTH, 23, "socket", "iii", INT, open::socket),
    call(BOTH, 51, "gethostbyaddr", "xii", PTR, |cx| lookup::now(cx, lookup::HOST_BY_ADDRESS)),
    call(BOTH, 52, "gethostbyname", "z", PTR, |cx| lookup::now(cx, lookup::HOST_BY_NAME)),
    call(BOTH, 53, "getprotobyname", "z", PTR, |cx| lookup::now(cx, lookup::PROTOCOL_BY_NAME)),
    call(BOTH, 54, "getprotobynumber", "i", PTR, |cx| lookup::now(cx, lookup::PROTOCOL_BY_NUMBER)),
    call(BOTH, 55, "getservbyname", "zz", PTR, |cx| lookup::now(cx, lookup::SERVICE_BY_NAME)),
    call(BOTH, 56, "getservbyport", "xz", PTR, |cx| lookup::now(cx, lookup::SERVICE_BY_PORT)),
    call(BOTH, 57, "gethostname", "xi", INT, hosts::own_name),
    call(BOTH, 101, "WSAAsyncSelect", "sxxx", INT, events::async_select),
    call(BOTH, 102, "WSAAsyncGetHostByAddr", "xxxiixi", PTR, |cx| lookup::later(cx, lookup::HOST_BY_ADDRESS)),
    call(BOTH, 103, "WSAAsyncGetHostByName", "xxzxi", PTR, |cx| lookup::later(cx, lookup::HOST_BY_NAME)),
    call(BOTH, 104, "WSAAsyncGetProtoByNumber", "xxixi", PTR, |cx| lookup::later(cx, lookup::PROTOCOL_BY_NUMBER)),
    call(BOTH, 105, "WSAAsyncGetProtoByName", "xxzxi", PTR, |cx| lookup::later(cx, lookup::PROTOCOL_BY_NAME)),
    call(BOTH, 106, "WSAAsyncGetServByPort", "xxxzxi", PTR, |cx| lookup::later(cx, lookup::SERVICE_BY_PORT)),
    call(BOTH, 107, "WSAAsyncGetServByName", "xxzzxi", PTR, |cx| lookup::later(cx, lookup::SERVICE_BY_NAME)),
    call(BOTH, 108, "WSACancelAsyncRequest", "x", INT, lookup::cancel),
    call(BOTH, 109, "WSASetBlockingHook", "x", PTR, startup::set_blocking_hook),
    call(BOTH, 110, "WSAUnhookBlockingHook", "", INT, startup::unhook_blocking_hook),
    pure(BOTH, 111, "WSAGetLastError", "", startup::last_error),
    pure(BOTH, 112, "WSASetLastError", "i", startup::set_last_error),
    call(BOTH, 113, "WSACancelBlockingCall", "", INT, startup::cancel_blocking_call),
    call(BOTH, 114, "WSAIsBlocking", "", EARLY_PTR, startup::is_blocking),
    call(BOTH, 115, "WSAStartup", "xx", EARLY_CODE, startup::startup),
    call(BOTH, 116, "WSACleanup", "", INT, startup::cleanup),
    pure(BOTH, 151, "__WSAFDIsSet", "sf", select::is_set),

    call(WS2, 0, "FreeAddrInfoW", "x", EARLY_INT, addrinfo::free),
    call(WS2, 0, "GetAddrInfoW", "wwxx", CODE, addrinfo::addresses),
    call(WS2, 0, "GetHostNameW", "xi", INT, hosts::own_name),
    call(WS2, 0, "GetNameInfoW", "aixixix", CODE, addrinfo::names),
    call(WS2, 0, "InetNtopW", "ixxi", EARLY_PTR, convert::inet_ntop),
    call(WS2, 0, "InetPtonW", "iwx", EARLY_INT, convert::inet_pton),
    call(WS2, 0, "WSAAccept", "sAxxx", INT, accept::accept),
    call(WS2, 0, "WSAAddressToStringA", "aixxx", INT, convert::address_to_string),
    call(WS2, 0, "WSAAddressToStringW", "aixxx", INT, convert::address_to_string),
    call(WS2, 0, "WSAConnect", "saixxxx", INT, sockets::connect),
    call(WS2, 0, "WSADuplicateSocketA", "six", INT, open::duplicate),
    call(WS2, 0, "WSADuplicateSocketW", "six", INT, open::duplicate),
    call(WS2, 0, "WSAEnumNetworkEvents", "sxx", INT, events::enumerate),
    call(WS2, 0, "WSAEnumProtocolsA", "xxx", INT, protocols::enumerate),
    call(WS2, 0, "WSAEnumProtocolsW", "xxx", INT, protocols::enumerate),
    call(WS2, 0, "WSAEventSelect", "sxx", INT, events::event_select),
    call(WS2, 0, "WSAGetOverlappedResult", "sxxix", PTR, crate::overlapped::result),
    call(WS2, 0, "WSAHtonl", "sxx", INT, convert::store_long),
    call(WS2, 0, "WSAHtons", "sxx", INT, convert::store_short),
    call(WS2, 0, "WSAIoctl", "sxxixixxx", INT, ioctl::wsa_ioctl),
    call(WS2, 0, "WSANtohl", "sxx", INT, convert::store_long),
    call(WS2, 0, "WSANtohs", "sxx", INT, convert::store_short),
    call(WS2, 0, "WSAPoll", "xii", INT, select::poll),
    call(WS2, 0, "WSARecv", "sxixxxx", INT, |cx| receive::wsa_recv(cx, false)),
    call(WS2, 0, "WSARecvDisconnect", "sx", INT, |cx| sockets::shut(cx, true, false)),
    call(WS2, 0, "WSARecvFrom", "sxixxAxxx", INT, |cx| receive::wsa_recv(cx, true)),
    call(WS2, 0, "WSASend", "sxixxxx", INT, |cx| send::wsa_send(cx, false)),
    call(WS2, 0, "WSASendDisconnect", "sx", INT, |cx| sockets::shut(cx, false, true)),
    call(WS2, 0, "WSASendTo", "sxixxaixx", INT, |cx| send::wsa_send(cx, true)),
    call(WS2, 0, "WSASocketA", "iiixxx", INT, open::wsa_socket),
    call(WS2, 0, "WSASocketW", "iiixxx", INT, open::wsa_socket),
    call(WS2, 0, "WSAStringToAddressA", "zixAx", INT, convert::string_to_address),
    call(WS2, 0, "WSAStringToAddressW", "wixAx", INT, convert::string_to_address),
    call(WS2, 0, "freeaddrinfo", "x", EARLY_INT, addrinfo::free),
    call(WS2, 0, "getaddrinfo", "zzxx", CODE, addrinfo::addresses),
    call(WS2, 0, "getnameinfo", "aixixix", CODE, addrinfo::names),
    call(WS2, 0, "inet_ntop", "ixxi", EARLY_PTR, convert::inet_ntop),
    call(WS2, 0, "inet_pton", "izx", EARLY_INT, convert::inet_pton),

    call(EXT, 1107, "WSARecvEx", "sxix", INT, receive::recv_ex),
    call(EXT, 1111, "EnumProtocolsA", "xxx", INT, protocols::enumerate_old),
    call(EXT, 1112, "EnumProtocolsW", "xxx", INT, protocols::enumerate_old),
    call(EXT, 1141, "AcceptEx", "ssxiiixx", PTR, accept::accept_ex),
    call(EXT, 1142, "GetAcceptExSockaddrs", "xiiixxxx", EARLY_INT, accept::accepted_addresses),
    call(&[], 0, "ConnectEx", "saixixx", PTR, sockets::connect_ex),

    call(IP, 0, "GetAdaptersAddresses", "ixxxx", EARLY_CODE, adapters::addresses),
    call(IP, 0, "GetAdaptersInfo", "xx", EARLY_CODE, adapters::info),
    call(IP, 0, "GetIpAddrTable", "xxi", EARLY_CODE, adapters::address_table),

    unsupported(WS2, 0, "GetAddrInfoExA", 10, CODE),
    unsupported(WS2, 0, "GetAddrInfoExW", 10, CODE),
    unsupported(WS2, 0, "SetAddrInfoExA", 12, CODE),
    unsupported(WS2, 0, "SetAddrInfoExW", 12, CODE),
    unsupported(WS2, 0, "WSAConnectByList", 8, PTR),
    unsupported(WS2, 0, "WSAConnectByNameA", 9, PTR),
    unsupported(WS2, 0, "WSAConnectByNameW", 9, PTR),
    unsupported(WS2, 0, "WSAGetQOSByName", 3, PTR),
    unsupported(WS2, 0, "WSAJoinLeaf", 8, INT),
    unsupported(WS2, 0, "WSALookupServiceBeginA", 3, INT),
    unsupported(WS2, 0, "WSALookupServiceBeginW", 3, INT),
    unsupported(WS2, 0, "WSAProviderConfigChange", 3, INT),
    unsupported(WS2, 0, "WSASendMsg", 6, INT),
    unsupported(WS2, 0, "WSASetServiceA", 3, INT),
    unsupported(WS2, 0, "WSASetServiceW", 3, INT),
    unsupported(WS1, 1001, "WsControl", 6, EARLY_CODE),
    unsupported(EXT, 1102, "rcmd", 6, INT),
    unsupported(EXT, 1103, "rexec", 6, INT),
    unsupported(EXT, 1104, "rresvport", 1, INT),
    unsupported(EXT, 1109, "GetAddressByNameA", 10, INT),
    unsupported(EXT, 1110, "GetAddressByNameW", 10, INT),
    unsupported(EXT, 1117, "SetServiceA", 6, INT),
    unsupported(EXT, 1118, "SetServiceW", 6, INT),
    unsupported(EXT, 1119, "GetServiceA", 7, INT),
    unsupported(EXT, 1120, "GetServiceW", 7, INT),
    unsupported(EXT, 1140, "TransmitFile", 7, PTR),
    unsupported(IP, 0, "GetBestInterface", 2, EARLY_CODE),
    unsupported(IP, 0, "GetBestRoute", 3, EARLY_CODE),
    unsupported(IP, 0, "GetIpForwardTable", 3, EARLY_CODE),
    unsupported(IP, 0, "GetIpNetTable", 3, EARLY_CODE),
    unsupported(IP, 0, "GetNetworkParams", 2, EARLY_CODE),
    unsupported(IP, 0, "GetUnicastIpAddressTable", 2, EARLY_CODE),
    unsupported(IP, 0, "Icmp6CreateFile", 0, EARLY_INT),
    unsupported(IP, 0, "IcmpCreateFile", 0, EARLY_INT),
    unsupported(IP, 0, "SendARP", 4, EARLY_CODE),
    unsupported(DNS, 0, "DnsQueryEx", 3, EARLY_CODE),
    unsupported(DNS, 0, "DnsQuery_A", 6, EARLY_CODE),
    unsupported(DNS, 0, "DnsQuery_UTF8", 6, EARLY_CODE),
    unsupported(DNS, 0, "DnsQuery_W", 6, EARLY_CODE),
];
