//! The server as other programs judge it.

use std::fs::{self, File};
use std::process::Command;

use jlume_testkit::{cached, is_installed, repository, run};

use super::history::await_history;
use super::{ON_DEMAND, Scene};

#[test]
fn promtool_accepts_the_metrics() {
    let mut scene = Scene::new(ON_DEMAND);
    let collections = scene.server.metric("jvm_gc_collection_seconds_count");
    scene.jvm.send("gc");
    jlume_testkit::wait_until("it counts", || scene.server.metric("jvm_gc_collection_seconds_count") > collections);
    assert!((60e6..70e6).contains(&scene.server.metric(&format!("jvm_memory_max_bytes{{service=\"{}\"", scene.name))));
    if is_installed("promtool") {
        let file = scene.data.path().join("metrics");
        fs::write(&file, scene.server.get("/metrics").body).unwrap();
        run(Command::new("promtool").args(["check", "metrics"]).stdin(File::open(file).unwrap()));
    }
}

#[test]
fn schemathesis_finds_no_fault() {
    let tools = cached("schemathesis-4.32.5", |folder| {
        run(Command::new("pip").args(["install", "-q", "schemathesis==4.32.5", "--target"]).arg(folder));
    });
    let scene = Scene::new(&format!("{ON_DEMAND}[limits]\nprofile_time = '1s'\nrecording_time = '1s'"));
    scene.record();
    let mut schemathesis = Command::new(tools.join("bin/schemathesis"));
    schemathesis.env("PYTHONPATH", &tools).env("NO_PROXY", "127.0.0.1").current_dir(&scene.data);
    schemathesis.args(["run", &format!("{}/openapi.json", scene.server.url), "--checks", "all", "--seed", "1"]);
    schemathesis.args(["--max-examples", "5", "--suppress-health-check", "too_slow", "--request-timeout", "120"]);
    run(schemathesis.args(["--header", &format!("Authorization: Bearer {}", scene.server.token)]));
}

#[test]
fn the_page_profiles_records_and_opens_history_in_chromium() {
    if !is_installed("chromium") {
        return;
    }
    let tools = cached("playwright-core-1.66.1", |folder| {
        run(Command::new("npm")
            .args(["install", "--silent", "--prefix", ".", "playwright-core@1.66.1"])
            .current_dir(folder));
    });
    let scene = Scene::new("");
    await_history(&scene.server, &scene.name, "");
    let mut node = Command::new("node");
    node.env("NODE_PATH", tools.join("node_modules")).arg(repository().join("crates/jlume/tests/cli/serve/page.cjs"));
    run(node.args([&scene.server.url, &scene.server.token]));
}
