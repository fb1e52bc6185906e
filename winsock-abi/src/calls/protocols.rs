//! The protocols that a room offers.

use socket_switch::Kind;

use crate::WsaError;
use crate::address::layout;
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, give};
use crate::image::Image;

pub(crate) const NSPROTO_IPX: i32 = 1000;

// Offsets in `WSAPROTOCOL_INFO`.
pub(crate) const INFO_FAMILY: u64 = 76;
pub(crate) const INFO_TYPE: u64 = 88;
pub(crate) const INFO_PROTOCOL: u64 = 92;
pub(crate) const INFO_RESERVED: u64 = 112;

// Service flags, the same in both generations of the structure.
const CONNECTIONLESS: u32 = 0x01;
const RELIABLE: u32 = 0x02 | 0x04;
const MESSAGES: u32 = 0x08;
const PSEUDO_STREAM: u32 = 0x10;
const GRACEFUL_CLOSE: u32 = 0x20;
const URGENT: u32 = 0x40;
const BROADCAST: u32 = 0x200;
const MULTICAST: u32 = 0x400;

/// Protocol numbers in a filter that are looked at.
const MAX_FILTER: u64 = 256;

pub(crate) struct Protocol {
    pub(crate) kind: Kind,
    pub(crate) socket_type: i32,
    pub(crate) number: i32,
    flags: u32,
    name: &'static str,
}

const fn protocol(
    kind: Kind,
    socket_type: i32,
    number: i32,
    flags: u32,
    name: &'static str,
) -> Protocol {
    Protocol { kind, socket_type, number, flags, name }
}

/// Games look for the name "IPX".
pub(crate) static PROTOCOLS: [Protocol; 7] = [
    protocol(Kind::Tcp, 1, 6, RELIABLE | GRACEFUL_CLOSE | URGENT, "TCP/IP"),
    protocol(Kind::Udp, 2, 17, CONNECTIONLESS | MESSAGES | BROADCAST | MULTICAST, "UDP/IP"),
    protocol(Kind::Ipx, 2, NSPROTO_IPX, CONNECTIONLESS | MESSAGES | BROADCAST, "IPX"),
    protocol(Kind::SpxMessages, 5, 1256, RELIABLE | MESSAGES, "SPX"),
    protocol(Kind::SpxStream, 1, 1256, RELIABLE | PSEUDO_STREAM, "SPX (stream)"),
    protocol(Kind::SpxMessages, 5, 1257, RELIABLE | MESSAGES | GRACEFUL_CLOSE, "SPX II"),
    protocol(
        Kind::SpxStream,
        1,
        1257,
        RELIABLE | PSEUDO_STREAM | GRACEFUL_CLOSE,
        "SPX II (stream)",
    ),
];

impl Protocol {
    pub(crate) fn of(kind: Kind) -> &'static Self {
        PROTOCOLS.iter().find(|protocol| protocol.kind == kind).expect("every kind is listed")
    }

    pub(crate) fn family(&self) -> i32 {
        layout(self.kind).0.into()
    }

    /// An IPX socket's protocol number also gives its packet type.
    pub(crate) fn further_numbers(&self) -> i32 {
        if self.kind == Kind::Ipx { 255 } else { 0 }
    }

    /// Appends a `WSAPROTOCOL_INFO`.
    pub(crate) fn describe(&self, image: &mut Image, wide: bool, reserved: u32) {
        let entry =
            PROTOCOLS.iter().position(|other| std::ptr::eq(other, self)).unwrap_or(0) as u32 + 1;
        image.u32s(&[self.flags, 0, 0, 0, 0]).bytes(b"vlan virtual LAN");
        image.u32s(&[entry, 1, entry, 0, 0, 0, 0, 0, 0, 2]).u32s(&self.addressing());
        image.u32s(&[self.further_numbers() as u32, 0, 0, self.message_size(), reserved]);
        image.text_array(self.name, wide, if wide { 512 } else { 256 });
    }

    fn addressing(&self) -> [u32; 5] {
        let size = layout(self.kind).1 as u32;
        [self.family() as u32, 16, size, self.socket_type as u32, self.number as u32]
    }

    fn message_size(&self) -> u32 {
        let unlimited = if self.kind == Kind::SpxMessages { u32::MAX } else { 0 };
        self.kind.max_datagram().map_or(unlimited, |size| size as u32)
    }
}

/// `WSAEnumProtocols`
pub(crate) fn enumerate(cx: &mut Context) -> Flow {
    let (protocols, mut image) = (wanted(cx)?, cx.image());
    protocols.iter().for_each(|protocol| protocol.describe(&mut image, cx.is_wide(), 0));
    hand_over(cx, &image, protocols.len(), WsaError::WSAENOBUFS)
}

/// `EnumProtocols`
pub(crate) fn enumerate_old(cx: &mut Context) -> Flow {
    let (protocols, mut image) = (wanted(cx)?, cx.image());
    let entry = |p: &&Protocol| {
        image.u32s(&[p.flags]).u32s(&p.addressing()).u32s(&[p.message_size()]).slot()
    };
    let names: Vec<_> = protocols.iter().map(entry).collect();
    for (slot, protocol) in names.into_iter().zip(&protocols) {
        image.aim(slot).text(protocol.name, cx.is_wide());
    }
    hand_over(cx, &image, protocols.len(), WsaError::ERROR_INSUFFICIENT_BUFFER)
}

fn wanted(cx: &Context) -> Result<Vec<&'static Protocol>> {
    let (filter, mut numbers) = (cx.arg(0), Vec::new());
    for index in (0..MAX_FILTER).take_while(|_| filter != 0) {
        match cx.read_u32(filter + 4 * index)? {
            0 => break,
            number => numbers.push(number as i32),
        }
    }
    Ok(PROTOCOLS.iter().filter(|p| filter == 0 || numbers.contains(&p.number)).collect())
}

fn hand_over(cx: &mut Context, image: &Image, count: usize, too_small: WsaError) -> Flow {
    cx.fill(cx.arg(1), cx.arg(2), image)?.ok_or(too_small)?;
    give(count as u64)
}
