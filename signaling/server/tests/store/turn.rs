use std::net::SocketAddr;
use std::time::Duration;

use rtc::stun::attributes::{ATTR_ERROR_CODE, ATTR_NONCE, ATTR_REALM, ATTR_USERNAME};
use rtc::stun::integrity::MessageIntegrity;
use rtc::stun::message::*;
use rtc::turn::proto::PROTO_UDP;
use rtc::turn::proto::relayaddr::RelayedAddress;
use rtc::turn::proto::reqtrans::RequestedTransport;
use signaling::api::Relay;
use signaling_server::Server;
use tokio::net::UdpSocket;

/// A client of the server's relay.
pub(crate) struct Turn(pub(crate) UdpSocket);

impl Turn {
    pub(crate) async fn new(server: &Server) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        socket.connect(("127.0.0.1", server.url().port().unwrap())).await.unwrap();
        Self(socket)
    }

    pub(crate) fn message(method: Method, class: MessageClass, attribute: &dyn Setter) -> Message {
        let mut message = Message::new();
        let kind = MessageType::new(method, class);
        message.build(&[Box::new(TransactionId::new()), Box::new(kind)]).unwrap();
        attribute.add_to(&mut message).unwrap();
        message
    }

    pub(crate) async fn receive(&self) -> Message {
        let (mut bytes, mut message) = ([0; 2048], Message::new());
        let received = tokio::time::timeout(Duration::from_secs(20), self.0.recv(&mut bytes));
        let len = received.await.expect("the relay is silent").unwrap();
        message.unmarshal_binary(&bytes[..len]).unwrap();
        message
    }

    pub(crate) async fn exchange(&self, message: &Message) -> Message {
        self.0.send(&message.raw).await.unwrap();
        self.receive().await
    }

    /// The reply, or its error code.
    pub(crate) async fn ask(
        &self,
        relay: &Relay,
        method: Method,
        what: &dyn Setter,
    ) -> Result<Message, u16> {
        let challenge = self.exchange(&Self::message(method, CLASS_REQUEST, what)).await;
        let mut request = Self::message(method, CLASS_REQUEST, what);
        request.add(ATTR_USERNAME, relay.username.as_bytes());
        for attribute in [ATTR_REALM, ATTR_NONCE] {
            request.add(attribute, &challenge.get(attribute).unwrap());
        }
        let provider = rtc::crypto::default_provider().unwrap();
        let integrity = MessageIntegrity::new_long_term_integrity_with_provider(
            relay.username.clone(),
            "vlan".into(),
            relay.credential.clone(),
            provider.crypto(),
        );
        integrity.unwrap().add_to(&mut request).unwrap();
        let reply = self.exchange(&request).await;
        match reply.get(ATTR_ERROR_CODE) {
            Ok(code) => Err(100 * u16::from(code[2]) + u16::from(code[3])),
            Err(_) => Ok(reply),
        }
    }

    pub(crate) async fn allocate(&self, relay: &Relay) -> Result<SocketAddr, u16> {
        let (udp, mut address) =
            (RequestedTransport { protocol: PROTO_UDP }, RelayedAddress::default());
        address.get_from(&self.ask(relay, METHOD_ALLOCATE, &udp).await?).unwrap();
        Ok((address.ip, address.port).into())
    }
}
