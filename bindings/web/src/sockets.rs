//! Streams and datagram sockets, with promises.

use std::io;
use std::net::SocketAddrV4;
use std::rc::Rc;

use js_sys::{Object, Promise, Reflect, Uint8Array};
use launcher::net;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::{Mutex, watch};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;

use crate::{Result, copy};

const READ: usize = 64 * 1024;

/// Calls that overlap are served in order.
#[wasm_bindgen]
pub struct Stream {
    halves: Closable<Halves>,
    remote: SocketAddrV4,
}

struct Halves {
    reader: Mutex<(ReadHalf<net::TcpStream>, Vec<u8>)>,
    writer: Mutex<WriteHalf<net::TcpStream>>,
}

#[wasm_bindgen]
pub struct Listener {
    listener: Closable<net::TcpListener>,
    #[wasm_bindgen(readonly)]
    pub port: u16,
}

/// May send broadcasts.
#[wasm_bindgen]
pub struct UdpSocket {
    socket: Closable<net::UdpSocket>,
    #[wasm_bindgen(readonly)]
    pub port: u16,
}

/// JavaScript has no drop, and a promise that waits must not keep its socket open.
struct Closable<T>(watch::Sender<Option<Rc<T>>>);

#[wasm_bindgen]
impl Stream {
    pub(crate) fn new(stream: net::TcpStream, remote: SocketAddrV4) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        let halves = Halves { reader: (reader, Vec::new()).into(), writer: writer.into() };
        Self { halves: Closable::new(halves), remote }
    }

    #[wasm_bindgen(getter)]
    pub fn remote(&self) -> String {
        self.remote.to_string()
    }

    /// The next bytes, or `undefined` at the stream's end.
    #[wasm_bindgen(unchecked_return_type = "Promise<Uint8Array | undefined>")]
    pub fn read(&self) -> Promise {
        self.halves.run(async |halves| {
            let (reader, buffer) = &mut *halves.reader.lock().await;
            buffer.resize(READ, 0);
            let len = reader.read(buffer).await?;
            Ok((len > 0).then(|| Uint8Array::from(&buffer[..len])).into())
        })
    }

    /// Copies `bytes` at once. Settles when the member has taken them all.
    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn write(
        &self,
        #[wasm_bindgen(unchecked_param_type = "Uint8Array")] bytes: &JsValue,
    ) -> Result<Promise> {
        let bytes = copy(bytes)?;
        Ok(self
            .halves
            .run(async move |halves| halves.writer.lock().await.write_all(&bytes).await.map(done)))
    }

    /// Ends what this side sends. Reading goes on.
    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn finish(&self) -> Promise {
        self.halves.run(async |halves| halves.writer.lock().await.shutdown().await.map(done))
    }

    /// Calls that still wait fail. With bytes unread it resets the connection, as in TCP.
    pub fn close(&self) {
        self.halves.close();
    }
}

#[wasm_bindgen]
impl Listener {
    #[wasm_bindgen(unchecked_return_type = "Promise<Stream>")]
    pub fn accept(&self) -> Promise {
        self.listener.run(async |listener| {
            let (stream, remote) = listener.accept().await?;
            Ok(Stream::new(stream, remote).into())
        })
    }

    pub fn close(&self) {
        self.listener.close();
    }
}

#[wasm_bindgen]
impl UdpSocket {
    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn send(
        &self,
        #[wasm_bindgen(unchecked_param_type = "Uint8Array")] bytes: &JsValue,
        to: &str,
    ) -> Result<Promise> {
        let (bytes, to) = (copy(bytes)?, address(to)?);
        Ok(self.socket.run(async move |socket| socket.send_to(bytes, to).await.map(done)))
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<Datagram>")]
    pub fn receive(&self) -> Promise {
        self.socket.run(async |socket| {
            let ((bytes, from), datagram) = (socket.recv_from().await?, Object::new());
            for (name, value) in
                [("bytes", Uint8Array::from(&bytes[..]).into()), ("from", from.to_string().into())]
            {
                let _ = Reflect::set(&datagram, &name.into(), &value);
            }
            Ok(datagram.into())
        })
    }

    pub fn close(&self) {
        self.socket.close();
    }
}

impl From<net::TcpListener> for Listener {
    fn from(listener: net::TcpListener) -> Self {
        Self { port: listener.port(), listener: Closable::new(listener) }
    }
}

impl From<net::UdpSocket> for UdpSocket {
    fn from(socket: net::UdpSocket) -> Self {
        Self { port: socket.port(), socket: Closable::new(socket) }
    }
}

impl<T: 'static> Closable<T> {
    fn new(socket: T) -> Self {
        Self(watch::Sender::new(Some(Rc::new(socket))))
    }

    fn run(&self, work: impl AsyncFnOnce(&T) -> io::Result<JsValue> + 'static) -> Promise {
        let mut state = self.0.subscribe();
        let socket = state.borrow().clone();
        future_to_promise(async move {
            let closed = || JsError::new("The socket is closed.");
            let socket = socket.ok_or_else(closed)?;
            tokio::select! {
                biased;
                result = work(&socket) => Ok(result.map_err(JsError::from)?),
                Ok(()) = state.changed() => Err(closed().into()),
            }
        })
    }

    fn close(&self) {
        self.0.send_replace(None);
    }
}

fn done((): ()) -> JsValue {
    JsValue::UNDEFINED
}

pub(crate) fn address(text: &str) -> Result<SocketAddrV4> {
    text.trim().parse().map_err(|_| JsError::new("An address looks like 10.77.0.1:8035."))
}

/// wasm-bindgen itself would wrap it round.
pub(crate) fn port(number: f64) -> Result<u16> {
    let port = Some(number as u16).filter(|port| f64::from(*port) == number);
    port.ok_or_else(|| JsError::new("A port is a whole number from 0 to 65535."))
}
