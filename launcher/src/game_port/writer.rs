//! Writing a router's frames to one process, in batches.

use actix::{
    Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, Handler, WrapFuture,
};
use lan_room::actor::Router;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use vln_protocol::actor::FromWire;
use vln_protocol::local::FrameWriter;
use vln_protocol::{Frame, LinkId, ToWire, WireEvent};

/// Past this many unwritten bytes, a process that is not reading misses datagrams.
const MAX_UNWRITTEN: usize = 4 * 1024 * 1024;

pub(super) struct Writer {
    link: LinkId,
    router: Addr<Router>,
    /// `None` while a write is under way.
    stream: Option<TcpStream>,
    frames: FrameWriter,
    unwritten_weight: usize,
    closing: bool,
    _busy: Option<mpsc::Sender<()>>,
}

impl Writer {
    pub(super) fn new(
        link: LinkId,
        router: Addr<Router>,
        stream: TcpStream,
        busy: Option<mpsc::Sender<()>>,
    ) -> Self {
        Self {
            link,
            router,
            stream: Some(stream),
            frames: FrameWriter::default(),
            unwritten_weight: 0,
            closing: false,
            _busy: busy,
        }
    }

    fn flush(&mut self, ctx: &mut Context<Self>) {
        if self.frames.is_empty() && self.closing && self.stream.is_some() {
            ctx.stop();
        }
        let Some(mut stream) = self.stream.take_if(|_| !self.frames.is_empty()) else { return };
        let (bytes, data) = (self.frames.take(), std::mem::take(&mut self.unwritten_weight));
        // If the process has gone, the reader will report it after its last frames.
        let write = async move { (stream.write_all(&bytes).await, stream).1 };
        ctx.spawn(write.into_actor(self).map(move |stream, this, ctx| {
            this.stream = Some(stream);
            if data > 0 {
                this.router.do_send(FromWire { link: this.link, event: WireEvent::Drained(data) });
            }
            this.flush(ctx);
        }));
    }
}

impl Actor for Writer {
    type Context = Context<Self>;
}

impl Handler<ToWire> for Writer {
    type Result = ();

    fn handle(&mut self, message: ToWire, ctx: &mut Context<Self>) {
        match message {
            ToWire::Send(Frame::Datagram(_)) if self.frames.len() > MAX_UNWRITTEN => {}
            ToWire::Send(frame) => {
                self.unwritten_weight += frame.weight();
                self.closing |= self.frames.push(&frame).is_err();
            }
            ToWire::Close(_) => self.closing = true,
        }
        self.flush(ctx);
    }
}

#[cfg(test)]
mod tests {
    use vln_protocol::{Datagram, Transport};

    use super::*;

    #[test]
    fn a_process_that_is_4_mib_behind_misses_only_datagrams() {
        let (router, ctx) = (Context::<Router>::new(), &mut Context::new());
        let mut stalled = Writer {
            link: LinkId(1),
            router: router.address(),
            stream: None,
            frames: FrameWriter::default(),
            unwritten_weight: 0,
            closing: false,
            _busy: None,
        };
        let mut held_after = |frame| {
            stalled.handle(ToWire::Send(frame), ctx);
            stalled.frames.len()
        };
        let at = "10.77.0.1:5".parse().unwrap();
        let datagram = Frame::Datagram(Datagram {
            transport: Transport::Udp,
            packet_type: 0,
            source: at,
            destination: at,
            bytes: vec![0; 1024].into(),
        });
        let held = (0..5000).map(|_| held_after(datagram.clone())).max().unwrap();
        assert!((4 << 20..(4 << 20) + 1100).contains(&held), "{held}");
        assert!(held_after(Frame::Ping(0)) > held);
    }
}
