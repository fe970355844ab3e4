//! A JMX client: attributes and operations of MBeans, over RMI.

mod address;
mod decode;
mod encode;
mod rmi;
mod tls;

use std::io;
use std::time::{Duration, Instant};

pub use address::Address;
use address::Server;
use decode::DecodeError;
pub use decode::{Reply, Value};
pub use encode::Argument;
use encode::Encoder;
pub use rmi::read_return;
use rmi::{Channel, Method, ObjectId, Stub};
pub use tls::Tls;

/// The constants of the serialization format.
mod tag {
    pub const HEADER: [u8; 4] = [0xac, 0xed, 0, 5];
    pub const FIRST_HANDLE: u32 = 0x7e_0000;
    pub const NULL: u8 = 0x70;
    pub const REFERENCE: u8 = 0x71;
    pub const CLASS_DESCRIPTION: u8 = 0x72;
    pub const OBJECT: u8 = 0x73;
    pub const STRING: u8 = 0x74;
    pub const ARRAY: u8 = 0x75;
    pub const CLASS: u8 = 0x76;
    pub const BLOCK: u8 = 0x77;
    pub const END_OF_BLOCKS: u8 = 0x78;
    pub const LONG_BLOCK: u8 = 0x7a;
    pub const LONG_STRING: u8 = 0x7c;
    pub const PROXY_DESCRIPTION: u8 = 0x7d;
    pub const ENUM: u8 = 0x7e;
}

const GET_VERSION: Method = Method::Signature("getVersion()Ljava/lang/String;");
const NEW_CLIENT: Method =
    Method::Signature("newClient(Ljava/lang/Object;)Ljavax/management/remote/rmi/RMIConnection;");
const CLOSE: Method = Method::Signature("close()V");
const GET_ATTRIBUTE: Method = Method::Signature(
    "getAttribute(Ljavax/management/ObjectName;Ljava/lang/String;Ljavax/security/auth/Subject;)Ljava/lang/Object;",
);
const INVOKE: Method = Method::Signature(
    "invoke(Ljavax/management/ObjectName;Ljava/lang/String;Ljava/rmi/MarshalledObject;[Ljava/lang/String;\
     Ljavax/security/auth/Subject;)Ljava/lang/Object;",
);

/// An agent drops a session after two idle minutes, and a proxy may drop its connection sooner.
const MAX_IDLE: Duration = Duration::from_secs(30);

/// Why a JMX call failed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("a JMX address reads jmx://[USER@]HOST:PORT or service:jmx:rmi:///jndi/rmi://HOST:PORT/jmxrmi")]
    Address,
    #[error("other users can see a password in an argument; use JLUME_JMX_PASSWORD or --password-file")]
    PasswordInAddress,
    #[error("cannot connect to {host}:{port}: {cause}")]
    Connect { host: String, port: u16, cause: io::Error },
    #[error("{host}:{port} does not answer as a JMX agent; give the port in -Dcom.sun.management.jmxremote.port")]
    NotRmi { host: String, port: u16 },
    #[error(
        "the agent serves JMX on {host}:{port}, which cannot be reached; forward that port too, or start the JVM with \
         -Dcom.sun.management.jmxremote.rmi.port set to its JMX port"
    )]
    Unreachable { host: String, port: u16 },
    #[error("the agent does not use TLS; start it with -Dcom.sun.management.jmxremote.ssl=true")]
    NoTls,
    #[error("cannot set up TLS: {0}")]
    TlsSetup(String),
    #[error(
        "the agent's certificate is not trusted ({0}); name it or its authority with --tls-ca, and the name that it \
         bears with --tls-name"
    )]
    Untrusted(rustls::Error),
    #[error("TLS failed ({0}); if the agent wants a client certificate, give --tls-cert and --tls-key")]
    Tls(rustls::Error),
    #[error("the agent refused the login ({0}); give jmx://USER@HOST:PORT and the password in JLUME_JMX_PASSWORD")]
    Login(String),
    #[error("the JVM threw {class}: {message}")]
    Thrown { class: String, message: String },
    #[error("the agent's reply is unusable: {0}")]
    Reply(&'static str),
    #[error("the JMX connection failed: {0}")]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(cause @ rustls::Error::InvalidCertificate(_)) => Self::Untrusted(cause.clone()),
            Some(cause @ (rustls::Error::AlertReceived(_) | rustls::Error::PeerIncompatible(_))) => {
                Self::Tls(cause.clone())
            }
            _ if error.kind() == io::ErrorKind::WouldBlock => Self::Io(io::ErrorKind::TimedOut.into()),
            _ => Self::Io(error),
        }
    }
}

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Io(error) => error.into(),
            DecodeError::Malformed(why) => Self::Reply(why),
        }
    }
}

/// Everything needed to connect. It has no `Debug`, as it holds the password.
#[derive(Clone)]
pub struct Login {
    /// The agent, and the user.
    pub address: Address,
    /// The user's password.
    pub password: Option<String>,
    /// How to use TLS.
    pub tls: Tls,
}

impl Login {
    fn channel(&self, host: &str, port: u16, tls: bool) -> Result<Channel, Error> {
        Channel::open(host, port, tls.then(|| self.tls.client(&self.address.host)).transpose()?)
    }

    /// Asks the registry, which by default is in plain text even where the server is not.
    fn look_up(&self, name: &str) -> Result<Stub, Error> {
        let Address { ref host, port, .. } = self.address;
        let mut registry = match self.channel(host, port, false) {
            Err(Error::NotRmi { .. }) => self.channel(host, port, true),
            plain => plain,
        }?;
        stub_in(&registry.call(&[0; 22], Method::Lookup, |encoder| encoder.text(name))?)
    }

    /// The address in a stub is often wrong behind a port forward or NAT, so the one that the user gave comes first.
    /// An object id is random, so only the right JVM answers a call to it, and no other is sent the password.
    fn reach(&self, server: &Stub) -> Result<Channel, Error> {
        let Address { ref host, port, .. } = self.address;
        let mut places = vec![(host, port), (host, server.port), (&server.host, server.port)];
        places.dedup();
        let mut failure = Error::Unreachable { host: server.host.clone(), port: server.port };
        for (host, port) in places {
            let answering = self.channel(host, port, server.tls).and_then(|mut channel| {
                channel.call(&server.object, GET_VERSION, |_| ())?;
                Ok(channel)
            });
            match answering {
                Ok(channel) => return Ok(channel),
                Err(error @ (Error::TlsSetup(_) | Error::Untrusted(_))) => return Err(error),
                Err(error @ Error::Tls(_)) => failure = error,
                Err(_) => {}
            }
        }
        Err(failure)
    }

    fn session(&self) -> Result<Session, Error> {
        let server = match &self.address.server {
            Server::Named(name) => self.look_up(name)?,
            Server::Given(stub) => stub.clone(),
        };
        if self.tls.required && !server.tls {
            return Err(Error::NoTls);
        }
        let mut channel = self.reach(&server)?;
        let reply = channel.call(&server.object, NEW_CLIENT, |encoder| match &self.address.user {
            Some(user) => encoder.texts(&[user, self.password.as_deref().unwrap_or_default()]),
            None => encoder.null(),
        });
        let reply = reply.map_err(|error| match error {
            Error::Thrown { message, .. } => Error::Login(message),
            other => other,
        })?;
        // An agent exports its sessions on the port of its server.
        Ok(Session { channel, object: stub_in(&reply)?.object, last_used: Instant::now() })
    }
}

fn stub_in(reply: &Reply) -> Result<Stub, Error> {
    Stub::of(reply.value()).ok_or(Error::Reply("a remote object was expected"))
}

struct Session {
    channel: Channel,
    object: ObjectId,
    last_used: Instant,
}

/// A logged-in connection. It logs in again after a pause or a broken connection, but never repeats a call.
pub struct Client {
    login: Login,
    session: Option<Session>,
}

impl Client {
    /// Connects and logs in.
    pub fn connect(login: Login) -> Result<Self, Error> {
        Ok(Self { session: Some(login.session()?), login })
    }

    /// Where it is connected.
    pub fn address(&self) -> &Address {
        &self.login.address
    }

    /// Reads an MBean's attribute.
    pub fn attribute(&mut self, bean: &str, name: &str) -> Result<Reply, Error> {
        self.call(GET_ATTRIBUTE, |encoder| {
            encoder.object_name(bean);
            encoder.text(name);
            encoder.null();
        })
    }

    /// Calls an MBean's operation.
    pub fn invoke(&mut self, bean: &str, operation: &str, arguments: &[Argument]) -> Result<Reply, Error> {
        self.call(INVOKE, |encoder| {
            encoder.object_name(bean);
            encoder.text(operation);
            encoder.marshalled(arguments);
            encoder.texts(&arguments.iter().map(Argument::type_name).collect::<Vec<_>>());
            encoder.null();
        })
    }

    fn call(&mut self, method: Method, arguments: impl FnOnce(&mut Encoder)) -> Result<Reply, Error> {
        let fresh = self.session.take().filter(|session| session.last_used.elapsed() < MAX_IDLE);
        let mut session = fresh.map_or_else(|| self.login.session(), Ok)?;
        let reply = session.channel.call(&session.object, method, arguments);
        if matches!(reply, Ok(_) | Err(Error::Thrown { .. })) {
            self.session = Some(Session { last_used: Instant::now(), ..session });
        }
        reply
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(mut session) = self.session.take() {
            // The agent ends an abandoned session by itself.
            let _ = session.channel.call(&session.object, CLOSE, |_| ());
        }
    }
}
