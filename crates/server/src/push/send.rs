//! One request to a receiver.

use std::time::Duration;

use jlume_model::names::printable;
use prost::Message;
use ureq::Agent;
use ureq::http::{HeaderMap, HeaderValue, Uri, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::encode::Protocol;
use super::messages::{Exported, Status};
use crate::Error;
use crate::config::Receiver;
use crate::token::read_secret;

const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
const MOST_REASON_CHARS: usize = 300;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// With the wait that the receiver asks for.
    #[error("{0}; trying again")]
    Passing(String, Option<Duration>),
    #[error("{0}; the profile is dropped")]
    Final(String),
}

pub(super) struct Client {
    agent: Agent,
    protocol: Protocol,
    url: String,
    headers: HeaderMap,
}

impl Client {
    pub fn new(protocol: Protocol, receiver: &Receiver) -> Result<Self, Error> {
        let wrong = |what: &str| Error::Config(format!("push.{}: {what}", protocol.name()));
        let (path, content) = match protocol {
            Protocol::Pyroscope => ("/push.v1.PusherService/Push", "application/proto"),
            Protocol::Otlp => ("/v1development/profiles", "application/x-protobuf"),
        };
        let url = receiver.url.trim_end_matches('/').trim_end_matches(path).to_owned() + path;
        if !url
            .parse()
            .is_ok_and(|url: Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none())
        {
            return Err(wrong("write the url as http://HOST:PORT or https://HOST:PORT"));
        }
        let secret = receiver.authorization_file.as_deref().map(read_secret).transpose()?;
        let mut headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(content))]);
        let given = receiver.headers.iter().map(|(name, value)| (name.as_str(), value));
        for (name, value) in given.chain(secret.as_ref().map(|secret| ("authorization", secret))) {
            let pair = name.parse::<header::HeaderName>().ok().zip(value.parse().ok());
            let (name, value) =
                pair.ok_or_else(|| wrong(&format!("the header {name:?} has characters that HTTP forbids")))?;
            headers.insert(name, value);
        }
        let trusted =
            if url.starts_with("https") { rustls_native_certs::load_native_certs().certs } else { Vec::new() };
        let trusted: Vec<_> = trusted.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(crate::ciphers())
            .root_certs(RootCerts::new_with_certs(&trusted));
        let config = Agent::config_builder().tls_config(tls.build()).timeout_global(Some(TIMEOUT));
        let agent = config.http_status_as_error(false).max_redirects(0).build().into();
        Ok(Self { agent, protocol, url, headers })
    }

    pub fn send(&self, body: &[u8]) -> Result<(), Failure> {
        let request =
            self.headers.iter().fold(self.agent.post(&self.url), |request, (name, value)| request.header(name, value));
        let mut response = request.send(body).map_err(|error| Failure::Passing(error.to_string(), None))?;
        let said = response.body_mut().with_config().limit(1 << 16).read_to_vec().unwrap_or_default();
        let status = response.status();
        let answer = format!("it answers {status}");
        let is_passing = matches!(status.as_u16(), 429 | 502..=504)
            || (self.protocol == Protocol::Pyroscope && status.is_server_error());
        if is_passing {
            let asked = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            return Err(Failure::Passing(
                answer,
                asked.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER)),
            ));
        }
        let reason = if status.is_success() {
            let partial = Exported::decode(&*said).ok().and_then(|exported| exported.partial_success);
            let Some(partial) = partial.filter(|partial| partial.rejected_profiles > 0) else { return Ok(()) };
            partial.error_message
        } else if response.body().mime_type() == Some("application/x-protobuf") {
            Status::decode(&*said).unwrap_or_default().message
        } else {
            String::from_utf8_lossy(&said).into_owned()
        };
        Err(Failure::Final(format!("{answer} ({:.MOST_REASON_CHARS$})", printable(reason.trim()))))
    }
}
