//! Requests to one origin: retries, status codes and the server's clock.

use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use backon::{ExponentialBuilder, Retryable};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::header::{DATE, HeaderMap};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use url::{Host, Url};
use vln_protocol::time::{Instant, sleep};

use crate::api::{NEEDS_HOST_TOKEN, SINGLE_ROOM};
use crate::store::StoreError;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(5);

const MAX_REPLY: usize = 16 * 1024 * 1024;

/// Any reply but one that is worth trying again for.
pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    body: Vec<u8>,
}

/// A server's last `Date`, and when it came by each of our clocks.
#[derive(Default)]
pub(crate) struct ServerClock(Mutex<Option<(SystemTime, Instant, web_time::SystemTime)>>);

#[allow(clippy::disallowed_methods, reason = "this is the shell that passes time in")]
impl ServerClock {
    pub(crate) fn note(&self, headers: &HeaderMap) {
        let date =
            headers.get(DATE).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        if let (Some(date), Ok(mut last)) = (date, self.0.lock()) {
            *last = Some((date, Instant::now(), web_time::SystemTime::now()));
        }
    }

    pub(crate) fn now(&self) -> Option<SystemTime> {
        self.0.lock().ok()?.map(|(date, at, _)| date + at.elapsed())
    }

    /// Whether our calendar has run ahead of our timer, as it does while the machine sleeps.
    #[cfg(all(feature = "nostr", not(target_family = "wasm")))]
    pub(crate) fn has_slept(&self) -> bool {
        let last = self.0.lock().ok().and_then(|last| *last);
        last.is_some_and(|(_, timer, calendar)| {
            calendar + timer.elapsed() + TIMEOUT < SystemTime::now()
        })
    }

    pub(crate) fn unix_time(&self) -> Option<crate::UnixTime> {
        Some(self.now()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs())
    }
}

impl Reply {
    pub(crate) fn success(self) -> Result<Self, StoreError> {
        match self.status {
            StatusCode::UNAUTHORIZED => Err(StoreError::Login),
            StatusCode::FORBIDDEN if self.body == NEEDS_HOST_TOKEN.as_bytes() => {
                Err(StoreError::NeedsHostToken)
            }
            StatusCode::FORBIDDEN if self.body == SINGLE_ROOM.as_bytes() => {
                Err(StoreError::SingleRoom)
            }
            StatusCode::PAYLOAD_TOO_LARGE => Err(StoreError::TooLarge),
            status if status.is_success() => Ok(self),
            status => Err(StoreError::Status(status.as_u16())),
        }
    }

    pub(crate) fn json<T: DeserializeOwned>(self) -> Result<T, StoreError> {
        serde_json::from_slice(&self.success()?.body).or(Err(StoreError::Garbled))
    }
}

pub(crate) async fn send(
    clock: &ServerClock,
    request: impl Fn() -> RequestBuilder,
) -> Result<Reply, StoreError> {
    let backoff =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(3);
    (|| send_once(clock, request())).retry(backoff).sleep(sleep).when(StoreError::is_passing).await
}

pub(crate) fn send_once(
    clock: &ServerClock,
    request: RequestBuilder,
) -> impl Future<Output = Result<Reply, StoreError>> + Send {
    let reply = exchange(clock, request);
    // A page has one thread, which its requests cannot leave.
    #[cfg(target_family = "wasm")]
    let reply = send_wrapper::SendWrapper::new(reply);
    reply
}

async fn exchange(clock: &ServerClock, request: RequestBuilder) -> Result<Reply, StoreError> {
    let mut response = request.send().await.map_err(unreachable)?;
    let (status, mut body) = (response.status(), Vec::new());
    clock.note(response.headers());
    if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
        return Err(StoreError::Busy);
    }
    if status.is_server_error() {
        return Err(StoreError::Status(status.as_u16()));
    }
    let (headers, mut chunks) = (std::mem::take(response.headers_mut()), response.bytes_stream());
    while let Some(chunk) = chunks.next().await {
        body.extend_from_slice(&chunk.map_err(unreachable)?);
        if body.len() > MAX_REPLY {
            return Err(StoreError::Garbled);
        }
    }
    Ok(Reply { status, headers, body })
}

/// Starts an attempt every `interval` without giving up on earlier ones, until one succeeds.
///
/// So the end of an outage is noticed at once, and a slow path still gets its time.
pub(crate) async fn hedge<T, F: Future<Output = Option<T>>>(
    interval: Duration,
    attempt: impl Fn() -> F,
) -> T {
    let mut attempts = FuturesUnordered::new();
    loop {
        attempts.push(attempt());
        let mut successes = attempts.by_ref().filter_map(std::future::ready);
        tokio::select! {
            () = sleep(interval) => {}
            Some(success) = successes.next() => return success,
        }
    }
}

/// A browser keeps a token from a redirect to another origin.
#[cfg(target_family = "wasm")]
pub fn client_for(_base: &Url) -> Result<Client, StoreError> {
    Ok(Client::new())
}

/// A client for one origin. It follows no redirect, so a token goes only where it was issued.
#[cfg(not(target_family = "wasm"))]
pub fn client_for(base: &Url) -> Result<Client, StoreError> {
    // An error only means that the program has already chosen a provider.
    #[expect(
        deprecated,
        reason = "WebRTC already needs ring, and records are sealed before TLS sees them"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder().redirect(reqwest::redirect::Policy::none());
    if matches!(base.host(), Some(Host::Ipv4(ip)) if ip.is_private()) || is_loopback(base) {
        builder = builder.no_proxy();
    }
    if base.scheme() == "http" {
        // Loading the system's roots is slow, and fails on a machine that has none.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(unreachable)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// Keeps the root cause, which says the most and does not quote the URL.
fn unreachable(error: reqwest::Error) -> StoreError {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    StoreError::Unreachable(
        causes
            .last()
            .map(|cause| cause.to_string().replace(char::is_control, " "))
            .unwrap_or_default(),
    )
}
