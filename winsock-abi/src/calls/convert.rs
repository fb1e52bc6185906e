//! Byte order, and addresses as text.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddrV4};

use socket_switch::Kind;

use crate::WsaError;
use crate::address::{AF_INET, AF_INET6, sockaddr_in};
use crate::context::Context;
use crate::flow::{Flow, ZERO, give};
use crate::state::Scratch;

/// `htonl` and `ntohl`
pub(crate) fn swap_long(cx: &mut Context) -> Flow {
    give(cx.uint(0).swap_bytes())
}

/// `htons` and `ntohs`
pub(crate) fn swap_short(cx: &mut Context) -> Flow {
    give((cx.uint(0) as u16).swap_bytes())
}

/// `WSAHtonl` and `WSANtohl`
pub(crate) fn store_long(cx: &mut Context) -> Flow {
    cx.socket(0)?;
    cx.write(cx.arg(2), &cx.uint(1).to_be_bytes()).and(ZERO)
}

/// `WSAHtons` and `WSANtohs`
pub(crate) fn store_short(cx: &mut Context) -> Flow {
    cx.socket(0)?;
    cx.write(cx.arg(2), &(cx.uint(1) as u16).to_be_bytes()).and(ZERO)
}

/// `inet_addr`
pub(crate) fn inet_addr(cx: &mut Context) -> Flow {
    let text = cx.read_text(cx.arg(0))?;
    // Windows documents that a single space means 0.0.0.0.
    let address = if text == " " { Some(Ipv4Addr::UNSPECIFIED) } else { parse_classic(&text) };
    give(u32::from_le_bytes(address.unwrap_or(Ipv4Addr::BROADCAST).octets()))
}

/// BSD's notation: one to four numbers in C's bases, the last filling the remaining bytes.
pub(crate) fn parse_classic(text: &str) -> Option<Ipv4Addr> {
    let word = text.split([' ', '\t', '\n', '\x0b', '\x0c', '\r']).next()?;
    let number = |part: &str| {
        let hex = part.strip_prefix("0x").or(part.strip_prefix("0X"));
        let (digits, radix) =
            hex.map_or((part, if part.starts_with('0') { 8 } else { 10 }), |hex| (hex, 16));
        u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
    };
    let parts = word.split('.').map(number).collect::<Option<Vec<_>>>()?;
    let (last, leading) = parts.split_last().filter(|(_, leading)| leading.len() < 4)?;
    let mut octets = last.to_be_bytes();
    for (octet, part) in octets.iter_mut().zip(leading) {
        *octet = u8::try_from(*part).ok().filter(|_| *octet == 0)?;
    }
    Some(octets.into())
}

/// `inet_ntoa`
pub(crate) fn inet_ntoa(cx: &mut Context) -> Flow {
    let mut image = cx.image();
    image.text(&Ipv4Addr::from(cx.uint(0).to_le_bytes()).to_string(), false);
    give(cx.lend(Scratch::Text, &image)?)
}

/// `inet_ntop` and `InetNtopW`
pub(crate) fn inet_ntop(cx: &mut Context) -> Flow {
    let address = match cx.uint(0) as u16 {
        AF_INET => IpAddr::from(cx.read::<4>(cx.arg(1))?),
        AF_INET6 => IpAddr::from(cx.read::<16>(cx.arg(1))?),
        _ => return Err(WsaError::WSAEAFNOSUPPORT),
    };
    let written = cx.write_text(cx.arg(2), cx.arg(3) as usize, &address.to_string());
    written.or(Err(WsaError::WSA_INVALID_PARAMETER)).and(give(cx.arg(2)))
}

/// `inet_pton` and `InetPtonW`
pub(crate) fn inet_pton(cx: &mut Context) -> Flow {
    let text = cx.read_text(cx.arg(1))?;
    let octets = match cx.uint(0) as u16 {
        AF_INET => text.parse().map(|ip: Ipv4Addr| ip.octets().to_vec()),
        AF_INET6 => text.parse().map(|ip: Ipv6Addr| ip.octets().to_vec()),
        _ => return Err(WsaError::WSAEAFNOSUPPORT),
    };
    octets.map_or(ZERO, |octets| cx.write(cx.arg(2), &octets).and(give(true)))
}

/// `WSAAddressToString`
pub(crate) fn address_to_string(cx: &mut Context) -> Flow {
    let address = cx.read_address(Kind::Udp, cx.arg(0), cx.int(1)).or(Err(WsaError::WSAEINVAL))?;
    let text = if address.port() == 0 { address.ip().to_string() } else { address.to_string() };
    let capacity = cx.read_u32(cx.arg(4))? as usize;
    cx.write_u32(cx.arg(4), text.len() as u32 + 1)?;
    cx.write_text(cx.arg(3), capacity, &text).and(ZERO)
}

/// `WSAStringToAddress`
pub(crate) fn string_to_address(cx: &mut Context) -> Flow {
    (cx.int(1) == AF_INET.into()).ok_or(WsaError::WSAEINVAL)?;
    let text = cx.read_text(cx.arg(0))?;
    let (ip, port) = text.split_once(':').unwrap_or((&text, "0"));
    let address = parse_classic(ip).zip(port.parse().ok()).ok_or(WsaError::WSAEINVAL)?;
    let mut image = cx.image();
    image.bytes(&sockaddr_in(SocketAddrV4::new(address.0, address.1)));
    cx.fill(cx.arg(3), cx.arg(4), &image)?.ok_or(WsaError::WSAEFAULT)?;
    cx.write_u32(cx.arg(4), image.len() as u32).and(ZERO)
}
