//! Tokens, TLS and limits.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use jlume_testkit::{Running, Served, run, till};
use serde_json::json;
use tempfile::TempDir;

use super::{ON_DEMAND, Scene, parsed};
use crate::{failure, jlume};

#[test]
fn every_route_needs_the_token_which_is_private_and_never_logged() {
    let data = TempDir::new().unwrap();
    let server = Served::start(jlume(), data.path(), "", ON_DEMAND);
    assert_eq!(data.path().join("token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let description = parsed(&server.get("/openapi.json"), 200);
    let paths = description["paths"].as_object().unwrap().keys().map(|path| path.replace(['{', '}'], ""));
    let wrong = format!("Bearer {}", &server.token[1..]);
    for path in paths.chain(["/", "/nowhere"].map(str::to_owned)).filter(|path| path != "/healthz") {
        for method in ["GET", "POST", "DELETE"] {
            server.bare(method, &path, &[], "").expect(401);
            server.bare(method, &path, &[("Authorization", &wrong)], "").expect(401);
        }
    }
    server.bare("GET", "/healthz", &[], "").expect(200);
    server.bare("GET", &format!("/{0}?from={0}", server.token), &[], "").expect(401);
    let right = format!("Bearer {}", server.token);
    for foreign in [("Origin", "https://other.test"), ("Origin", "null"), ("Sec-Fetch-Site", "same-site")] {
        server.bare("GET", "/v1/targets", &[("Authorization", &right), foreign], "").expect(403);
    }
    let log = server.log();
    assert!(log.contains(" GET /v1/targets 403 ") && !log.contains(&server.token[1..]), "{log}");
    let second = failure(jlume().args(["serve", "--allow", "", "--data-dir"]).arg(data.path()), 1);
    assert!(second.contains("another jlume"), "{second}");
}

#[test]
fn limits_and_strangers_are_refused_with_the_reason() {
    let mut scene = Scene::new(&format!("{ON_DEMAND}limits.concurrent = 1"));
    let (server, unlisted) = (&scene.server, Running::ready(&mut till(5).0));
    server.get(&format!("/v1/targets/{}/profile", unlisted.pid())).expect(404);
    for (query, status, reason) in [
        ("seconds=301", 400, "from 1 to 300"),
        ("hertz=1001", 400, "from 1 to 1000"),
        ("event=bogus", 400, "cpu"),
        ("format=bogus", 400, "collapsed"),
        ("started=1", 404, "another process"),
    ] {
        assert!(scene.profile(query).expect(status).contains(reason), "{query}");
    }
    assert!(server.send("POST", "/v1/targets", "").expect(405).contains("another method"));
    server.send("POST", "/v1/recordings", &" ".repeat(5000)).expect(413);
    let recording = scene.record();
    std::thread::scope(|scope| (0..200).for_each(|_| drop(scope.spawn(|| scene.profile("").expect(429)))));
    server.send("POST", &format!("{recording}/stop"), "").expect(200);
    scene.restart(&format!("{ON_DEMAND}limits.recordings_size = '1KiB'"));
    let another = scene.server.send("POST", "/v1/recordings", &json!({ "pid": scene.jvm.pid() }).to_string());
    assert!(another.expect(409).contains("recordings_size"));
}

#[test]
fn wrong_settings_are_refused_before_it_listens() {
    let folder = TempDir::new().unwrap();
    for (config, reason) in [
        // No interface has this address, which is reserved for examples.
        ("listen = '192.0.2.1:0'", "--behind-proxy"),
        ("\u{feff}\r\n[limits]\r\nsecond = 1\r\n", "line 3: unknown field `second`"),
        ("continuous.max_size = '1 parsec'", "512MiB"),
        ("tls_key = 'key.pem'", "--tls-cert"),
    ] {
        fs::write(folder.path().join("config"), config).unwrap();
        let arguments = ["serve", "--allow", "", "--data-dir", "data", "--config", "config"];
        let message = failure(jlume().args(arguments).current_dir(&folder), 2);
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn curl_verifies_its_tls() {
    let data = TempDir::new().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                   -subj /CN=jlume -addext subjectAltName=IP:127.0.0.1";
    run(Command::new("openssl").args(request.split(' ')).current_dir(&data));
    let mut command = jlume();
    command.current_dir(&data);
    let server = Served::start(command, data.path(), "", "tls_cert = 'cert.pem'\ntls_key = 'key.pem'");
    assert!(server.url.starts_with("https://"));
    let mut curl = Command::new("curl");
    curl.args(["-sSf", "--noproxy", "*", "--cacert", "cert.pem", "--oauth2-bearer", &server.token]);
    assert_eq!(run(curl.arg(format!("{}/v1/targets", server.url)).current_dir(&data)), "[]");
}
