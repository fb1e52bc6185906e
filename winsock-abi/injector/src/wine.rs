//! A quicker way to a socket under Wine.
//!
//! Wine asks its server about every read and write of a socket, which doubles a game's round trip.
//! The same descriptor as a plain file goes straight to the kernel.

use std::net::TcpStream;
use std::os::windows::io::{AsRawSocket, FromRawHandle, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE, HANDLE};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};

/// When this is set, a game under Wine takes the path that it would on Windows.
const PLAIN_VARIABLE: &str = "VLAN_PLAIN_SOCKETS";

const SYNCHRONIZE: u32 = 0x0010_0000;

type ToDescriptor = unsafe extern "C" fn(usize, u32, *mut i32, *mut u32) -> i32;
type ToHandle = unsafe extern "C" fn(i32, u32, u32, *mut HANDLE) -> i32;

/// `None` on Windows. A descriptor stays open until this process ends, which is with its game.
pub(crate) fn as_file(socket: &TcpStream) -> Option<OwnedHandle> {
    std::env::var_os(PLAIN_VARIABLE).is_none().then_some(())?;
    let (mut descriptor, mut file) = (0, null_mut());
    // SAFETY: the names are terminated, the signatures are those of Wine's `server.h`, and a new
    // handle is ours alone.
    unsafe {
        let ntdll = GetModuleHandleA(c"ntdll.dll".as_ptr().cast());
        let find = |name: &std::ffi::CStr| GetProcAddress(ntdll, name.as_ptr().cast());
        let to_descriptor: ToDescriptor = std::mem::transmute(find(c"wine_server_handle_to_fd")?);
        let to_handle: ToHandle = std::mem::transmute(find(c"wine_server_fd_to_handle")?);
        let made = to_descriptor(socket.as_raw_socket() as usize, 0, &mut descriptor, null_mut())
            == 0
            && to_handle(descriptor, GENERIC_READ | GENERIC_WRITE | SYNCHRONIZE, 0, &mut file) == 0;
        made.then(|| OwnedHandle::from_raw_handle(file))
    }
}
