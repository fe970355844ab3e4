//! `jlume serve`. Each server may profile only the JVMs of its own test.

mod history;
mod outside;
mod push;
mod recovery;
mod safety;

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;

use jlume_testkit::{Answer, Image, Running, Served, Stacks, run, till, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::jlume;

const ON_DEMAND: &str = "continuous.enabled = false\n";

/// A busy JVM, and a server for it.
struct Scene {
    server: Served,
    jvm: Running,
    name: String,
    data: TempDir,
}

impl Scene {
    fn new(config: &str) -> Self {
        let ((mut java, name), data) = (till(30), TempDir::new().unwrap());
        let jvm = Running::ready(&mut java);
        Self { server: Served::start(jlume(), data.path(), &name, config), jvm, name, data }
    }

    /// Kills the server, and starts another on its data.
    fn restart(&mut self, config: &str) {
        self.server.process.signal(nix::sys::signal::SIGKILL);
        self.server.process.wait();
        self.server = Served::start(jlume(), self.data.path(), &self.name, config);
    }

    fn profile(&self, query: &str) -> Answer {
        self.server.get(&format!("/v1/targets/{}/profile?{query}", self.jvm.pid()))
    }

    fn record(&self) -> String {
        record(&self.server, self.jvm.pid())
    }
}

/// Starts a recording, and returns its path.
fn record(server: &Served, pid: u32) -> String {
    let started = server.send("POST", "/v1/recordings", &json!({ "pid": pid }).to_string());
    format!("/v1/recordings/{}", parsed(&started, 201)["id"].as_str().unwrap())
}

#[track_caller]
fn parsed(answer: &Answer, status: u16) -> Value {
    serde_json::from_str(&answer.expect(status)).unwrap()
}

/// The stacks in an answer of any format that jlume reads.
#[track_caller]
fn stacks(answer: &Answer) -> Stacks {
    answer.expect(200);
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&answer.body).unwrap();
    Stacks::parse(&run(jlume().arg("convert").arg(file.path()).args(["-o", "-"])))
}

#[test]
fn concurrent_profiles_in_every_format_share_a_sampler() {
    let scene = &Scene::new(ON_DEMAND);
    let targets = parsed(&scene.server.get("/v1/targets"), 200);
    assert_eq!((targets.as_array().unwrap().len(), &targets[0]["pid"]), (1, &json!(scene.jvm.pid())));
    let recording = scene.record();
    std::thread::scope(|scope| {
        let ask = |format| scope.spawn(move || scene.profile(&format!("seconds=2&format={format}")));
        let asked = ["html", "svg", "collapsed", "pprof", "jfr"].map(ask);
        wait_until("a profile runs", || scene.server.metric("jlume_captures") > 1.0 || asked[0].is_finished());
        assert_eq!(scene.server.metric("jlume_samplers"), 1.0);
        let [html, svg, rest @ ..] = asked.map(|thread| thread.join().unwrap());
        assert!(html.expect(200).contains("<script id=\"profile\""));
        assert!(svg.expect(200).contains("Till.price"));
        for stacks in rest.iter().map(stacks) {
            assert!((1..=205).contains(&stacks.with("Till.serve;Till.price").total()), "{stacks}");
        }
    });
    let threads = scene.server.get(&format!("/v1/targets/{}/threads", scene.jvm.pid())).expect(200);
    assert!(threads.contains("\"cashier\"") && threads.contains("at Till.main(Till.java:"), "{threads}");

    assert_eq!(parsed(&scene.server.send("POST", &format!("{recording}/stop"), ""), 200)["state"], "finished");
    assert!(stacks(&scene.server.get(&recording)).with("Till.price").total() > 0);
    scene.server.send("DELETE", &recording, "").expect(204);
    scene.server.get(&recording).expect(404);
    assert_eq!(scene.data.path().join("recordings").read_dir().unwrap().count(), 0);
}

#[test]
fn a_native_image_is_found_when_it_comes_and_keeps_its_history_when_it_goes() {
    let (data, name, mut compiler) = (TempDir::new().unwrap(), till(0).1, Image::CE_25_0.workload(20));
    let server = Served::start(jlume(), data.path(), &name, "");
    let image = Running::start(compiler.arg0(&name));
    wait_until("it is listed", || server.get("/v1/targets").expect(200).contains("native-image"));
    let history = || server.get(&format!("/v1/history?service={name}&format=collapsed"));
    wait_until("it is sampled", || server.metric("jlume_samplers") == 1.0);
    wait_until("it has samples", || {
        server.get(&format!("/v1/targets/{}/profile?seconds=1", image.pid())).expect(200);
        history().expect(200).contains("com.google.javascript.")
    });
    drop(image);
    wait_until("it is gone", || server.metric("jlume_targets") + server.metric("jlume_samplers") == 0.0);
    assert!(history().expect(200).contains("com.google.javascript."));
}

#[test]
fn a_client_that_goes_away_ends_its_profile() {
    let Scene { server, jvm, .. } = &Scene::new(ON_DEMAND);
    let mut client = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let (pid, token) = (jvm.pid(), &server.token);
    write!(client, "GET /v1/targets/{pid}/profile?seconds=300 HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n")
        .unwrap();
    wait_until("it samples", || server.metric("jlume_samplers") == 1.0);
    drop(client);
    wait_until("it has stopped", || server.metric("jlume_samplers") + server.metric("jlume_captures") == 0.0);
    assert!(server.log().contains("/profile?seconds=300 499 "), "{}", server.log());
}

#[test]
fn an_application_profiles_itself_with_its_own_event_and_no_secret() {
    let mut scene = Scene::new(ON_DEMAND);
    let file = scene.data.path().join("own.jfr");
    scene.jvm.send(&format!("profile {} {} {}", scene.server.url, scene.server.token, file.display()));
    assert_eq!(scene.jvm.expect("status"), "200", "{}", String::from_utf8_lossy(&std::fs::read(&file).unwrap()));
    let events = run(jlume().args(["jfr", "print"]).arg(&file));
    assert!(events.contains("customer=anna") && events.contains("Till.price"), "{events:.3000}");
    let threads = format!("/v1/targets/{}/threads?format=json", scene.jvm.pid());
    let served = ["/v1/targets", "/metrics", &threads].map(|path| scene.server.get(path).expect(200));
    let raw = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
    assert!(served.iter().chain([&events, &raw]).all(|text| !text.contains("hunter2")));
}
