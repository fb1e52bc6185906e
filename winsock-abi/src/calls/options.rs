//! `getsockopt` and `setsockopt`.

use std::net::Ipv4Addr;

use socket_switch::{Description, Kind, Operation, Setting};

use super::protocols::{NSPROTO_IPX, Protocol};
use crate::address::{IPX_NETWORK, ipx_node};
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, ZERO, finish, on};
use crate::state::Entry;
use crate::{Library, WsaError};

const SOL_SOCKET: i32 = 0xffff;
const IPPROTO_IP: i32 = 0;
const IPPROTO_TCP: i32 = 6;
const SO_OPENTYPE: i32 = 0x7008;

#[derive(Clone, Copy)]
enum Meaning {
    Switch(Setting),
    Number(Setting),
    Linger,
    DontLinger,
    JoinGroup,
    LeaveGroup,
    FilterType,
    StopFiltering,
    /// Needed on Windows after `AcceptEx` and `ConnectEx`. Our sockets are already up to date.
    UpdateContext,
    ProtocolInfo {
        wide: bool,
    },
    IpxAddress,
    ReadOnly(fn(Kind, &Description) -> u32),
}

fn meaning(cx: &Context, kind: Kind) -> Result<Meaning> {
    use Meaning::*;
    let (level, mut name) = (cx.int(1), cx.int(2));
    let transport = kind.transport();
    if level == IPPROTO_IP && cx.call.function.libraries() == [Library::Wsock32] {
        // Winsock 1 took its numbers from BSD's multicast patches.
        name = match name {
            2..=6 => name + 7,
            7 => 4,
            8 => 3,
            9 => 14,
            other => other,
        };
    }
    let has_level = match level {
        SOL_SOCKET => true,
        IPPROTO_IP => transport.is_internet(),
        IPPROTO_TCP => kind == Kind::Tcp,
        NSPROTO_IPX => !transport.is_internet(),
        _ => false,
    };
    has_level.ok_or(WsaError::WSAEINVAL)?;
    let (stream, datagram) = (transport.is_stream(), !transport.is_stream());
    let max_size = ReadOnly(|kind, _| kind.max_datagram().map_or(u32::MAX, |size| size as u32));
    Ok(match (level, name) {
        (SOL_SOCKET, 0x0001) => Switch(Setting::Debug),
        (SOL_SOCKET, 0x0002) if stream => ReadOnly(|_, socket| socket.listening.into()),
        (SOL_SOCKET, 0x0004) => Switch(Setting::ReuseAddress),
        (SOL_SOCKET, -0x0005) => Switch(Setting::ExclusiveAddress),
        (SOL_SOCKET, 0x0008) if stream => Switch(Setting::KeepAlive),
        (SOL_SOCKET, 0x0010) => Switch(Setting::DontRoute),
        (SOL_SOCKET, 0x0020) if datagram => Switch(Setting::Broadcast),
        (SOL_SOCKET, 0x0080) if stream => Linger,
        (SOL_SOCKET, -0x0081) if stream => DontLinger,
        (SOL_SOCKET, 0x0100) if stream => Switch(Setting::UrgentInline),
        (SOL_SOCKET, 0x1001) => Number(Setting::SendBuffer),
        (SOL_SOCKET, 0x1002) => Number(Setting::ReceiveBuffer),
        (SOL_SOCKET, 0x1005) => Number(Setting::SendTimeout),
        (SOL_SOCKET, 0x1006) => Number(Setting::ReceiveTimeout),
        (SOL_SOCKET, 0x1007) => {
            ReadOnly(|_, socket| socket.error.map_or(0, |e| WsaError::from(e).0))
        }
        (SOL_SOCKET, 0x1008) => ReadOnly(|kind, _| Protocol::of(kind).socket_type as u32),
        (SOL_SOCKET, 0x2003) | (NSPROTO_IPX, 0x4006) => max_size,
        (SOL_SOCKET, 0x2004 | 0x2005) => ProtocolInfo { wide: name == 0x2005 },
        (SOL_SOCKET, 0x700b | 0x7010) if stream => UpdateContext,
        (SOL_SOCKET, 0x700c) => {
            ReadOnly(|_, socket| socket.connected_for.map_or(u32::MAX, |t| t.as_secs() as u32))
        }
        (IPPROTO_TCP, 1) => Switch(Setting::NoDelay),
        (IPPROTO_IP, 3) => Number(Setting::TypeOfService),
        (IPPROTO_IP, 4) => Number(Setting::Ttl),
        (IPPROTO_IP, 9) if datagram => Number(Setting::MulticastInterface),
        (IPPROTO_IP, 10) if datagram => Number(Setting::MulticastTtl),
        (IPPROTO_IP, 11) if datagram => Switch(Setting::MulticastLoop),
        (IPPROTO_IP, 12) if datagram => JoinGroup,
        (IPPROTO_IP, 13) if datagram => LeaveGroup,
        (IPPROTO_IP, 14) => Switch(Setting::DontFragment),
        (NSPROTO_IPX, 0x4000) => Number(Setting::PacketType),
        (NSPROTO_IPX, 0x4001) => FilterType,
        (NSPROTO_IPX, 0x4003) => StopFiltering,
        (NSPROTO_IPX, 0x4004) => Switch(Setting::ExtendedAddress),
        (NSPROTO_IPX, 0x4007) => IpxAddress,
        (NSPROTO_IPX, 0x400d) => ReadOnly(|_, _| 1),
        (NSPROTO_IPX, 0x400f) => Switch(Setting::ReceiveBroadcast),
        _ => return Err(WsaError::WSAENOPROTOOPT),
    })
}

/// `setsockopt`
pub(crate) fn set(cx: &mut Context) -> Flow {
    if (cx.int(1), cx.int(2)) == (SOL_SOCKET, SO_OPENTYPE) {
        cx.state.thread(cx.call.thread).open_type = read_value(cx)?;
        return ZERO;
    }
    let socket = cx.socket(0)?;
    let id = socket.id;
    let both = move |first, second| on(id, first, move |_: &mut Context, ()| finish(id, second));
    let operation = match meaning(cx, socket.kind) {
        Err(error) => return refuse(cx, error),
        Ok(Meaning::Switch(setting)) => {
            let on = read_value(cx)? != 0;
            if setting == Setting::ExtendedAddress {
                cx.state.handles.insert(socket.handle, Entry { extended_address: on, ..socket });
            }
            Operation::Set(setting, on.into())
        }
        Ok(Meaning::Number(setting)) => Operation::Set(setting, read_value(cx)?),
        Ok(Meaning::DontLinger) => Operation::Set(Setting::Linger, (read_value(cx)? == 0).into()),
        Ok(Meaning::Linger) => {
            (cx.int(4) >= 4).ok_or(WsaError::WSAEFAULT)?;
            let linger = read_value(cx)?;
            let on = Operation::Set(Setting::Linger, (linger & 0xffff != 0).into());
            return both(on, Operation::Set(Setting::LingerSeconds, linger >> 16));
        }
        Ok(Meaning::FilterType) => {
            let filter = Operation::Set(Setting::FilterType, read_value(cx)?);
            return both(filter, Operation::Set(Setting::Filtering, 1));
        }
        Ok(Meaning::StopFiltering) => Operation::Set(Setting::Filtering, 0),
        Ok(Meaning::JoinGroup) => Operation::JoinGroup(read_group(cx)?),
        Ok(Meaning::LeaveGroup) => Operation::LeaveGroup(read_group(cx)?),
        Ok(Meaning::UpdateContext) => return ZERO,
        Ok(_) => return Err(WsaError::WSAENOPROTOOPT),
    };
    finish(id, operation)
}

/// `getsockopt`
pub(crate) fn get(cx: &mut Context) -> Flow {
    if (cx.int(1), cx.int(2)) == (SOL_SOCKET, SO_OPENTYPE) {
        let open_type = cx.state.thread(cx.call.thread).open_type;
        return write_number(cx, open_type);
    }
    let Entry { id, kind, .. } = cx.socket(0)?;
    let meaning = match meaning(cx, kind) {
        Ok(meaning) => meaning,
        Err(error) => return refuse(cx, error),
    };
    on(id, Operation::Describe, move |cx: &mut Context, socket: Box<Description>| {
        let (options, mut image) = (socket.options, cx.image());
        match meaning {
            Meaning::Switch(setting) | Meaning::Number(setting) => {
                return write_number(cx, options[setting]);
            }
            Meaning::DontLinger => {
                return write_number(cx, (!options.is_on(Setting::Linger)).into());
            }
            Meaning::FilterType => return write_number(cx, options[Setting::FilterType]),
            Meaning::ReadOnly(read) => return write_number(cx, read(kind, &socket)),
            Meaning::Linger => {
                image
                    .u16(options[Setting::Linger] as u16)
                    .u16(options[Setting::LingerSeconds] as u16);
            }
            Meaning::ProtocolInfo { wide } => Protocol::of(kind).describe(&mut image, wide, 0),
            Meaning::IpxAddress => {
                (cx.read_u32(cx.arg(3))? == 0).ok_or(WsaError::ERROR_NO_DATA)?;
                let node = ipx_node(cx.state.config.adapter.address);
                let max_packet = Kind::Ipx.max_datagram().unwrap_or(0) as u32;
                // Not a WAN link; up; 100 Mbit/s in hundreds of bits.
                image
                    .u32s(&[0])
                    .bytes(&IPX_NETWORK)
                    .bytes(&node)
                    .bytes(&[0, 1])
                    .u32s(&[max_packet, 1_000_000]);
            }
            _ => return Err(WsaError::WSAENOPROTOOPT),
        }
        cx.fill(cx.arg(3), cx.arg(4), &image)?.ok_or(WsaError::WSAEFAULT)?;
        cx.write_u32(cx.arg(4), image.len() as u32).and(ZERO)
    })
}

fn refuse(cx: &Context, error: WsaError) -> Flow {
    cx.unsupported(format!("socket option {:#x}/{:#x}", cx.uint(1), cx.uint(2)), error)
}

/// Old games pass switches as a `char`.
fn read_value(cx: &Context) -> Result<u32> {
    (cx.int(4) >= 1).ok_or(WsaError::WSAEFAULT)?;
    let mut bytes = [0; 4];
    cx.read_into(cx.arg(3), &mut bytes[..cx.int(4).min(4) as usize])?;
    Ok(u32::from_le_bytes(bytes))
}

fn write_number(cx: &mut Context, value: u32) -> Flow {
    let len = (cx.read_u32(cx.arg(4))? as i32).clamp(0, 4) as usize;
    (len == 4 || (len > 0 && value <= 0xff)).ok_or(WsaError::WSAEFAULT)?;
    cx.write(cx.arg(3), &value.to_le_bytes()[..len])?;
    cx.write_u32(cx.arg(4), len as u32).and(ZERO)
}

/// The group of an `ip_mreq` whose interface is ours or any.
fn read_group(cx: &Context) -> Result<Ipv4Addr> {
    (cx.int(4) >= 8).ok_or(WsaError::WSAEFAULT)?;
    let [a, b, c, d, interface @ ..] = cx.read::<8>(cx.arg(3))?;
    // An interface's index is passed as an address in 0.0.0.0/8.
    let ours =
        matches!(interface[0], 0 | 127) || cx.state.config.adapter.address.octets() == interface;
    ours.ok_or(WsaError::WSAEADDRNOTAVAIL)?;
    Ok(Ipv4Addr::new(a, b, c, d))
}
