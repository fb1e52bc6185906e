//! A stream's queued bytes.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};

use crate::Mark;

/// Bytes in order, with their marks. Memory follows the byte count, not the number of frames.
#[derive(Default)]
pub struct StreamBuffer {
    bytes: BytesMut,
    taken: u64,
    /// The stream offset just past each marked byte.
    marks: VecDeque<(u64, Mark)>,
}

impl StreamBuffer {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn has_mark(&self) -> bool {
        !self.marks.is_empty()
    }

    /// How many bytes have left the buffer.
    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn push(&mut self, bytes: &[u8], mark: Option<Mark>) {
        self.bytes.extend_from_slice(bytes);
        let end = self.taken + self.bytes.len() as u64;
        self.marks.extend(mark.map(|mark| (end, mark)));
    }

    /// Up to `max` bytes, stopping after a marked one.
    pub fn peek(&self, max: usize) -> &[u8] {
        let run = self.marks.front().map_or(self.len(), |(end, _)| (end - self.taken) as usize);
        &self.bytes[..run.min(max)]
    }

    /// Removes what [`peek`](Self::peek) shows, with the mark of its last byte.
    pub fn take(&mut self, max: usize) -> (Bytes, Option<Mark>) {
        let bytes = self.bytes.split_to(self.peek(max).len()).freeze();
        self.taken += bytes.len() as u64;
        let mark = self.marks.pop_front_if(|(end, _)| *end == self.taken);
        (bytes, mark.map(|(_, mark)| mark))
    }

    pub fn clear(&mut self) {
        *self = Self { taken: self.taken + self.len() as u64, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_stays_on_its_byte() {
        let mut buffer = StreamBuffer::default();
        buffer.push(b"ab", None);
        buffer.push(b"cd", Some(Mark::End));
        buffer.push(b"ef", None);
        assert_eq!(buffer.take(3), ("abc".into(), None));
        assert_eq!(buffer.take(0), ("".into(), None));
        assert_eq!(buffer.take(9), ("d".into(), Some(Mark::End)));
        assert_eq!((buffer.peek(9), buffer.taken()), (&b"ef"[..], 4));
    }
}
