//! Downloads and builds that are made once and kept outside the repository.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// `JLUME_CACHE`, or a folder that unprivileged test processes can reach too.
pub(crate) fn root() -> PathBuf {
    let default = || format!("/var/tmp/jlume-cache-{}", nix::unistd::getuid()).into();
    std::env::var_os("JLUME_CACHE").map_or_else(default, PathBuf::from)
}

/// The cache folder called `name`, which `fill` fills the first time. Safe across threads and processes.
pub fn cached(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    fs::create_dir_all(root()).expect("the cache folder can be made");
    let folder = root().join(name);
    let state = File::options().append(true).create(true).open(root().join(format!("{name}.lock")));
    let state = state.expect("the lock file opens");
    state.lock().expect("the lock can be taken");
    // A lock file that is not empty marks a finished folder.
    if state.metadata().expect("the lock file exists").len() == 0 || !folder.exists() {
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).expect("the folder can be made");
        fill(&folder);
        state.set_len(1).expect("the lock file can be written");
    }
    folder
}

/// A hash of the files' contents, for the name of what is built from them.
pub(crate) fn fingerprint<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for file in files {
        fs::read(file).unwrap_or_else(|error| panic!("{}: {error}", file.display())).hash(&mut hasher);
    }
    hasher.finish()
}

/// The file of a Maven artifact, given as `GROUP:ARTIFACT:VERSION[:TYPE[:CLASSIFIER]]`.
pub fn maven(coordinates: &str) -> PathBuf {
    let folder = cached(&format!("maven-{}", coordinates.replace(':', "-")), |folder| {
        fetch_with_maven("copy", &format!("-Dartifact={coordinates}"), folder);
    });
    let mut files = fs::read_dir(folder).expect("the folder exists").flatten().map(|entry| entry.path());
    files.find(|path| path.is_file()).expect("Maven fetched a file")
}

/// Has a goal of Maven's dependency plugin fill `folder`. One runs at a time, as Maven does not lock its repository.
pub(crate) fn fetch_with_maven(goal: &str, subject: &str, folder: &Path) {
    let turn = File::create(root().join("maven.lock")).expect("the lock file opens");
    turn.lock().expect("the lock can be taken");
    let mut maven = Command::new("mvn");
    let options = std::env::var("MAVEN_OPTS").unwrap_or_default();
    maven.env("MAVEN_OPTS", format!("-XX:TieredStopAtLevel=1 {options}"));
    maven.args(["-q", "-B", &format!("org.apache.maven.plugins:maven-dependency-plugin:3.6.1:{goal}"), subject]);
    crate::run(maven.current_dir(folder).arg(format!("-DoutputDirectory={}", folder.display())));
}

/// The folder of the programs of a crate, given as `NAME@VERSION`.
pub fn cargo_programs(package: &str) -> PathBuf {
    let install = |folder: &Path| {
        crate::run(
            Command::new("cargo").current_dir(folder).args(["install", "-q", "--locked", "--root", ".", package]),
        );
    };
    cached(&format!("cargo-{package}"), install).join("bin")
}
