//! The TCP port: TLS, and telling HTTP from TURN.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::places::{Origin, Places};
use crate::relay::{Streams, canonical};
use crate::service::Service;
use crate::{Tls, routes};

/// Time to finish TLS and say something, and to send a request's headers.
const PATIENCE: Duration = Duration::from_secs(30);

/// No request lasts longer than a long poll, so only a stalled or hoarded connection gets this old.
const MAX_HTTP_AGE: Duration = Duration::from_secs(600);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub(crate) fn acceptor(tls: &Tls) -> io::Result<TlsAcceptor> {
    let unusable = |path, error| io::Error::other(format!("cannot use {path:?}: {error}"));
    let chain = CertificateDer::pem_file_iter(&tls.certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unusable(&tls.certificate, error))?;
    let key = PrivateKeyDer::from_pem_file(&tls.key).map_err(|error| unusable(&tls.key, error))?;
    #[expect(deprecated, reason = "ring cross-compiles with MinGW alone")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .map_err(io::Error::other)?;
    Ok(Arc::new(config).into())
}

pub(crate) async fn run(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    relay: Streams,
    service: Arc<Service>,
) -> io::Result<()> {
    let (router, places, mut connections) =
        (routes::router(service.clone()), Places::default(), JoinSet::new());
    while let Some(accepted) = service.stopping.run_until_cancelled(listener.accept()).await {
        while connections.try_join_next().is_some() {}
        let Ok((stream, peer)) = accepted else {
            // Out of descriptors, most likely. Some will come free.
            tracing::warn!(event = "server.accept.failed");
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        if let Some(place) = places.take(peer.ip()) {
            let (tls, relay, router, service) =
                (tls.clone(), relay.clone(), router.clone(), service.clone());
            connections.spawn(async move {
                match timeout(PATIENCE, greet(stream, tls)).await.ok()?.ok()? {
                    // A STUN message starts with two zero bits, and an HTTP method with a letter.
                    (stream, 0..0x40) => relay.serve(stream, canonical(peer)).await,
                    (stream, _) => {
                        let source = peer.ip().to_canonical();
                        service
                            .requests
                            .track_future(serve_http(
                                stream,
                                router,
                                source,
                                place.origin,
                                &service,
                            ))
                            .await
                    }
                }
                // A task's result lives on until it is joined.
                drop(place);
                Some(())
            });
        }
    }
    drop(listener);
    connections.join_all().await;
    Ok(())
}

/// The stream inside any TLS, and its first byte.
async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>) -> io::Result<(Box<dyn Stream>, u8)> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(match tls {
        Some(tls) => Box::new(tls.accept(stream).await?) as Box<dyn Stream>,
        None => Box::new(stream),
    });
    let first = *stream.fill_buf().await?.first().ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((Box::new(stream), first))
}

async fn serve_http(
    stream: Box<dyn Stream>,
    router: Router,
    source: IpAddr,
    origin: Origin,
    service: &Service,
) {
    // `Router::layer` would copy every route for each connection.
    let router = TowerToHyperService::new(router);
    let routes = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(source);
        request.extensions_mut().insert(origin);
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(64 * 1024);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), routes));
    tokio::select! {
        _ = &mut connection => return,
        _ = timeout(MAX_HTTP_AGE, service.stopping.cancelled()) => connection.as_mut().graceful_shutdown(),
    }
    let _ = timeout(2 * PATIENCE, connection).await;
}
