//! Calls to remote objects over RMI's stream protocol.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use ring::digest;
use rustls::{ClientConnection, StreamOwned};

use super::Error;
use super::decode::{DecodeError, Decoder, Reply, Value, from_modified_utf8};
use super::encode::{Encoder, identifier};

/// The limit for connecting, and again for the greeting.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The limit for a whole call, however slowly its reply trickles in.
const CALL_TIMEOUT: Duration = Duration::from_secs(120);

const GREETING: &[u8] = b"JRMI\x00\x02\x4b";
const GREETING_ACCEPTED: u8 = 0x4e;
const CALL: u8 = 0x50;
const RETURN: u8 = 0x51;

/// Names an exported object within its JVM.
pub(super) type ObjectId = [u8; 22];

/// Where a remote object says that it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stub {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) tls: bool,
    pub(super) object: ObjectId,
}

impl Stub {
    /// Reads a generated stub or a dynamic proxy.
    pub(super) fn of(value: Value) -> Option<Self> {
        fn text(data: &mut &[u8]) -> Option<String> {
            let length = u16::from_be_bytes(*data.split_off(..2)?.first_chunk()?);
            data.split_off(..length.into()).map(from_modified_utf8)
        }
        let remote = value.field("h").unwrap_or(value);
        let mut data = remote.data();
        match text(&mut data)?.as_str() {
            "UnicastRef" => {}
            "UnicastRef2" => data = data.get(1..)?,
            _ => return None,
        }
        let host = text(&mut data)?;
        let port = u32::from_be_bytes(*data.split_off(..4)?.first_chunk()?).try_into().ok()?;
        // The socket factory is the only object in a reference. Servers have their own classes for TLS too.
        let factory = remote.items().find_map(Value::class).unwrap_or_default().to_lowercase();
        Some(Self { host, port, tls: factory.contains("ssl") || factory.contains("tls"), object: *data.first_chunk()? })
    }
}

/// How a call names its method.
#[derive(Clone, Copy)]
pub(super) enum Method {
    /// `Registry.lookup`, which has a number.
    Lookup,
    /// A method's name and descriptor.
    Signature(&'static str),
}

impl Method {
    fn number_and_hash(self) -> (i32, u64) {
        match self {
            Self::Lookup => (2, 0x4415_4dc9_d4e6_3bdf),
            Self::Signature(signature) => {
                let sha = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &identifier(signature));
                (-1, sha.as_ref()[..8].iter().rev().fold(0, |hash, &byte| hash << 8 | u64::from(byte)))
            }
        }
    }

    fn returns_nothing(self) -> bool {
        matches!(self, Self::Signature(signature) if signature.ends_with(")V"))
    }
}

/// Reads the answer to a call: its value, or the exception that it threw.
pub fn read_return(mut input: impl Read, returns_nothing: bool) -> Result<Reply, Error> {
    let mut message = [0];
    input.read_exact(&mut message)?;
    if message != [RETURN] {
        return Err(DecodeError::Malformed("it is not the answer to a call").into());
    }
    let mut decoder = Decoder::new(input)?;
    match decoder.block()?.first() {
        Some(1) if returns_nothing => Ok(decoder.nothing()),
        Some(1) => Ok(decoder.object()?),
        Some(2) => Err(thrown(decoder.object()?.value())),
        _ => Err(DecodeError::Malformed("it is neither a value nor an exception").into()),
    }
}

/// The innermost cause, as the wrappers of RMI and JMX say nothing.
fn thrown(outermost: Value) -> Error {
    fn cause<'a>(exception: &Value<'a>) -> Option<Value<'a>> {
        ["detail", "exception", "runtimeException", "error", "cause"].into_iter().find_map(|name| exception.field(name))
    }
    // An exception without a cause names itself.
    let innermost = std::iter::successors(Some(outermost), cause).take(16).last().unwrap_or(outermost);
    let message = innermost.field("detailMessage").and_then(Value::text).unwrap_or_default();
    Error::Thrown { class: innermost.class().unwrap_or_default().to_owned(), message: message.to_owned() }
}

/// A socket whose reads and writes share one deadline.
struct Socket {
    stream: TcpStream,
    deadline: Instant,
}

impl Socket {
    fn time_left(&self) -> io::Result<Option<Duration>> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(Some(left)) }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(self.time_left()?)?;
        self.stream.read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(self.time_left()?)?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

trait Transport: Read + Write + Send {
    fn socket(&mut self) -> &mut Socket;
}

impl Transport for Socket {
    fn socket(&mut self) -> &mut Socket {
        self
    }
}

impl Transport for StreamOwned<ClientConnection, Socket> {
    fn socket(&mut self) -> &mut Socket {
        &mut self.sock
    }
}

/// A connection to one port of a JVM. It carries calls to any object exported there.
pub(super) struct Channel(BufReader<Box<dyn Transport>>);

impl Channel {
    pub(super) fn open(host: &str, port: u16, tls: Option<ClientConnection>) -> Result<Self, Error> {
        let stream = connect(host, port).map_err(|cause| Error::Connect { host: host.to_owned(), port, cause })?;
        stream.set_nodelay(true)?;
        let socket = Socket { stream, deadline: Instant::now() + CONNECT_TIMEOUT };
        let mut channel = Self(BufReader::new(match tls {
            Some(client) => Box::new(StreamOwned::new(client, socket)),
            None => Box::new(socket),
        }));
        match channel.greet() {
            Ok(()) => Ok(channel),
            Err(Error::Io(_)) => Err(Error::NotRmi { host: host.to_owned(), port }),
            Err(error) => Err(error),
        }
    }

    fn greet(&mut self) -> Result<(), Error> {
        self.send(GREETING)?;
        let mut answer = [0; 3];
        self.0.read_exact(&mut answer)?;
        let [GREETING_ACCEPTED, length @ ..] = answer else {
            return Err(io::Error::from(io::ErrorKind::InvalidData).into());
        };
        // Each side tells the other's host and port, which only matter to calls in the other direction.
        self.0.read_exact(&mut vec![0; usize::from(u16::from_be_bytes(length)) + 4])?;
        Ok(self.send(&[0; 6])?)
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)?;
        self.0.get_mut().flush()
    }

    pub(super) fn call(
        &mut self,
        object: &ObjectId,
        method: Method,
        arguments: impl FnOnce(&mut Encoder),
    ) -> Result<Reply, Error> {
        let (number, hash) = method.number_and_hash();
        let mut encoder = Encoder::new();
        encoder.block(&[object, &number.to_be_bytes(), &hash.to_be_bytes()]);
        arguments(&mut encoder);
        self.0.get_mut().socket().deadline = Instant::now() + CALL_TIMEOUT;
        self.send(&[&[CALL], &encoder.bytes[..]].concat())?;
        read_return(&mut self.0, method.returns_nothing())
    }
}

fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let mut failure = io::ErrorKind::AddrNotAvailable.into();
    for address in (host, port).to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
