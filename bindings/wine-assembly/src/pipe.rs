//! The router's side of one stream.

use std::collections::VecDeque;

use bytes::Bytes;
use vln_protocol::{Frame, ResetCode, StreamBuffer, StreamFrame, StreamId};

/// What may wait here for the guest, on each stream.
pub(crate) const WINDOW: u32 = 64 * 1024;

pub(crate) struct Pipe {
    id: StreamId,
    pub(crate) unread: StreamBuffer,
    granted: u64,
    sent: u64,
    allowed: u64,
    pub(crate) is_open: bool,
    pub(crate) fin_sent: bool,
    pub(crate) fin_heard: bool,
    pub(crate) reset_heard: Option<ResetCode>,
}

type Frames = VecDeque<Frame>;

impl Pipe {
    pub(crate) fn new(id: StreamId, credit: u32) -> Self {
        Self {
            id,
            unread: StreamBuffer::default(),
            granted: WINDOW.into(),
            sent: 0,
            allowed: credit.into(),
            is_open: false,
            fin_sent: false,
            fin_heard: false,
            reset_heard: None,
        }
    }

    pub(crate) fn handle(&mut self, frame: StreamFrame, out: &mut Frames) {
        match frame {
            StreamFrame::OpenOk { credit, .. } => {
                (self.is_open, self.allowed) = (true, credit.into())
            }
            StreamFrame::Data { bytes, .. } => self.unread.push(&bytes, None),
            StreamFrame::Window { limit } => self.allowed = limit,
            StreamFrame::Fin { .. } => self.fin_heard = true,
            StreamFrame::Reset(code) => {
                self.reset(ResetCode::Closed, out);
                self.reset_heard.get_or_insert(code);
            }
            StreamFrame::Open(_) => {}
        }
    }

    pub(crate) fn accept(&mut self, source_port: u16, out: &mut Frames) {
        self.is_open = true;
        self.emit(StreamFrame::OpenOk { source_port, credit: WINDOW }, out);
    }

    pub(crate) fn credit(&self) -> usize {
        self.allowed.saturating_sub(self.sent).try_into().unwrap_or(usize::MAX)
    }

    pub(crate) fn send(&mut self, bytes: Bytes, out: &mut Frames) {
        self.sent += bytes.len() as u64;
        if !bytes.is_empty() {
            self.emit(StreamFrame::Data { bytes, mark: None, starved: self.credit() == 0 }, out);
        }
    }

    /// Gives back credit for what has left `unread`. The router passes on only that much.
    pub(crate) fn top_up(&mut self, out: &mut Frames) {
        let limit = self.unread.taken() + u64::from(WINDOW);
        if std::mem::replace(&mut self.granted, limit) != limit {
            self.emit(StreamFrame::Window { limit }, out);
        }
    }

    pub(crate) fn finish(&mut self, out: &mut Frames) {
        if !std::mem::replace(&mut self.fin_sent, true) {
            self.emit(StreamFrame::Fin { length: self.sent }, out);
        }
    }

    pub(crate) fn reset(&self, code: ResetCode, out: &mut Frames) {
        self.emit(StreamFrame::Reset(code), out);
    }

    /// A reset is answered as soon as it is heard, and nothing may follow that.
    fn emit(&self, frame: StreamFrame, out: &mut Frames) {
        out.extend(self.reset_heard.is_none().then_some(Frame::Stream(self.id, frame)));
    }
}
