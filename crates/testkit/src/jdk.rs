//! The JDKs that tests run on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::cache::{self, cached};

/// The releases that CI demands.
const RELEASES: [u32; 5] = [8, 11, 17, 21, 25];

/// An installed JDK.
#[derive(Debug)]
pub struct Jdk {
    /// Its feature release, such as 21.
    pub version: u32,
    /// Its `JAVA_HOME`.
    pub home: PathBuf,
}

impl Jdk {
    /// A command for one of its tools, such as `jstack`.
    pub fn tool(&self, name: &str) -> Command {
        Command::new(self.home.join("bin").join(name))
    }

    /// The folder of classes compiled from these files in `workloads/`.
    pub fn compile(&self, sources: &[&str]) -> PathBuf {
        self.compile_against(sources, None)
    }

    /// The same, for sources that need a class path.
    pub fn compile_against(&self, sources: &[&str], class_path: Option<&Path>) -> PathBuf {
        let sources: Vec<_> = sources.iter().map(|name| crate::repository().join("workloads").join(name)).collect();
        cached(&format!("classes-{}-{:016x}", self.version, cache::fingerprint(&sources)), |classes| {
            let mut javac = self.tool("javac");
            javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]);
            javac.args(class_path.into_iter().flat_map(|path| [Path::new("-cp"), path]));
            crate::run(javac.args(["-g", "-encoding", "UTF-8", "-d"]).arg(classes).args(&sources));
        })
    }

    /// The command `java FLAGS... CLASS` for the program `workloads/CLASS.java`. Add its arguments.
    pub fn workload(&self, class: &str, flags: &[&str]) -> Command {
        let mut java = self.tool("java");
        java.args(flags).arg("-cp").arg(self.compile(&[&format!("{class}.java")])).arg(class);
        java
    }

    /// The JDK that a `javac` belongs to.
    fn of(javac: &Path) -> Option<Self> {
        let home = javac.canonicalize().ok()?.ancestors().nth(2)?.to_owned();
        // Not every build has a `release` file, and this option answers without starting a JVM.
        let banner = Command::new(home.join("bin/java")).arg("-fullversion").output().ok()?.stderr;
        let version = str::from_utf8(&banner).ok()?.split('"').nth(1)?;
        let version = version.trim_start_matches("1.").split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        Some(Self { version, home })
    }
}

/// One JDK of each release on this machine, oldest first. `JLUME_JDKS=17,25` narrows them.
pub fn jdks() -> &'static [Jdk] {
    static JDKS: LazyLock<Vec<Jdk>> = LazyLock::new(|| {
        let mut jdks = installed();
        if std::env::var_os("CI").is_some() {
            jdks.retain(|jdk| RELEASES.contains(&jdk.version));
            assert_eq!(jdks.iter().map(|jdk| jdk.version).collect::<Vec<_>>(), RELEASES, "CI needs these JDKs");
        } else if let Ok(wanted) = std::env::var("JLUME_JDKS") {
            jdks.retain(|jdk| wanted.split(',').any(|version| version.parse() == Ok(jdk.version)));
        }
        assert!(!jdks.is_empty(), "no JDK found; scripts/test installs one");
        jdks
    });
    &JDKS
}

/// The JDK of one release, or `None` after saying that the test is skipped.
pub fn jdk(version: u32) -> Option<&'static Jdk> {
    let jdk = jdks().iter().find(|jdk| jdk.version == version);
    if jdk.is_none() {
        crate::skip(&format!("JDK {version} is not installed"));
    }
    jdk
}

/// The newest JDK on this machine.
pub fn newest_jdk() -> &'static Jdk {
    &jdks()[jdks().len() - 1]
}

fn installed() -> Vec<Jdk> {
    let folders = [cache::root(), "/usr/lib/jvm".into()];
    let homes = folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let bins = homes.chain(std::env::var_os("JAVA_HOME").map(PathBuf::from)).map(|home| home.join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut jdks: Vec<_> =
        bins.chain(std::env::split_paths(&path)).filter_map(|bin| Jdk::of(&bin.join("javac"))).collect();
    jdks.sort_by_key(|jdk| jdk.version);
    jdks.dedup_by_key(|jdk| jdk.version);
    jdks
}
