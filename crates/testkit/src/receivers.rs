//! The receivers of profiles in `receivers/`: an OpenTelemetry Collector, and Pyroscope's push service.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

use tempfile::NamedTempFile;

use crate::{Running, cached, is_installed, repository, run};

/// Without optimisation Go builds in half the time.
fn go_build(module: &Path, package: &str, folder: &Path) {
    let build = ["build", "-buildvcs=false", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", "-o"];
    run(Command::new("go").current_dir(module).env("CGO_ENABLED", "0").args(build).arg(folder).arg(package));
}

/// The program behind `go tool pprof`, which would compile Go's library again to build it.
pub fn go_pprof() -> Command {
    Command::new(cached("go-pprof", |folder| go_build(folder, "cmd/pprof", folder)).join("pprof"))
}

fn program() -> Option<Command> {
    is_installed("go").then_some(())?;
    let module = repository().join("crates/testkit/receivers");
    let mut files: Vec<PathBuf> = module.read_dir().expect("it exists").flatten().map(|entry| entry.path()).collect();
    files.sort();
    let folder = cached(&format!("receivers-{:016x}", crate::cache::fingerprint(&files)), |folder| {
        go_build(&module, ".", folder);
    });
    Some(Command::new(folder.join("receivers")))
}

/// An OTLP profiles request as the OpenTelemetry Collector reads it, or `None` if Go is not installed.
pub fn decode_otlp(body: &[u8]) -> Option<String> {
    let file = NamedTempFile::new().expect("a file can be made");
    fs::write(&file, body).expect("the file can be written");
    Some(run(program()?.arg("decode").arg(file.path())))
}

/// An address of loopback that belongs to this process, so that it stays free while nobody listens on it.
pub fn spare_address() -> SocketAddr {
    static PORT: AtomicU16 = AtomicU16::new(24_000);
    let host = Ipv4Addr::from_bits(Ipv4Addr::new(127, 64, 0, 0).to_bits() | std::process::id());
    (host, PORT.fetch_add(1, Ordering::Relaxed)).into()
}

/// A receiver that can be started and stopped.
pub struct Receiver {
    /// Where it listens while it runs.
    pub url: String,
    command: Command,
    running: Option<Running>,
    received: NamedTempFile,
}

impl Receiver {
    /// One for `otlp` or `pyroscope` that is not running yet, or `None` if Go is not installed.
    pub fn new(protocol: &str) -> Option<Self> {
        let (address, received) = (spare_address(), NamedTempFile::new().expect("a file can be made"));
        let mut command = program()?;
        command.arg(protocol).arg(address.to_string()).arg(received.path());
        Some(Self { url: format!("http://{address}"), command, running: None, received })
    }

    /// Starts it. It listens a moment later.
    pub fn start(&mut self) {
        self.running = Some(Running::start(&mut self.command));
    }

    /// Has it answer the requests that it has, and end.
    pub fn stop(&mut self) {
        let mut running = self.running.take().expect("it runs");
        running.signal(nix::sys::signal::SIGTERM);
        running.wait();
    }

    /// All that it has received, in the form that `receivers/main.go` describes.
    pub fn received(&self) -> String {
        fs::read_to_string(&self.received).expect("it writes text")
    }
}
