//! A running `jlume serve`, and a client for it.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::NamedTempFile;

use crate::{Running, newest_jdk, wait_until};

/// The command for workloads/Till.java under a name that no other process has, and that name.
pub fn till(busy_percent: u32) -> (Command, String) {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let name = format!("till-{}-{:03}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    let mut java = newest_jdk().workload("Till", &["-Xmx64m", "-XX:+UseSerialGC", "-Dpassword=hunter2"]);
    java.arg0(&name).arg((f64::from(busy_percent) / 5.0).to_string()).arg("hunter2").env("PASSWORD", "hunter2");
    java.env_remove("OTEL_SERVICE_NAME");
    (java, name)
}

/// A server on a free port of loopback, killed when dropped.
pub struct Served {
    /// Its process.
    pub process: Running,
    /// Where it listens.
    pub url: String,
    /// The token that it has made.
    pub token: String,
    log: NamedTempFile,
}

/// What a server answered.
pub struct Answer {
    /// The status.
    pub status: u16,
    /// The body.
    pub body: Vec<u8>,
}

impl Answer {
    /// The body of an answer that must have this status.
    #[track_caller]
    pub fn expect(&self, status: u16) -> String {
        let text = String::from_utf8_lossy(&self.body).into_owned();
        assert_eq!(self.status, status, "{text:.2000}");
        text
    }
}

impl Served {
    /// Runs `jlume serve` for the processes whose names match `allow`, with `config` as its TOML file.
    pub fn start(mut jlume: Command, data: &Path, allow: &str, config: &str) -> Self {
        let [log, settings] = [(); 2].map(|()| NamedTempFile::new().expect("a file can be made"));
        fs::write(&settings, config).expect("the file can be written");
        jlume.args(["serve", "--listen", "127.0.0.1:0", "--allow", allow, "--data-dir"]).arg(data);
        jlume.arg("--config").arg(settings.path()).env("NO_PROXY", "*");
        let process = Running::start(jlume.stderr(File::create(&log).expect("the file opens")));
        let mut served = Self { process, url: String::new(), token: String::new(), log };
        wait_until("the server listens", || {
            assert!(served.process.is_alive(), "{}", served.log());
            let log = served.log();
            let url = log.split_once("Listening on ").and_then(|(_, rest)| rest.split_once('\n'));
            url.map(|(url, _)| served.url = url.to_owned()).is_some()
        });
        served.token = fs::read_to_string(data.join("token")).expect("it has a token").trim().to_owned();
        served
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).expect("the log is text")
    }

    /// Sends a request that has no headers but these.
    pub fn bare(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = agent.run(request.body(body).expect("the request is well formed"));
        let mut response = response.unwrap_or_else(|error| panic!("{method} {path}: {error}\n{}", self.log()));
        let body = response.body_mut().with_config().limit(u64::MAX).read_to_vec().expect("the body arrives");
        Answer { status: response.status().as_u16(), body }
    }

    /// Sends a request with the token.
    pub fn send(&self, method: &str, path: &str, body: &str) -> Answer {
        self.bare(method, path, &[("Authorization", &format!("Bearer {}", self.token))], body)
    }

    /// The same for GET.
    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    /// The sum of the metrics whose lines start so.
    pub fn metric(&self, start: &str) -> f64 {
        let text = self.get("/metrics").expect(200);
        text.lines()
            .filter(|line| line.starts_with(start))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    }
}
