//! The guest's data buffers.

use bytes::Bytes;

use crate::WsaError;
use crate::context::Context;
use crate::error::Result;
use crate::image::Image;

const MAX_BUFFERS: u32 = 1024;

/// The most that one overlapped send or one `MSG_WAITALL` holds in our memory.
pub(crate) const MAX_HELD: usize = 64 * 1024 * 1024;

/// Addresses and lengths, used as one run of bytes.
#[derive(Clone)]
pub(crate) struct Buffers(Vec<(u64, usize)>);

impl Buffers {
    pub(crate) fn single(address: u64, len: i32) -> Result<Self> {
        Ok(Self(vec![(address, len.try_into().or(Err(WsaError::WSAEFAULT))?)]))
    }

    /// Reads an array of `WSABUF`.
    pub(crate) fn read(cx: &Context, array: u64, count: u32) -> Result<Self> {
        (count > 0).ok_or(WsaError::WSAEINVAL)?;
        (count <= MAX_BUFFERS).ok_or(WsaError::WSAENOBUFS)?;
        let buffer = |index| {
            let at = array.wrapping_add(u64::from(index) * 2 * cx.pointer_size());
            let len = cx.read_u32(at)? as usize;
            Ok((cx.read_pointer(at + cx.pointer_size())?, len))
        };
        (0..count).map(buffer).collect::<Result<_>>().map(Self)
    }

    /// Counts are returned as an `int`.
    pub(crate) fn len(&self) -> usize {
        self.0.iter().fold(0usize, |sum, (_, len)| sum.saturating_add(*len)).min(i32::MAX as usize)
    }

    pub(crate) fn gather(&self, cx: &Context, skip: usize, max: usize) -> Result<Bytes> {
        let mut bytes = vec![0; max.min(self.len() - skip)];
        for (address, range) in self.spans(skip, bytes.len()) {
            cx.read_into(address, &mut bytes[range])?;
        }
        Ok(bytes.into())
    }

    pub(crate) fn gather_all(&self, cx: &Context) -> Result<Bytes> {
        (self.len() <= MAX_HELD).ok_or(WsaError::WSAENOBUFS)?;
        self.gather(cx, 0, MAX_HELD)
    }

    pub(crate) fn check_writable(&self, cx: &Context, len: usize) -> Result<()> {
        self.spans(0, len).try_for_each(|(address, range)| cx.check_writable(address, range.len()))
    }

    pub(crate) fn scatter(&self, cx: &mut Context, bytes: &[u8]) -> Result<()> {
        self.spans(0, bytes.len()).try_for_each(|(address, range)| cx.write(address, &bytes[range]))
    }

    /// The guest addresses of `len` bytes after `skip`, each with its place among those bytes.
    fn spans(
        &self,
        mut skip: usize,
        len: usize,
    ) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
        let mut done = 0;
        self.0.iter().map(move |&(address, size)| {
            let skipped = skip.min(size);
            let start = done;
            skip -= skipped;
            done += (size - skipped).min(len - done);
            (address.wrapping_add(skipped as u64), start..done)
        })
    }
}

impl Context<'_> {
    /// Puts `image` in a buffer whose size is at `size`. If it does not fit, stores the size needed.
    pub(crate) fn fill(&mut self, buffer: u64, size: u64, image: &Image) -> Result<bool> {
        let fits =
            self.read_u32(size)? as usize >= image.len() && (buffer != 0 || image.len() == 0);
        match fits {
            true => self.write(buffer, &image.placed_at(buffer))?,
            false => self.write_u32(size, image.len() as u32)?,
        }
        Ok(fits)
    }
}
