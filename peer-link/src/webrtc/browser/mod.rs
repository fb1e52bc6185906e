//! The browser's own WebRTC.
//!
//! Its objects cannot leave the page's thread, and there is no other, so they pass for `Send`.

mod stats;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use gloo_events::EventListener;
use js_sys::{Array, ArrayBuffer, Promise, Uint8Array};
use send_wrapper::SendWrapper;
use tokio::sync::{Mutex, mpsc, watch};
use vln_protocol::time::{run_due, sleep, timeout};
use vln_protocol::{Carrier, Channel, Route};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    MessageEvent, RtcConfiguration, RtcDataChannel, RtcDataChannelInit, RtcDataChannelState,
    RtcDataChannelType, RtcIceServer, RtcIceTransportPolicy, RtcPeerConnection,
    RtcPeerConnectionIceEvent, RtcPeerConnectionState, RtcSdpType, RtcSessionDescriptionInit,
};

use super::{Gathered, LABELS, LAST_BYTES, SEND_BUFFER, Settings, await_candidates};
use crate::actor::Transport;
use crate::connection::{Connection, Error};

/// A browser cannot be told to hold messages back. They wait only until the link has adopted the
/// connection, and a peer that sends more by then loses it.
const MAX_UNREAD: usize = 1024;

/// Above any frame with its header. A page's memory never shrinks.
const MAX_MESSAGE: u32 = 2 * vln_protocol::limits::MAX_PAYLOAD as u32;

pub struct WebRtc {
    connection: RtcPeerConnection,
    channels: [RtcDataChannel; 2],
    inboxes: [Mutex<mpsc::Receiver<Bytes>>; 2],
    gathered: watch::Receiver<Gathered>,
    /// Touched when a channel opens, closes or has room.
    changed: watch::Sender<()>,
    _listeners: SendWrapper<Vec<EventListener>>,
}

impl WebRtc {
    pub async fn new(settings: &Settings) -> Result<Self, Error> {
        let connection = RtcPeerConnection::new_with_configuration(&configuration(settings))
            .or(Err(Error::Setup))?;
        let (changed, (found, gathered)) =
            (watch::Sender::new(()), watch::channel(Gathered::default()));
        let on_change = |target: &web_sys::EventTarget, event: &'static str| {
            let changed = changed.clone();
            EventListener::new(target, event, move |_| changed.send_replace(()))
        };
        let mut listeners = vec![
            on_change(&connection, "connectionstatechange"),
            EventListener::new(&connection, "icecandidate", move |event| {
                found.send_modify(|gathered| note_candidate(gathered, event.unchecked_ref()));
            }),
        ];
        let channels =
            [Channel::Reliable, Channel::Unordered].map(|kind| create(&connection, kind));
        let inboxes = channels.each_ref().map(|channel| {
            let ((deliver, inbox), connection) = (mpsc::channel(MAX_UNREAD), connection.clone());
            listeners.extend(
                ["open", "close", "bufferedamountlow"].map(|event| on_change(channel, event)),
            );
            listeners.push(EventListener::new(channel, "message", move |event| {
                let data = event.unchecked_ref::<MessageEvent>().data();
                let fits = data
                    .dyn_ref::<ArrayBuffer>()
                    .is_some_and(|data| data.byte_length() <= MAX_MESSAGE);
                if !fits || deliver.try_send(Uint8Array::new(&data).to_vec().into()).is_err() {
                    connection.close();
                }
                run_due();
            }));
            Mutex::new(inbox)
        });
        Ok(Self {
            connection,
            channels,
            inboxes,
            gathered,
            changed,
            _listeners: SendWrapper::new(listeners),
        })
    }

    /// What the servers gave, once there is an offer or an answer.
    pub fn gathered(&self) -> Gathered {
        *self.gathered.borrow()
    }

    async fn take(&self, kind: RtcSdpType, sdp: &str) -> Result<(), Error> {
        let theirs = RtcSessionDescriptionInit::new(kind);
        theirs.set_sdp(sdp);
        settled(self.connection.set_remote_description(&theirs))
            .await
            .map(drop)
            .or(Err(Error::Description))
    }

    async fn describe(&self, made: Promise) -> Result<String, Error> {
        let ours = settled(made).await.or(Err(Error::Setup))?;
        settled(self.connection.set_local_description(ours.unchecked_ref()))
            .await
            .or(Err(Error::Setup))?;
        await_candidates(self.gathered.clone()).await;
        Ok(self.connection.local_description().ok_or(Error::Setup)?.sdp())
    }

    async fn until(&self, condition: impl Fn() -> bool) {
        let _ = self.changed.subscribe().wait_for(|()| condition()).await;
    }

    fn has_ended(&self) -> bool {
        use RtcPeerConnectionState::{Closed, Failed};
        matches!(self.connection.connection_state(), Closed | Failed)
    }

    async fn path(&self) -> Option<(Route, Carrier)> {
        stats::path(settled(self.connection.get_stats()).await.ok()?.unchecked_ref())
    }
}

impl Drop for WebRtc {
    fn drop(&mut self) {
        self.connection.close();
    }
}

fn settled(promise: Promise) -> SendWrapper<JsFuture> {
    SendWrapper::new(promise.into())
}

fn configuration(settings: &Settings) -> RtcConfiguration {
    let servers = settings.servers.iter().map(|server| {
        let made = RtcIceServer::new();
        made.set_urls(&server.urls.iter().map(JsValue::from).collect::<Array>());
        made.set_username(&server.username);
        made.set_credential(&server.credential);
        made
    });
    let configuration = RtcConfiguration::new();
    configuration.set_ice_servers(&servers.collect::<Array>());
    if settings.relay_only {
        configuration.set_ice_transport_policy(RtcIceTransportPolicy::Relay);
    }
    configuration
}

fn create(connection: &RtcPeerConnection, kind: Channel) -> RtcDataChannel {
    let options = RtcDataChannelInit::new();
    options.set_negotiated(true);
    options.set_id(kind as u16);
    if kind == Channel::Unordered {
        options.set_ordered(false);
        options.set_max_retransmits(0);
    }
    let channel =
        connection.create_data_channel_with_data_channel_dict(LABELS[kind as usize], &options);
    channel.set_binary_type(RtcDataChannelType::Arraybuffer);
    channel.set_buffered_amount_low_threshold(SEND_BUFFER as u32 / 2);
    channel
}

fn note_candidate(gathered: &mut Gathered, event: &RtcPeerConnectionIceEvent) {
    let Some(line) = event.candidate().map(|candidate| candidate.candidate()) else {
        return gathered.complete = true;
    };
    gathered.public |= line.contains(" typ srflx");
    gathered.relay |= line.contains(" typ relay");
}

#[async_trait]
impl Connection for WebRtc {
    async fn offer(&self) -> Result<String, Error> {
        self.describe(self.connection.create_offer()).await
    }

    async fn answer(&self, offer: String) -> Result<String, Error> {
        self.take(RtcSdpType::Offer, &offer).await?;
        self.describe(self.connection.create_answer()).await
    }

    async fn accept(&self, answer: String) -> Result<(), Error> {
        self.take(RtcSdpType::Answer, &answer).await
    }
}

#[async_trait]
impl Transport for WebRtc {
    async fn opened(&self) -> Option<Route> {
        let is_open = || {
            self.channels.iter().all(|channel| channel.ready_state() == RtcDataChannelState::Open)
        };
        self.until(|| is_open() || self.has_ended()).await;
        // Statistics can lag behind the connection.
        while !self.has_ended() {
            if let Some(route) = self.route().await {
                return Some(route);
            }
            sleep(Duration::from_millis(20)).await;
        }
        None
    }

    async fn route(&self) -> Option<Route> {
        Some(self.path().await?.0)
    }

    async fn carrier(&self) -> Carrier {
        self.path().await.map_or(Carrier::Sctp, |(_, carrier)| carrier)
    }

    async fn receive(&self, channel: Channel) -> Option<Bytes> {
        let mut inbox = self.inboxes[channel as usize].lock().await;
        tokio::select! {
            biased;
            message = inbox.recv() => message,
            () = self.until(|| self.has_ended()) => None,
        }
    }

    async fn send(&self, channel: Channel, bytes: Bytes) {
        let channel = &self.channels[channel as usize];
        self.until(|| (channel.buffered_amount() as usize) < SEND_BUFFER).await;
        if channel.send_with_u8_array(&bytes).is_err() {
            // Later messages must not arrive without this one.
            self.connection.close();
        }
    }

    async fn close(&self) {
        // The channel closes once the peer has all that was sent on it.
        let reliable = &self.channels[Channel::Reliable as usize];
        reliable.close();
        let _ = timeout(
            LAST_BYTES,
            self.until(|| reliable.ready_state() == RtcDataChannelState::Closed),
        )
        .await;
        self.connection.close();
        self.changed.send_replace(());
    }
}
