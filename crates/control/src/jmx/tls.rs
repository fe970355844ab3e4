//! Which servers to trust, and how to prove who we are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::Error;

/// How to use TLS. It is used whenever the server asks for it, and the certificate is always verified.
#[derive(Clone, Debug, Default)]
pub struct Tls {
    /// Refuse a server that does not ask for TLS.
    pub required: bool,
    /// A PEM file of authorities, or of the server's own certificate. Without it, the system's authorities count.
    pub trusted: Option<PathBuf>,
    /// The name that the certificate must bear, if not the host that was asked for.
    pub name: Option<String>,
    /// PEM files of a client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub(super) fn client(&self, host: &str) -> Result<ClientConnection, Error> {
        let setup = |error: &dyn std::error::Error| Error::TlsSetup(error.to_string());
        let pinned = self.trusted.as_deref().map(certificates).transpose()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            pinned.clone().unwrap_or_else(|| rustls_native_certs::load_native_certs().certs),
        );
        #[allow(deprecated, reason = "it lacks only post-quantum key exchange, and builds without CMake")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
        let chains = chains.map_err(|_| Error::TlsSetup("no certificate is trusted; name one with --tls-ca".into()))?;
        let verifier = Verifier { pinned: pinned.unwrap_or_default(), chains };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| setup(&error))?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let config = match &self.identity {
            Some((chain, key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, &error))?;
                builder.with_client_auth_cert(certificates(chain)?, key).map_err(|error| setup(&error))?
            }
            None => builder.with_no_client_auth(),
        };
        let name = self.name.as_deref().unwrap_or(host).to_owned();
        let name = ServerName::try_from(name).map_err(|error| setup(&error))?;
        ClientConnection::new(config.into(), name).map_err(|error| setup(&error))
    }
}

fn unreadable(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::TlsSetup(format!("cannot read {} as PEM: {cause}", path.display()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match certificates.map_err(|error| unreadable(path, &error))? {
        none if none.is_empty() => {
            Err(unreadable(path, &"it has no certificate; `keytool -exportcert -rfc` writes one"))
        }
        some => Ok(some),
    }
}

/// Accepts a chain to a trusted authority, or the very certificate that the user named. `keytool` makes certificates
/// without a host name unless told otherwise, and Java's own JMX clients never check one.
#[derive(Debug)]
struct Verifier {
    pinned: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.pinned.iter().any(|pinned| pinned == certificate) {
            return Ok(ServerCertVerified::assertion());
        }
        self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
