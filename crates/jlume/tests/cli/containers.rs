//! JVMs in namespaces of their own, with files that are elsewhere, gone, or built for musl.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use jlume_linux::Process;
use jlume_testkit::{Image, Running, Stacks, as_root, cached, musl_java, newest_jdk, run};
use tempfile::TempDir;

use crate::ptrace::filtered;
use crate::record::{NOBODY, public_jlume};
use crate::recording::{Recording, let_run};
use crate::stacks::play;
use crate::{jlume, split};

pub const POD_UID: &str = "1b2c3d4e-0000-4111-8222-933344455566";

/// Lays out a root as a container runtime does, with what it mounts into a pod. The cache is at `/inside`.
const SCRIPT: &str = r#"
set -e
folder=$1 cache=$2 entry=$3; shift 3
mount -t tmpfs none "$folder"; cd "$folder"
mkdir -p root/inside root/usr root/dev root/proc root/tmp root/etc root/old "pods/$POD_UID"
mount --rbind root root; cd root
mount --rbind "$cache" inside; mount --rbind /usr usr; mount --rbind /dev dev; mount -t proc none proc
for link in bin lib lib64; do ln -s usr/$link $link; done
touch etc/hosts "../pods/$POD_UID/etc-hosts"; mount --bind "../pods/$POD_UID/etc-hosts" etc/hosts
echo shop-7d9f8b6c5-x2x4z > etc/hostname
echo 'search retail.svc.cluster.local svc.cluster.local' > etc/resolv.conf
if [ "$entry" = pivot_root ]; then pivot_root . old; umount -l /old; fi
exec chroot . "$@"
"#;

/// A program in its own PID and mount namespaces.
pub struct Container {
    pub program: Running,
    /// Its id outside.
    pub pid: u32,
    _folder: TempDir,
}

impl Container {
    /// `entry` is `pivot_root` or `chroot`. A `user` gets a user namespace too, as under rootless Podman.
    pub fn start(command: &Command, entry: &str, user: Option<u32>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        run(Command::new("chmod").arg("755").arg(folder.path()));
        let cache = cached("container", |_| {}).parent().unwrap().to_str().unwrap().to_owned();
        let mut unshare = Command::new("unshare");
        if let Some(user) = user {
            unshare.uid(user).gid(user).args(["--user", "--map-root-user"]);
        }
        unshare.args(["--pid", "--mount", "--kill-child", "sh", "-c", SCRIPT, "sh"]).arg(folder.path());
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        unshare.args([&cache, entry]).args(words.map(|word| word.to_str().unwrap().replace(&cache, "/inside")));
        let program = Running::ready(unshare.env("POD_UID", POD_UID).env("PATH", "/usr/sbin:/usr/bin"));
        let pid = Process::open(program.pid()).unwrap().children(program.pid())[0].pid();
        Self { program, pid, _folder: folder }
    }
}

fn as_nobody(folder: &Path, is_filtered: bool) -> Command {
    let mut command = if is_filtered { filtered(&public_jlume(folder)) } else { public_jlume(folder) };
    command.uid(NOBODY).gid(NOBODY);
    command
}

#[test]
fn the_split_holds_in_namespaces_with_a_jdk_that_exists_only_inside() {
    if as_root() {
        let mut container = Container::start(&split::program(newest_jdk()), "pivot_root", None);
        let recording = Recording::start(jlume(), container.pid, &["-F", "997", "--threads"]);
        let (stacks, messages) = split::check(&mut container.program, recording, 2.0, 3.0);
        assert!(
            stacks.percent("[main];Split.main") > 99.0 && stacks.percent("split_inner") > 10.0,
            "{messages}{stacks}"
        );
    }
}

#[test]
fn the_split_holds_for_a_rootless_container_without_privilege_or_perf() {
    if as_root() {
        let folder = tempfile::tempdir().unwrap();
        let mut container = Container::start(&split::program(newest_jdk()), "chroot", Some(NOBODY));
        let recording = Recording::start(as_nobody(folder.path(), true), container.pid, &["-F", "997"]);
        let (stacks, messages) = split::check(&mut container.program, recording, 8.0, 3.0);
        assert!(stacks.percent("split_inner") > 10.0 && !messages.contains("replaced on disk"), "{messages}{stacks}");
    }
}

fn record(jlume: Command, pid: u32, seconds: f64) -> (Stacks, String) {
    let recording = Recording::start(jlume, pid, &["-F", "997"]);
    let_run(pid, seconds);
    recording.stop()
}

#[test]
fn a_jdk_that_is_deleted_or_replaced_is_read_from_memory() {
    if as_root() {
        let (folder, jdk) = (tempfile::tempdir().unwrap(), newest_jdk());
        let unprivileged = || as_nobody(folder.path(), false);
        let copy = |name: &str, to: &str| {
            let found = run(Command::new("find").arg(&jdk.home).args(["-name", name, "-print", "-quit"]));
            run(Command::new("install").args(["-D", "-m", "755", found.trim()]).arg(folder.path().join(to)));
        };
        drop(unprivileged());
        run(Command::new("cp").arg("-rs").arg(jdk.home.join("lib")).arg(folder.path()));
        copy("libjvm.so", "lib/server/libjvm.so");
        let other_jvm = format!("-XXaltjvm={}", folder.path().join("lib/server").display());
        let mut java = jdk.workload("Scenes", &[&other_jvm, &format!("-Djava.home={}", jdk.home.display())]);
        let mut program = Running::ready(java.uid(NOBODY).gid(NOBODY));
        play(&mut program, "allocate worker");
        copy("libjava.so", "lib/server/libjvm.so");
        let (stacks, messages) = record(unprivileged(), program.pid(), 0.5);
        assert!(messages.contains("libjvm.so has been deleted or replaced on disk"), "{messages}");
        assert!(stacks.percent("Scenes.allocate") > 1.0 && stacks.percent("libjvm.so+0x") > 1.0, "{stacks}");
        assert!(stacks.percent("[incomplete") < 2.0, "{}", stacks.with("[incomplete"));
        fs::remove_dir_all(folder.path().join("lib")).unwrap();
        let (stacks, messages) = record(jlume(), program.pid(), 0.3);
        assert!(stacks.percent("Scenes.allocate") > 1.0 && !messages.contains("replaced on disk"), "{messages}");
    }
}

#[test]
fn an_image_library_that_is_deleted_is_read_from_memory() {
    if as_root() {
        let (folder, image) = (tempfile::tempdir().unwrap(), Image::CE_25_4);
        let jlume = as_nobody(folder.path(), false);
        let packages = image.file().ancestors().nth(3).unwrap().to_owned();
        let library = folder.path().join(image.file().strip_prefix(&packages).unwrap());
        run(Command::new("cp").arg("-rsT").arg(&packages).arg(folder.path()));
        run(Command::new("install").args(["-m", "755"]).arg(image.file()).arg(&library));
        let mut python = image.workload(20);
        let program =
            Running::ready(python.env("PYTHONPATH", folder.path()).env("HOME", folder.path()).uid(NOBODY).gid(NOBODY));
        fs::remove_file(library).unwrap();
        let (stacks, messages) = record(jlume, program.pid(), 0.5);
        assert!(stacks.percent("com.arcadedb.") > 30.0 && messages.contains("replaced on disk"), "{messages}{stacks}");
    }
}

#[test]
fn a_musl_jdk_gives_whole_stacks_under_both_samplers() {
    let Some(mut java) = musl_java() else { return };
    let Some(jdk) = jlume_testkit::jdk(17) else { return };
    let mut program = Running::ready(java.arg("-cp").arg(jdk.compile(&["Scenes.java"])).arg("Scenes"));
    ["compress", "allocate worker", "spin clock"].iter().for_each(|scene| play(&mut program, scene));
    for jlume in [jlume(), filtered(&jlume())] {
        let (stacks, messages) = record(jlume, program.pid(), 0.8);
        assert!(stacks.with("Scenes.compress").percent("Java_java_util_zip_Deflater_") > 50.0, "{messages}{stacks}");
        let broken = stacks.with("[incomplete").filter(|stack| !stack.contains("[incomplete: thread"));
        assert!(broken.total() * 50 < stacks.total(), "{messages}{broken}");
    }
}
