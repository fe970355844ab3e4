//! Continuous profiling, triggers and recovery.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jlume_testkit::{Running, Served, newest_jdk, run, till, wait_until};
use tempfile::TempDir;

use super::{ON_DEMAND, Scene, parsed, stacks};
use crate::jlume;

/// Waits until the history that `query` names has samples, and returns how many.
pub fn await_history(server: &Served, service: &str, query: &str) -> u64 {
    let mut total = 0;
    wait_until("the history has samples", || {
        std::thread::sleep(Duration::from_millis(200));
        let answer = server.get(&format!("/v1/history?service={service}&format=collapsed{query}"));
        total = if answer.status == 404 {
            0
        } else {
            jlume_testkit::Stacks::parse(&answer.expect(200)).with("Till.price").total()
        };
        total > 0
    });
    total
}

fn files(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn history_recordings_and_triggers_outlive_a_kill_and_a_restart_of_the_service() {
    let config = "[triggers]\ngc_pause = '1us'\nafter = '1s'";
    let mut scene = Scene::new(config);
    let (name, recording) = (scene.name.clone(), scene.record());
    wait_until("the recording has a chunk", || scene.server.get(&recording).status == 200);
    let before = await_history(&scene.server, &name, "");
    wait_until("a collection sets off the trigger", || {
        scene.jvm.send("gc");
        std::thread::sleep(Duration::from_millis(200));
        scene.server.get("/v1/recordings").expect(200).contains("gc_pause")
    });
    let seam = jiff::Timestamp::now();
    scene.restart(ON_DEMAND);
    let mut successor;
    (successor, scene.name) = till(30);
    scene.jvm = Running::ready(successor.env("OTEL_SERVICE_NAME", &name));
    // A kill in the middle of a write leaves the start of a chunk.
    for path in
        [files(&scene.data.path().join("history").join(&name)), files(&scene.data.path().join("recordings"))].concat()
    {
        let bytes = fs::read(&path).unwrap();
        if bytes.starts_with(b"FLR") {
            File::options().append(true).open(path).unwrap().write_all(&bytes[..1000]).unwrap();
        }
    }
    scene.restart("");
    let (server, later) = (&scene.server, await_history(&scene.server, &name, &format!("&from={seam}")));
    assert!(await_history(server, &name, "") >= before + later);
    let diff = server.get(&format!("/v1/history/diff?service={name}&from={seam}&base_from=-1h&format=collapsed"));
    assert!(diff.expect(200).contains("Till.price"));
    let before_it = server.get(&format!("/v1/history?service={name}&to=2020-01-01T12:00:00+02:00")).expect(404);
    assert!(before_it.contains("from 2020-01-01T09:45:00Z to 2020-01-01T10:00:00Z"), "{before_it}");

    let download = scene.data.path().join("download.jfr");
    fs::write(&download, server.get(&recording).body).unwrap();
    assert!(run(newest_jdk().tool("jfr").arg("print").arg(download)).contains("Till.price"));
    let listed = || parsed(&server.get("/v1/recordings"), 200).as_array().unwrap().clone();
    wait_until("the trigger has its copy", || listed().iter().all(|one| one["state"] != "running"));
    let kept = listed().into_iter().find(|one| one["trigger"].is_string()).unwrap();
    let kept = stacks(&server.get(&format!("/v1/recordings/{}", kept["id"].as_str().unwrap())));
    assert!(kept.with("Till.price").total() > 0, "{kept}");
}

#[test]
fn cpu_and_a_stopped_process_set_off_triggers() {
    for (config, reason) in [("cpu = 0.001\ncpu_for = '1s'", "cpu: "), ("stall = '500ms'", "stall: ")] {
        let scene = Scene::new(&format!("[triggers]\n{config}"));
        if reason == "stall: " {
            scene.jvm.signal(nix::sys::signal::SIGSTOP);
        }
        wait_until(reason, || scene.server.get("/v1/recordings").expect(200).contains(reason));
    }
}

#[test]
fn retention_deletes_what_is_too_old_and_then_the_oldest() {
    for (config, kept) in [("max_age = '150m'", 2), ("max_size = '1KiB'", 1)] {
        let data = TempDir::new().unwrap();
        let folder = data.path().join("history/shop");
        fs::create_dir_all(&folder).unwrap();
        for hours in 1..=3 {
            let file = File::create(folder.join(format!("{hours}-7-cpu.jfr"))).unwrap();
            file.set_len(1000).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(3600 * hours)).unwrap();
        }
        let server = Served::start(jlume(), data.path(), "", &format!("continuous.{config}"));
        wait_until("it has pruned", || server.metric("jlume_history_bytes") > 0.0);
        assert!(files(&folder).len() == kept && folder.join("1-7-cpu.jfr").exists(), "{config}");
    }
}
