//! Paths, links and names that a target or a file has chosen.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use jlume_linux::{MappedFile, Process, open_regular};
use jlume_testkit::{Running, as_root, cached, newest_jdk, repository, run};
use nix::sys::stat::Mode;

use super::bombs::{perf_header, perf_record};
use super::target::Target;
use super::{Trial, capped};
use crate::containers::Container;
use crate::record::NOBODY;
use crate::{failure, jlume};

#[test]
fn a_pods_files_are_read_with_no_more_right_than_it_has() {
    if as_root() {
        let secret =
            cached("root-only", |folder| fs::write(folder.join("secret"), "hunter2\n").unwrap()).join("secret");
        fs::set_permissions(&secret, Permissions::from_mode(0o600)).unwrap();
        let java = newest_jdk().workload("Scenes", &[]);
        let name = format!("faults-pod-{}", std::process::id());
        let script =
            format!("ln -sf $0 /etc/hostname; rm /etc/resolv.conf; mkfifo /etc/resolv.conf; exec -a {name} \"$@\"");
        let mut pod = Command::new("bash");
        pod.args(["-c", &script]).arg(secret).arg(java.get_program()).args(java.get_args());
        let _pod = Container::start(&pod, "pivot_root", Some(NOBODY));
        let listed: serde_json::Value = serde_json::from_str(&run(jlume().args(["ps", "--json", &name]))).unwrap();
        let pod = &listed[0]["pod"];
        assert!(pod["uid"].is_string() && pod["name"].is_null() && pod["namespace"].is_null(), "{listed}");
    }
}

#[test]
fn a_name_may_be_of_any_length() {
    let name = format!("faults-name-{}-", std::process::id());
    let _program = Running::ready(newest_jdk().workload("Scenes", &[]).arg0(name.clone() + &"x".repeat(70_000)));
    assert!(run(jlume().args(["ps", &name])).contains(&name));
}

#[test]
fn no_output_follows_a_link_that_another_user_has_planted() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::copy(repository().join("crates/jfr/tests/fixtures/version-1.jfr"), path("a.jfr")).unwrap();
    fs::write(path("precious"), "kept").unwrap();
    symlink("precious", path("a-scrubbed.jfr")).unwrap();
    run(jlume().current_dir(&folder).args(["jfr", "scrub", "a.jfr"]));
    assert!(!path("a-scrubbed.jfr").is_symlink());
    if as_root() {
        fs::set_permissions(&folder, Permissions::from_mode(0o1777)).unwrap();
        symlink("precious", path("a.svg")).and_then(|()| lchown(path("a.svg"), Some(NOBODY), None)).unwrap();
        let error = failure(jlume().current_dir(&folder).args(["convert", "a.jfr", "-o", "a.svg"]), 1);
        assert!(error.contains("another user's link"), "{error}");
    }
    assert_eq!(fs::read_to_string(path("precious")).unwrap(), "kept");
}

#[test]
fn the_files_that_perf_data_names_may_be_pipes_or_holes() {
    let folder = tempfile::tempdir().unwrap();
    let (pipe, holes) = (folder.path().join("jit-1.dump"), folder.path().join("jit-2.dump"));
    nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    // No process has this id.
    let pid = (1 << 30) + std::process::id();
    let map = tempfile::TempPath::try_from_path(format!("/tmp/perf-{pid}.map")).unwrap();
    for path in [&*holes, &*map] {
        File::create(path).unwrap().set_len(1 << 40).unwrap();
    }
    let thread = u64::from(pid) << 32 | u64::from(pid);
    let mut bytes = perf_header();
    for (start, path) in [(1 << 20, &pipe), (2 << 20, &holes)] {
        let mapping = [thread, start, 4096, 0].map(u64::to_le_bytes);
        bytes.extend(perf_record(1, &[mapping.as_flattened(), path.to_str().unwrap().as_bytes(), &[0]].concat()));
        bytes.extend(perf_record(9, [start, thread].map(u64::to_le_bytes).as_flattened()));
    }
    fs::write(folder.path().join("perf.data"), bytes).unwrap();
    assert_eq!(Trial::start(capped(&[], ["report", "perf.data"]).current_dir(&folder)).verdict(), None);
}

#[test]
fn a_file_that_is_cut_while_it_is_mapped_reads_as_zeros() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, [1; 1 << 17]).unwrap();
    let mapped = MappedFile::new(&open_regular(file.path(), false).unwrap()).unwrap();
    file.as_file().set_len(0).unwrap();
    assert_eq!(mapped.as_ref()[1 << 16], 0);
}

#[test]
fn the_next_recording_removes_the_files_of_a_killed_jlume_and_no_others() {
    let target = Target::start(0, &[]);
    let pid = target.program.pid();
    let prefix = format!("/tmp/.jlume-{pid}-{}-", Process::open(pid).unwrap().stat().unwrap().starttime);
    let leave = |name: &str, content: &str| {
        let path = tempfile::TempPath::try_from_path(format!("{prefix}{name}")).unwrap();
        fs::write(&path, content).unwrap();
        let file = File::open(&path).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(5)).unwrap();
        (path, file)
    };
    let gone = [leave("jlume-lease-1-1.jfr", ""), leave("other.jfr", ""), leave("1-1.tmp", "settings")];
    let kept = [leave("jlume-lease-2-2.jfr", ""), leave("unfetched.jfr", "FLR")];
    kept[0].1.lock().unwrap();
    run(&mut target.command(&[], "jfr start PID --name running -d TIME", "10m"));
    let running = leave("running.jfr", "");
    run(&mut target.command(&[], "jfr start PID", ""));
    let exists = |(path, _): &(tempfile::TempPath, File)| Path::exists(path);
    assert!(!gone.iter().any(exists) && kept.iter().all(exists) && exists(&running));
}

#[test]
fn a_launch_removes_the_files_of_one_that_was_killed_long_before() {
    let Some(jdk) = jlume_testkit::jdk(17) else { return };
    let leave = || tempfile::Builder::new().prefix(".jlume-launch-").tempfile_in("/tmp").unwrap();
    let (old, recent) = (leave(), leave());
    old.as_file().set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    run(jlume().args(["record", "-e", "alloc", "-o", "-", "--"]).arg(jdk.home.join("bin/java")).arg("-version"));
    assert!(!old.path().exists() && recent.path().exists());
}
