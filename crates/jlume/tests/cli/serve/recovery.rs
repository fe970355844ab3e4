//! What is left after SIGKILL and after a full disk.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use jlume_model::{Timestamp, Weight};
use jlume_testkit::{Running, Served, as_root, noise, till, wait_until};
use tempfile::TempDir;

use super::history::await_history;
use super::{ON_DEMAND, parsed, record};
use crate::jlume;

const MOST_LOSS: Duration = Duration::from_secs(10);

/// A seeded moment in a range of milliseconds.
fn moment(seed: u64, range: std::ops::Range<u64>) -> Duration {
    Duration::from_millis(range.start + noise((seed, range.end)) % (range.end - range.start))
}

/// A server that keeps the history of a JVM, and a recording.
struct Victim {
    server: Served,
    /// The paths of the two.
    paths: [String; 2],
    start: Timestamp,
}

impl Victim {
    fn start(data: &Path, name: &str, pid: u32) -> Self {
        let server = Served::start(jlume(), data, name, "");
        let paths = [format!("/v1/history?service={name}&format=jfr"), record(&server, pid)];
        Self { server, paths, start: Timestamp::now() }
    }

    /// How many samples each of the two has, and when it ends.
    fn stored(&self) -> [(u64, Timestamp); 2] {
        self.paths.each_ref().map(|path| {
            let answer = self.server.get(path);
            if matches!(answer.status, 404 | 409) {
                return (0, self.start);
            }
            answer.expect(200);
            let profile = jlume_jfr::read_profile(&answer.body, &Default::default()).unwrap();
            (profile.tables.iter().map(|table| table.total(Weight::Samples)).sum(), profile.provenance.end.unwrap())
        })
    }

    /// Has `disaster` end the server, and checks what another with these settings finds.
    fn survive(self, data: &Path, name: &str, config: &str, disaster: impl FnOnce(Served)) -> Served {
        let (before, end, Self { server, paths, start }) = (self.stored(), Timestamp::now(), self);
        disaster(server);
        let successor = Self { server: Served::start(jlume(), data, name, config), paths, start };
        for ((samples, until), before) in successor.stored().into_iter().zip(before) {
            assert!(samples >= before.0 && end.since(until) <= MOST_LOSS, "{samples} until {until:?}, not {end:?}");
        }
        assert_eq!(parsed(&successor.server.get("/v1/recordings"), 200)[0]["state"], "interrupted");
        successor.server
    }
}

#[test]
fn a_kill_at_any_moment_loses_at_most_ten_seconds() {
    // Another test may be building this, which would hold up the servers.
    drop(jlume_testkit::Receiver::new("otlp"));
    let (mut java, name) = till(30);
    let (jvm, name) = (Running::ready(&mut java), &name);
    let kill = |seed: u64, pid| {
        let data = TempDir::new().unwrap();
        let mut starting = jlume();
        starting.args(["serve", "--listen", "127.0.0.1:0", "--allow", name, "--data-dir"]).arg(data.path());
        let starting = Running::start(starting.stderr(Stdio::null()));
        sleep(moment(seed, 0..40));
        drop(starting);
        let victim = Victim::start(data.path(), name, pid);
        sleep(moment(seed, 1600 * seed..1600 * (seed + 1)));
        victim.survive(data.path(), name, ON_DEMAND, drop);
    };
    let pid = jvm.pid();
    std::thread::scope(|scope| (0..8).for_each(|seed| drop(scope.spawn(move || kill(seed, pid)))));
}

#[test]
fn a_full_disk_costs_nothing_that_was_stored() {
    if !as_root() {
        return;
    }
    let (mount, (mut java, name)) = (TempDir::new().unwrap(), till(30));
    let script = "mount -t tmpfs -o size=2m none $0 && echo ready && read line";
    let disk = Running::ready(Command::new("unshare").args(["--mount", "sh", "-c", script]).arg(mount.path()));
    let data = PathBuf::from(format!("/proc/{}/root{}", disk.pid(), mount.path().display()));
    let mut ballast = File::create(data.join("ballast")).unwrap();
    let mut fill = || ballast.write_all(&vec![1; 2 << 20]).unwrap_err();
    let jvm = Running::ready(&mut java);
    let victim = Victim::start(&data, &name, jvm.pid());
    wait_until("both have a chunk", || {
        sleep(Duration::from_millis(200));
        victim.stored().iter().all(|stored| stored.0 > 0)
    });
    let server = victim.survive(&data, &name, "", |server| {
        fill();
        wait_until("the recording ends", || server.get("/v1/recordings").expect(200).contains("full"));
        drop(server);
        // A write that failed may have given some room back.
        fill();
    });
    assert!(server.send("POST", "/v1/recordings", &format!("{{\"pid\":{}}}", jvm.pid())).expect(409).contains("full"));
    wait_until("it warns", || server.log().contains("cannot write the history"));
    drop(ballast);
    fs::remove_file(data.join("ballast")).unwrap();
    await_history(&server, &name, &format!("&from={}", jiff::Timestamp::now()));
}
