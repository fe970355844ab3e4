//! GraalVM native images that others have published, and work for them to do.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Running, cached, repository, run, wait_until};

/// A pinned release of a package that holds a native image.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// The GraalVM that built it.
    pub release: &'static str,
    /// What sort of file it is.
    pub form: &'static str,
    package: Package,
}

#[derive(Clone, Copy, Debug)]
enum Package {
    /// A version of the Closure Compiler, from npm.
    Closure(&'static str),
    /// From PyPI: the name and version, the library, and a script in `workloads/native-image/`.
    Python(&'static str, &'static str, &'static str),
}

#[expect(missing_docs, reason = "each value describes itself")]
impl Image {
    pub const CE_22_0: Self = Self::closure("CE 22.0", "PIE, packed with UPX", "20220601.0.0");
    pub const CE_22_3: Self = Self::closure("CE 22.3", "PIE, packed with UPX", "20240317.0.0");
    pub const CE_23_1: Self = Self::closure("CE 23.1", "PIE, packed with UPX", "20250402.0.0");
    pub const CE_24_2: Self = Self::closure("CE 24.2", "static musl", "20250820.0.0");
    pub const CE_25_0: Self = Self::closure("CE 25.0", "static musl", "20261109.0.0");
    pub const ORACLE_25_0: Self = Self {
        release: "Oracle 25.0",
        form: "shared library, G1, PGO",
        package: Package::Python("pypowsybl==1.17.1", "pypowsybl/libpypowsybl-java.so", "grid.py"),
    };
    pub const CE_25_4: Self = Self {
        release: "CE 25.4",
        form: "shared library, packed index",
        package: Package::Python("arcadedb==26.11.1.dev2", "arcadedb/_native/libarcadedb.so", "database.py"),
    };
}

impl Image {
    const fn closure(release: &'static str, form: &'static str, version: &'static str) -> Self {
        Self { release, form, package: Package::Closure(version) }
    }

    /// The executable or library, fetched the first time.
    pub fn file(&self) -> PathBuf {
        match self.package {
            Package::Closure(_) => self.folder().join("package/compiler"),
            Package::Python(_, library, _) => self.folder().join(library),
        }
    }

    /// A command that keeps it busy for about this many seconds of CPU time, and ends.
    ///
    /// The libraries print `ready` once they are loaded.
    pub fn workload(&self, seconds: u32) -> Command {
        let Package::Python(_, _, script) = self.package else {
            let mut compiler = Command::new(self.file());
            compiler.args(["-O", "ADVANCED", "--language_out", "ES5", "--js_output_file", "/dev/null", "--js"]);
            compiler.arg(javascript(seconds * 150));
            return compiler;
        };
        let mut python = Command::new("python3");
        python.arg("-B").arg(repository().join("workloads/native-image").join(script)).arg(seconds.to_string());
        python.env("PYTHONPATH", self.folder());
        python
    }

    /// Starts a command that runs an image, and waits until that has started its own threads.
    pub fn start(command: &mut Command) -> Running {
        let program = Running::start(command);
        // GraalVM 22.0 has no "Reference Handler", but the Closure Compiler has a thread of its own.
        let is_java = |task: fs::DirEntry| {
            matches!(fs::read_to_string(task.path().join("comm")).as_deref(), Ok("ference Handler\n" | "jscompiler\n"))
        };
        wait_until("the image runs", || {
            fs::read_dir(format!("/proc/{}/task", program.pid())).is_ok_and(|tasks| tasks.flatten().any(is_java))
        });
        program
    }

    fn folder(&self) -> PathBuf {
        match self.package {
            Package::Closure(version) => cached(&format!("closure-compiler-{version}"), |folder| {
                let package = format!("google-closure-compiler-linux@{version}");
                let archive = run(Command::new("npm").current_dir(folder).args(["pack", "--silent", &package]));
                run(Command::new("tar").current_dir(folder).args(["xzf", archive.trim(), "package/compiler"]));
                fs::remove_file(folder.join(archive.trim())).expect("the archive can be removed");
            }),
            Package::Python(package, ..) => cached(&package.replace("==", "-"), |folder| install(package, folder)),
        }
    }
}

pub(crate) fn install(package: &str, folder: &Path) {
    let options =
        ["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary", ":all:", "--target"];
    run(Command::new("python3").args(options).arg(folder).arg(package));
}

/// A program of this many classes, which use enough of the language to reach most of a compiler.
fn javascript(classes: u32) -> PathBuf {
    let folder = cached(&format!("javascript-{classes}"), |folder| {
        let mut text = String::from("class Shape0 { area(scale) { return scale; } }\n");
        for n in 1..=classes {
            let parent = n / 2;
            let _ = writeln!(
                text,
                "class Shape{n} extends Shape{parent} {{
                   *corners(...sides) {{ for (const [at, side] of sides.entries()) yield side * at + {n}; }}
                   area(scale = {n}.5) {{
                     const [first, ...rest] = this.corners(scale, {n});
                     try {{ return rest.reduce((sum, side) => sum + side, first) + super.area(scale); }}
                     catch (error) {{ return `shape {n}: ${{error}}`.replace(/[a-z]+{n}/g, 'é').length; }}
                   }}
                 }}
                 window['shape{n}'] = scale => new Shape{n}().area(scale);"
            );
        }
        fs::write(folder.join("shapes.js"), text).expect("the program can be written");
    });
    folder.join("shapes.js")
}
