//! A call's view of its arguments, its guest's memory and its process.

use socket_switch::{Kind, Request, SocketId};

use crate::error::Result;
use crate::flow::{Flow, ask};
use crate::image::Image;
use crate::state::{Entry, Job, Scratch, State};
use crate::{Call, Effect, Guest, WsaError};

/// Above any host, service or address in text.
const MAX_TEXT: u64 = 1024;

/// `S` for socket, and positive as an `int`, in which old games keep their sockets.
const HANDLE_TAG: u64 = 0x5300_0000;

pub(crate) struct Context<'a> {
    pub(crate) state: &'a mut State,
    pub(crate) guest: &'a mut dyn Guest,
    pub(crate) call: &'a Call,
}

impl Context<'_> {
    /// A pointer or handle argument. Zero past the function's last.
    pub(crate) fn arg(&self, index: usize) -> u64 {
        if index < self.call.function.arity() {
            self.state.config.width.truncate(self.call.args[index])
        } else {
            0
        }
    }

    /// A 32-bit argument. On 64-bit Windows the rest of its register is junk.
    pub(crate) fn uint(&self, index: usize) -> u32 {
        self.arg(index) as u32
    }

    pub(crate) fn int(&self, index: usize) -> i32 {
        self.arg(index) as i32
    }

    pub(crate) fn socket(&self, index: usize) -> Result<Entry> {
        self.entry(self.arg(index))
    }

    pub(crate) fn entry(&self, handle: u64) -> Result<Entry> {
        self.state.handles.get(&handle).copied().ok_or(WsaError::WSAENOTSOCK)
    }

    pub(crate) fn pointer_size(&self) -> u64 {
        self.state.config.width.bytes()
    }

    /// Whether the function takes and gives UTF-16.
    pub(crate) fn is_wide(&self) -> bool {
        self.call.function.name().ends_with('W')
    }

    pub(crate) fn read_into(&self, address: u64, into: &mut [u8]) -> Result<()> {
        if is_real(address, into.len())? {
            self.guest.read(address, into)?;
        }
        Ok(())
    }

    pub(crate) fn read<const N: usize>(&self, address: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_into(address, &mut bytes).map(|()| bytes)
    }

    pub(crate) fn read_u32(&self, address: u64) -> Result<u32> {
        self.read(address).map(u32::from_le_bytes)
    }

    pub(crate) fn read_pointer(&self, address: u64) -> Result<u64> {
        let mut bytes = [0; 8];
        self.read_into(address, &mut bytes[..self.pointer_size() as usize])?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// A string in the function's character set. Narrow text is read as UTF-8.
    pub(crate) fn read_text(&self, address: u64) -> Result<String> {
        let mut units = Vec::new();
        let step = if self.is_wide() { 2 } else { 1 };
        // One character at a time, since the string may end where its page does.
        for offset in (0..MAX_TEXT * step).step_by(step as usize) {
            let mut unit = [0; 2];
            self.read_into(address.wrapping_add(offset), &mut unit[..step as usize])?;
            match u16::from_le_bytes(unit) {
                0 => break,
                unit => units.push(unit),
            }
        }
        Ok(match self.is_wide() {
            true => String::from_utf16_lossy(&units),
            false => String::from_utf8_lossy_owned(units.iter().map(|&u| u as u8).collect()),
        })
    }

    pub(crate) fn optional_text(&self, address: u64) -> Result<Option<String>> {
        (address != 0).then(|| self.read_text(address)).transpose()
    }

    pub(crate) fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        if is_real(address, bytes.len())? {
            self.guest.write(address, bytes)?;
        }
        Ok(())
    }

    pub(crate) fn write_u32(&mut self, address: u64, value: u32) -> Result<()> {
        self.write(address, &value.to_le_bytes())
    }

    pub(crate) fn write_pointer(&mut self, address: u64, value: u64) -> Result<()> {
        self.write(address, &value.to_le_bytes()[..self.pointer_size() as usize])
    }

    /// Writes ASCII `text` and its terminator, if `capacity` characters hold them.
    pub(crate) fn write_text(&mut self, address: u64, capacity: usize, text: &str) -> Result<()> {
        (text.len() < capacity).ok_or(WsaError::WSAEFAULT)?;
        let mut image = self.image();
        image.text(text, self.is_wide());
        self.write(address, &image.placed_at(address))
    }

    pub(crate) fn check_writable(&self, address: u64, len: usize) -> Result<()> {
        if is_real(address, len)? {
            self.guest.check_writable(address, len)?;
        }
        Ok(())
    }

    pub(crate) fn image(&self) -> Image {
        Image::new(self.state.config.width)
    }

    /// Puts `image` in the buffer that Winsock lends this thread until its next such call.
    pub(crate) fn lend(&mut self, purpose: Scratch, image: &Image) -> Result<u64> {
        let scratch = &mut self.state.thread(self.call.thread).scratch;
        let address = match scratch.get(&purpose).copied() {
            Some((address, size)) if size >= image.len() => address,
            outgrown => {
                // Roomy, because games keep the pointer across calls.
                let size = image.len().max(256);
                let address = self.guest.allocate(size).ok_or(WsaError::WSAENOBUFS)?;
                scratch.insert(purpose, (address, size));
                outgrown.into_iter().for_each(|(old, _)| self.guest.free(old));
                address
            }
        };
        self.write(address, &image.placed_at(address)).map(|()| address)
    }

    pub(crate) fn new_handle(&mut self, id: SocketId, kind: Kind, overlapped: bool) -> u64 {
        let event = self.guest.create_handle();
        let handle = event.unwrap_or_else(|| {
            loop {
                self.state.last_handle = (self.state.last_handle + 4) & 0x00ff_ffff;
                let handle = HANDLE_TAG | u64::from(self.state.last_handle);
                if !self.state.handles.contains_key(&handle) {
                    return handle;
                }
            }
        });
        let entry = Entry {
            handle,
            is_event: event.is_some(),
            id,
            kind,
            overlapped,
            port: None,
            skip_port_on_success: false,
            extended_address: false,
        };
        self.state.handles.insert(handle, entry);
        handle
    }

    pub(crate) fn emit(&mut self, effect: Effect) {
        self.state.effects.push_back(effect);
    }

    /// Lets `flow` go on after this call has returned.
    pub(crate) fn spawn(&mut self, overlapped: u64, flow: Flow) {
        self.state.spawned.push_back((Job { call: *self.call, overlapped }, flow));
    }

    /// Fails with `error`, and lets the member's status say what the game wanted.
    pub(crate) fn unsupported(&self, what: String, error: WsaError) -> Flow {
        ask(Request::ReportUnsupported(what), move |_: &mut Context, ()| Err(error))
    }
}

/// Whether there is anything to access. Null is a fault even where the guest has mapped it.
fn is_real(address: u64, len: usize) -> Result<bool> {
    (len == 0 || (address != 0 && address.checked_add(len as u64).is_some()))
        .ok_or(WsaError::WSAEFAULT)?;
    Ok(len != 0)
}
