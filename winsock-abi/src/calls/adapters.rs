//! The IP Helper lists. Each shows one Ethernet adapter, with the room address.

use std::net::SocketAddrV4;

use crate::WsaError;
use crate::address::{AF_INET, AF_INET6, ipx_node, sockaddr_in};
use crate::context::Context;
use crate::flow::{Flow, ZERO};
use crate::image::Image;

const NAME: &str = "{766C616E-0000-4000-8000-00000000A4D0}";
const DESCRIPTION: &str = "vlan";
/// Index 1 is loopback's on Windows.
const INDEX: u32 = 2;
const ETHERNET: u32 = 6;
const BITS_PER_SECOND: u64 = 100_000_000;

/// `GetAdaptersInfo`
pub(crate) fn info(cx: &mut Context) -> Flow {
    let (adapter, mut image) = (&cx.state.config.adapter, cx.image());
    let address_string = |image: &mut Image, address: &str, mask: &str| {
        image.word(0).text_array(address, false, 16).text_array(mask, false, 16).u32s(&[0]).align();
    };
    image.word(0).u32s(&[INDEX]).text_array(NAME, false, 260).text_array(DESCRIPTION, false, 132);
    image
        .u32s(&[6])
        .bytes(&ipx_node(adapter.address))
        .bytes(&[0, 0])
        .u32s(&[INDEX, ETHERNET, 0])
        .word(0);
    address_string(&mut image, &adapter.address.to_string(), &adapter.subnet.mask().to_string());
    // No gateway, DHCP server, WINS servers or lease.
    address_string(&mut image, "0.0.0.0", "0.0.0.0");
    address_string(&mut image, "", "");
    image.u32s(&[0]);
    (0..2).for_each(|_| address_string(&mut image, "", ""));
    image.word(0).word(0);
    hand_over(cx, 0, &image, WsaError::ERROR_BUFFER_OVERFLOW)
}

/// `GetAdaptersAddresses`
pub(crate) fn addresses(cx: &mut Context) -> Flow {
    const UP: u32 = 1;
    const IPV4_ENABLED: u32 = 0x80;
    const MANUAL: u32 = 1;
    const PREFERRED: u32 = 4;
    (cx.uint(0) != AF_INET6.into()).ok_or(WsaError::ERROR_NO_DATA)?;
    (cx.uint(0) == 0 || cx.uint(0) == AF_INET.into()).ok_or(WsaError::WSA_INVALID_PARAMETER)?;
    let (adapter, mut image) = (&cx.state.config.adapter, cx.image());
    let (adapter_size, unicast_size) = if cx.pointer_size() == 4 { (376, 48) } else { (448, 64) };

    let (name, unicast) = (image.u32s(&[adapter_size, INDEX]).word(0).slot(), image.slot());
    let texts = [image.word(0).word(0).word(0).slot(), image.slot(), image.slot()];
    image.bytes(&ipx_node(adapter.address)).bytes(&[0, 0]).u32s(&[
        6,
        IPV4_ENABLED,
        1500,
        ETHERNET,
        UP,
    ]);
    image
        .u32s(&[0; 17])
        .word(0)
        .u64(BITS_PER_SECOND)
        .u64(BITS_PER_SECOND)
        .zeros_until(adapter_size as usize);

    let address = image.aim(unicast).u32s(&[unicast_size, 0]).word(0).slot();
    image.u32s(&[16]).align().u32s(&[MANUAL, MANUAL, PREFERRED, u32::MAX, u32::MAX, u32::MAX]);
    image.bytes(&[adapter.subnet.prefix()]).zeros_until((adapter_size + unicast_size) as usize);
    image
        .aim(address)
        .bytes(&sockaddr_in(SocketAddrV4::new(adapter.address, 0)))
        .aim(name)
        .text(NAME, false);
    for slot in texts {
        image.aim(slot).text(DESCRIPTION, true);
    }
    hand_over(cx, 3, &image, WsaError::ERROR_BUFFER_OVERFLOW)
}

/// `GetIpAddrTable`
pub(crate) fn address_table(cx: &mut Context) -> Flow {
    const PRIMARY: u16 = 1;
    let (adapter, mut image) = (&cx.state.config.adapter, cx.image());
    image
        .u32s(&[1])
        .bytes(&adapter.address.octets())
        .u32s(&[INDEX])
        .bytes(&adapter.subnet.mask().octets());
    // The broadcast field holds only the address's last bit.
    image.u32s(&[1, 65_535]).u16(0).u16(PRIMARY);
    hand_over(cx, 0, &image, WsaError::ERROR_INSUFFICIENT_BUFFER)
}

/// The buffer is argument `at`, and a pointer to its size the next.
fn hand_over(cx: &mut Context, at: usize, image: &Image, too_small: WsaError) -> Flow {
    let fits =
        cx.fill(cx.arg(at), cx.arg(at + 1), image).or(Err(WsaError::WSA_INVALID_PARAMETER))?;
    fits.ok_or(too_small).and(ZERO)
}
