//! Building C structures that point into themselves.

use crate::Width;

/// Bytes laid out as a C compiler would, before it is known where they will go.
pub(crate) struct Image {
    width: Width,
    bytes: Vec<u8>,
    /// Each pointer's offset, and the offset that it points to.
    links: Vec<(usize, usize)>,
}

/// A pointer field that is null until [`Image::aim`] points it somewhere.
pub(crate) struct Slot(usize);

impl Image {
    pub(crate) fn new(width: Width) -> Self {
        Self { width, bytes: Vec::new(), links: Vec::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub(crate) fn zeros_until(&mut self, len: usize) -> &mut Self {
        self.bytes.resize(len, 0);
        self
    }

    pub(crate) fn u16(&mut self, value: u16) -> &mut Self {
        self.field(&value.to_le_bytes())
    }

    pub(crate) fn u32s(&mut self, values: &[u32]) -> &mut Self {
        values.iter().fold(self, |image, value| image.field(&value.to_le_bytes()))
    }

    pub(crate) fn u64(&mut self, value: u64) -> &mut Self {
        self.field(&value.to_le_bytes())
    }

    /// A pointer-sized number.
    pub(crate) fn word(&mut self, value: u64) -> &mut Self {
        self.field(&value.to_le_bytes()[..self.width as usize])
    }

    /// Pads as at the start or end of a structure that holds a pointer.
    pub(crate) fn align(&mut self) -> &mut Self {
        self.zeros_until(self.len().next_multiple_of(self.width as usize))
    }

    pub(crate) fn text(&mut self, text: &str, wide: bool) -> &mut Self {
        match wide {
            true => text.encode_utf16().chain([0]).fold(self, Self::u16),
            false => self.bytes(text.as_bytes()).bytes(&[0]),
        }
    }

    /// Text in an array of `size` bytes.
    pub(crate) fn text_array(&mut self, text: &str, wide: bool, size: usize) -> &mut Self {
        let end = self.len() + size;
        self.text(text, wide).zeros_until(end)
    }

    pub(crate) fn slot(&mut self) -> Slot {
        self.word(0);
        Slot(self.len() - self.width as usize)
    }

    /// Points `slot` at whatever is added next.
    pub(crate) fn aim(&mut self, slot: Slot) -> &mut Self {
        self.align();
        self.links.push((slot.0, self.len()));
        self
    }

    /// Points `slot` at a null-terminated array of pointers to `items`.
    pub(crate) fn list(&mut self, slot: Slot, items: &[&[u8]]) -> &mut Self {
        self.aim(slot);
        let slots: Vec<_> = items.iter().map(|_| self.slot()).collect();
        self.word(0);
        slots.into_iter().zip(items).fold(self, |image, (slot, item)| image.aim(slot).bytes(item))
    }

    pub(crate) fn placed_at(&self, base: u64) -> Vec<u8> {
        let (mut bytes, size) = (self.bytes.clone(), self.width as usize);
        for &(at, target) in &self.links {
            let pointer = base.wrapping_add(target as u64).to_le_bytes();
            bytes[at..at + size].copy_from_slice(&pointer[..size]);
        }
        bytes
    }

    fn field(&mut self, bytes: &[u8]) -> &mut Self {
        self.zeros_until(self.len().next_multiple_of(bytes.len())).bytes(bytes)
    }
}
