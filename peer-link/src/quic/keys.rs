//! Each side's certificate, which travels in its sealed SDP and is the only one the other trusts.

use std::sync::Arc;

use data_encoding::BASE64;
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{ClientConfig, ServerConfig};
use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;

pub(super) const NAME: &str = "vlan";

const PROTOCOL: &[u8] = b"vln/1";

/// Browsers ignore an attribute that they do not know.
const ATTRIBUTE: &str = "a=x-vln-quic:";

pub(crate) struct Keys {
    certificate: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
}

pub(crate) struct PeerKey(Arc<RootCertStore>);

impl Keys {
    pub(crate) fn generate() -> Option<Self> {
        let made = rcgen::generate_simple_self_signed([NAME.into()]).ok()?;
        Some(Self { certificate: made.cert.into(), key: made.signing_key.into() })
    }

    pub(crate) fn add_to(&self, sdp: &str) -> String {
        format!("{sdp}{ATTRIBUTE}{}\r\n", BASE64.encode(&self.certificate))
    }

    pub(super) fn client(&self, peer: &PeerKey) -> Option<ClientConfig> {
        let mut tls = rustls::ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .ok()?
            .with_root_certificates(peer.0.clone())
            .with_client_auth_cert(vec![self.certificate.clone()], self.key.clone_key())
            .ok()?;
        tls.alpn_protocols = vec![PROTOCOL.into()];
        Some(ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).ok()?)))
    }

    pub(super) fn server(&self, peer: &PeerKey) -> Option<ServerConfig> {
        let verifier = WebPkiClientVerifier::builder_with_provider(peer.0.clone(), provider());
        let mut tls = rustls::ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .ok()?
            .with_client_cert_verifier(verifier.build().ok()?)
            .with_single_cert(vec![self.certificate.clone()], self.key.clone_key())
            .ok()?;
        tls.alpn_protocols = vec![PROTOCOL.into()];
        Some(ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).ok()?)))
    }
}

fn provider() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "WebRTC already needs ring, which cross-compiles with MinGW alone"
    )]
    rustls::crypto::ring::default_provider().into()
}

impl PeerKey {
    pub(crate) fn read_from(sdp: &str) -> Option<Self> {
        let text = sdp.lines().find_map(|line| line.strip_prefix(ATTRIBUTE))?;
        let mut roots = RootCertStore::empty();
        roots.add(BASE64.decode(text.as_bytes()).ok()?.into()).ok()?;
        Some(Self(roots.into()))
    }
}
