//! Finding the process that a user means.

use std::io;
use std::path::Path;

use jlume_linux::Process;

use crate::native_image;

/// What runs a process's Java code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Runtime {
    /// A HotSpot JVM.
    #[serde(rename = "hotspot")]
    HotSpot,
    /// A GraalVM native image, as the executable or as a library.
    NativeImage,
}

/// A process that runs Java code.
#[derive(Clone, Debug)]
pub struct JavaProcess {
    /// The process.
    pub process: Process,
    /// What runs its code.
    pub runtime: Runtime,
    /// Its main class, jar or executable.
    pub name: String,
}

/// A target could not be found.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("there is no process {0}; `jlume ps` lists the Java processes that are running")]
    NoSuchProcess(u32),
    #[error("no Java process has {0:?} in its main class, jar or image name; `jlume ps` lists them{1}")]
    NoMatch(String, String),
    #[error("{0:?} matches several processes: {1}; give the id of one")]
    Ambiguous(String, String),
    #[error("cannot read process {0}: {1}")]
    Unreadable(u32, io::Error),
    #[error("cannot list processes: {0}; is /proc mounted?")]
    Procfs(io::Error),
}

/// The process that TARGET names: an id, or part of the name of exactly one Java process.
pub fn resolve(target: &str) -> Result<Process, Error> {
    if let Ok(pid) = target.parse() {
        // A thread's id stands for its process.
        let leader = Process::open(pid).and_then(|task| Process::open(task.status()?.tgid.cast_unsigned()));
        return match leader {
            Ok(process) if process.is_alive() => Ok(process),
            Err(error) if Path::new(&format!("/proc/{pid}")).exists() => Err(Error::Unreadable(pid, error)),
            _ => Err(Error::NoSuchProcess(pid)),
        };
    }
    let mut matches: Vec<_> = all(|name| name.contains(target))?;
    match matches.len() {
        0 => Err(Error::NoMatch(target.to_owned(), examples())),
        1 => Ok(matches.remove(0).process),
        _ => {
            let list: Vec<_> = matches.iter().map(|java| label(&java.process, &java.name)).collect();
            Err(Error::Ambiguous(target.to_owned(), list.join(", ")))
        }
    }
}

fn label(process: &Process, name: &str) -> String {
    format!("{} ({name})", process.pid())
}

/// The first few `java` commands that run, to end a sentence with.
fn examples() -> String {
    let launched = Process::all().into_iter().flatten().filter_map(|process| {
        let arguments = process.arguments().ok()?;
        is_launcher(arguments.first()?).then(|| Some(label(&process, &command_name(&arguments)?)))?
    });
    let list = launched.take(5).collect::<Vec<_>>().join(", ");
    if list.is_empty() { list } else { format!(", among them {list}") }
}

/// The Java processes whose names `wanted` accepts. Nothing of any other process is looked at but its name.
pub fn all(wanted: impl Fn(&str) -> bool) -> Result<Vec<JavaProcess>, Error> {
    let java = Process::all().map_err(Error::Procfs)?.filter_map(|process| {
        let name = name(&process).filter(|name| wanted(name))?;
        Some(JavaProcess { runtime: runtime(&process)?, name, process })
    });
    Ok(java.collect())
}

/// What runs the Java code of a process, if it has any.
pub fn runtime(process: &Process) -> Option<Runtime> {
    let Ok(mappings) = process.mappings() else {
        // Another user's process shows only its command line and the names of its threads.
        let is_jvm = is_launcher(process.arguments().ok()?.first()?);
        let image = || native_image::has_image_threads(process).then_some(Runtime::NativeImage);
        return is_jvm.then_some(Runtime::HotSpot).or_else(image);
    };
    let is_image = |mapping| native_image::is_from_image(process, mapping);
    if mappings.iter().any(|mapping| mapping.path.ends_with("/libjvm.so")) {
        // GraalVM's JVM loads its compiler as an image, and an image that uses AWT loads a stand-in for the JVM.
        let executable = process.executable().unwrap_or_default();
        let is_stand_in = mappings.iter().filter(|mapping| Path::new(&mapping.path) == executable).any(is_image);
        return Some(if is_stand_in { Runtime::NativeImage } else { Runtime::HotSpot });
    }
    (mappings.iter().any(is_image) || native_image::has_image_threads(process)).then_some(Runtime::NativeImage)
}

/// The main class, jar, module or executable of a process, and nothing else of its command line.
pub fn name(process: &Process) -> Option<String> {
    command_name(&process.arguments().ok()?)
}

/// The same for a command line.
pub fn command_name(arguments: &[String]) -> Option<String> {
    let (program, options) = arguments.split_first()?;
    let main = is_launcher(program).then(|| launched(options)).flatten();
    // A program may rewrite its first argument into a whole command line.
    Some(
        main.unwrap_or_else(|| file_name(program.split(' ').next().unwrap_or(program)).trim_end_matches(':'))
            .to_owned(),
    )
}

/// Whether a program is the `java` command.
pub fn is_launcher(program: &str) -> bool {
    file_name(program) == "java"
}

fn file_name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}

/// The launcher's options whose value is the next argument.
const TAKE_A_VALUE: [&str; 16] = [
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--limit-modules",
    "--add-reads",
    "--add-exports",
    "--add-opens",
    "--patch-module",
    "--enable-native-access",
    "--source",
    "-d",
    "--describe-module",
];

fn launched(options: &[String]) -> Option<&str> {
    let mut options = options.iter();
    // An argument file may name the main class itself, and then what follows is the program's own, perhaps secret.
    let mut is_sure = true;
    while let Some(option) = options.next() {
        if let Some(module) = option.strip_prefix("--module=") {
            return Some(file_name(module));
        } else if TAKE_A_VALUE.contains(&option.as_str()) {
            options.next();
        } else if option.starts_with('@') {
            is_sure = false;
        } else if option == "-jar" {
            is_sure = true;
        } else if !option.starts_with('-') {
            let (package, class) = option.rsplit_once('.').unwrap_or_default();
            let is_class = package.starts_with(char::is_lowercase)
                && package.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '.'))
                && class.starts_with(char::is_uppercase)
                && class.chars().all(char::is_alphabetic);
            return (is_sure || is_class).then(|| file_name(option));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_the_main_class_and_never_an_argument() {
        for (line, name) in [
            ("/opt/jdk/bin/java -Xmx1g -cp a.jar:b.jar shop.Main --password x", "shop.Main"),
            ("java -Dkey=secret -jar /srv/shop.jar secret", "shop.jar"),
            ("java --add-opens java.base/java.lang=ALL-UNNAMED -m shop/shop.Main", "shop.Main"),
            ("java @options shop.Main", "shop.Main"),
            ("java @everything secret", "java"),
            ("java @everything db://user:word@db.Prod", "java"),
            ("/usr/bin/javac Shop.java", "javac"),
        ] {
            let arguments: Vec<_> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(super::command_name(&arguments).unwrap(), name);
        }
    }
}
