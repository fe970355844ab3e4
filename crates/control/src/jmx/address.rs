//! The two ways to write where a JMX agent listens.

use std::fmt;
use std::str::FromStr;

use base64::Engine;

use super::Error;
use super::decode::Decoder;
use super::rmi::Stub;

/// A JMX agent's address: `jmx://[USER@]HOST:PORT`, or a JMX service URL for RMI.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// The user to log in as.
    pub user: Option<String>,
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    pub(super) server: Server,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Server {
    /// A name in the RMI registry.
    Named(String),
    /// The URL itself holds the stub.
    Given(Stub),
}

impl Address {
    /// Whether `text` is meant as an address, be it a valid one or not.
    pub fn is_meant_by(text: &str) -> bool {
        text.starts_with("jmx://") || text.starts_with("service:jmx:")
    }

    fn in_registry(user: Option<&str>, location: &str) -> Option<Self> {
        let (endpoint, name) = location.split_once('/').unwrap_or((location, ""));
        let (host, port) = endpoint.rsplit_once(':')?;
        let host = host.trim_matches(['[', ']']);
        Some(Self {
            user: user.map(str::to_owned),
            host: if host.is_empty() { "localhost" } else { host }.to_owned(),
            port: port.parse().ok()?,
            server: Server::Named(if name.is_empty() { "jmxrmi" } else { name }.to_owned()),
        })
    }

    fn in_service_url(url: &str) -> Option<Self> {
        let (_, path) = url.strip_prefix("service:jmx:rmi://")?.split_once('/')?;
        if let Some(location) = path.strip_prefix("jndi/rmi://") {
            return Self::in_registry(None, location);
        }
        let bytes = base64::engine::general_purpose::STANDARD.decode(path.strip_prefix("stub/")?).ok()?;
        let stub = Stub::of(Decoder::new(&bytes[..]).ok()?.object().ok()?.value())?;
        Some(Self { user: None, host: stub.host.clone(), port: stub.port, server: Server::Given(stub) })
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let address = match text.strip_prefix("jmx://").map(|rest| (rest, rest.rsplit_once('@'))) {
            Some((_, Some((user, _)))) if user.contains(':') => return Err(Error::PasswordInAddress),
            Some((_, Some((user, location)))) => Self::in_registry(Some(user), location),
            Some((location, None)) => Self::in_registry(None, location),
            None => Self::in_service_url(text),
        };
        address.ok_or(Error::Address)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_name_the_same_agent() {
        let short: Address = "jmx://[::1]:9010".parse().unwrap();
        assert_eq!((short.host.as_str(), short.port), ("::1", 9010));
        assert_eq!(short, "service:jmx:rmi:///jndi/rmi://[::1]:9010/jmxrmi".parse().unwrap());
        assert_eq!(short, "service:jmx:rmi://shop:1/jndi/rmi://[::1]:9010/jmxrmi".parse().unwrap());
        assert_eq!("jmx://ops@corp@shop:1".parse::<Address>().unwrap().user.unwrap(), "ops@corp");
    }

    #[test]
    fn a_bad_address_is_refused_without_being_repeated() {
        for text in ["jmx://shop", "jmx://shop:70000", "service:jmx:jmxmp://shop:1", "jmx://ops:hunter2@shop:1"] {
            assert!(!text.parse::<Address>().unwrap_err().to_string().contains("hunter2"));
        }
    }
}
