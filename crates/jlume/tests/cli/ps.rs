//! `jlume ps`. Each test lists only its own processes, by a name that no other has.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use jlume_testkit::{Image, Jdk, Running, as_root, cached, jdks, newest_jdk, run};
use serde_json::{Value, json};

use crate::containers::{Container, POD_UID};
use crate::jlume;
use crate::record::{NOBODY, public_jlume};

/// A jar of workloads/Scenes.java, which is removed with its folder, and its name.
fn jar(jdk: &Jdk) -> (tempfile::TempDir, PathBuf, String) {
    let folder = tempfile::tempdir_in(cached("jars", |_| {})).unwrap();
    run(Command::new("chmod").arg("755").arg(folder.path()));
    let name = format!("shop{}.jar", folder.path().file_name().unwrap().display());
    let (path, classes) = (folder.path().join(&name), jdk.compile(&["Scenes.java"]));
    run(jdk.tool("jar").arg("cfe").arg(&path).args(["Scenes", "-C"]).arg(classes).arg("."));
    (folder, path, name)
}

fn listed(mut jlume: Command, name: &str) -> Vec<Value> {
    serde_json::from_str(&run(jlume.args(["ps", "--json", name]))).unwrap()
}

#[test]
fn it_shows_each_jvms_version_and_never_an_argument() {
    let (_folder, path, name) = jar(&jdks()[0]);
    for (jdk, flag) in jdks().iter().flat_map(|jdk| [(jdk, "-XX:+UsePerfData"), (jdk, "-XX:-UsePerfData")]) {
        let program = Running::ready(jdk.tool("java").args([flag, "-Dkey=secret", "-jar"]).arg(&path).arg("secret"));
        let [row] = &listed(jlume(), &name)[..] else { panic!("there is not exactly one") };
        assert_eq!(
            (&row["pid"], &row["name"], &row["runtime"]),
            (&json!(program.pid()), &json!(name), &json!("hotspot"))
        );
        let version = row["version"].as_str().unwrap();
        assert!(version.trim_start_matches("1.").starts_with(&jdk.version.to_string()), "{row}");
        let text = run(jlume().args(["ps", &name]));
        assert!(text.starts_with("PID ") && text.contains(version) && text.ends_with(&format!("{name}\n")), "{text}");
        assert!(!format!("{text}{row}").contains("secret"));
    }
    assert_eq!((listed(jlume(), &name), run(jlume().args(["ps", &name]))), (Vec::new(), String::new()));
}

#[test]
fn it_names_the_pod_and_shows_another_user_what_it_can() {
    if as_root() {
        let (folder, path, name) = jar(newest_jdk());
        let container = Container::start(newest_jdk().tool("java").arg("-jar").arg(path), "pivot_root", None);
        let row = listed(jlume(), &name).remove(0);
        assert_eq!((&row["pid"], &row["inner_pid"], &row["user"]), (&json!(container.pid), &json!(1), &json!("root")));
        assert_eq!(row["pod"], json!({"uid": POD_UID, "name": "shop-7d9f8b6c5-x2x4z", "namespace": "retail"}));
        assert!(run(jlume().args(["ps", &name])).contains(" retail/shop-7d9f8b6c5-x2x4z "));
        let mut unprivileged = public_jlume(folder.path());
        unprivileged.uid(NOBODY);
        let row = listed(unprivileged, &name).remove(0);
        assert_eq!((&row["version"], &row["pod"]["uid"]), (&Value::Null, &json!(POD_UID)));
    }
}

#[test]
fn it_lists_a_native_image_under_a_harmless_name() {
    let name = format!("image-{}\x1b[2J", std::process::id());
    let program = Image::start(Command::new(Image::CE_25_0.file()).arg0(&name));
    let row = listed(jlume(), &name).remove(0);
    assert_eq!((&row["pid"], &row["runtime"]), (&json!(program.pid()), &json!("native-image")));
    assert!(row["version"].as_str().unwrap().contains("25.0"), "{row}");
    assert!(!run(jlume().args(["ps", &name])).contains('\x1b'));
}
