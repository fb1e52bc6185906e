//! Who may use the control API. It can start programs, so no other site or user may.

use std::io;
use std::net::SocketAddr;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::middleware::Next;
use axum::response::Response;
use axum::serve::Listener;
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, TcpStream};

use super::Address;

/// Another Host is a name that was rebound to this address, and another Origin is another site.
pub(super) async fn origin(
    State(own): State<Address>,
    request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    let (headers, origin) = (request.headers(), own.url.origin().ascii_serialization());
    let is_ours = headers.get(HOST).is_some_and(|host| host == own.url.authority())
        && headers.get(ORIGIN).is_none_or(|given| *given == origin);
    if is_ours { Ok(next.run(request).await) } else { Err(StatusCode::FORBIDDEN) }
}

pub(super) async fn token(
    State(own): State<Address>,
    request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    let given = request
        .headers()
        .get(AUTHORIZATION)
        .and_then(|given| given.as_bytes().strip_prefix(b"Bearer "));
    let is_right = given.is_some_and(|given| given.ct_eq(own.token.as_bytes()).into());
    if is_right { Ok(next.run(request).await) } else { Err(StatusCode::UNAUTHORIZED) }
}

/// On Linux every user can read the token from the browser's command line, so they are kept out here.
pub(super) struct OwnUser(pub(super) TcpListener);

impl Listener for OwnUser {
    type Io = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        loop {
            let (stream, from) = Listener::accept(&mut self.0).await;
            if stream.local_addr().is_ok_and(|to| is_own_user(from, to)) {
                return (stream, from);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[cfg(target_os = "linux")]
fn is_own_user(from: SocketAddr, to: SocketAddr) -> bool {
    let sockets = procfs::net::tcp().unwrap_or_default();
    // A socket that its program has closed is listed as root's, with no inode.
    let owner = |local| {
        sockets.iter().find(|it| {
            it.local_address == local && it.inode != 0 && (local == to || it.remote_address == to)
        })
    };
    owner(from).zip(owner(to)).is_some_and(|(theirs, ours)| [0, ours.uid].contains(&theirs.uid))
}

#[cfg(not(target_os = "linux"))]
fn is_own_user(_: SocketAddr, _: SocketAddr) -> bool {
    true
}
