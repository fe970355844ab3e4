//! Which code is the application's own.

mod known;

use std::sync::LazyLock;

use hashbrown::HashMap;
use jlume_model::{FrameKind, Profile, StringId, Symbols};

/// Whose code a function is, from the closest to the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    /// The program that its user can change.
    Application,
    /// A framework or library, or a class that one generated.
    Framework,
    /// The JDK's Java classes.
    Jdk,
    /// Not Java: the JVM, native libraries, the kernel, markers.
    System,
}

/// The owner of each function of one profile.
#[derive(Clone, Debug)]
pub struct Ownership {
    /// By the index of a function's name.
    owners: Vec<Owner>,
    packages: Vec<String>,
}

impl Ownership {
    /// Finds the owners. `app` names the application's packages or classes; if it is empty they are inferred.
    ///
    /// Code outside the JDK and the well-known libraries is the application's, except packages of another
    /// organisation than the main class's or, if that is unknown, packages that mostly run below other such code.
    pub fn infer(profile: &Profile, app: &[String]) -> Self {
        let symbols = &profile.symbols;
        let mut java = vec![false; symbols.strings.len()];
        for (id, frame) in symbols.frames.iter() {
            let name = symbols.name(id);
            // Importers take the stubs in a perf map for compiled Java.
            let is_method = frame.kind.is_java() && name.contains('.');
            java[symbols[frame.function].name.index()] |=
                is_method || frame.kind == FrameKind::Unknown && looks_like_java(name);
        }
        let methods: Vec<_> = symbols.strings.iter().filter(|(id, _)| java[id.index()]).collect();
        let mut owners = vec![Owner::System; java.len()];
        for (id, name) in &methods {
            owners[id.index()] = known_owner(name).unwrap_or(Owner::Application);
        }

        let mut packages: Vec<String> =
            app.iter().map(|name| name.replace('/', ".").trim_end_matches(['.', '*']).to_owned()).collect();
        let mut overrides_known = true;
        if packages.is_empty() {
            packages = application_packages(profile, &owners);
            overrides_known = packages.is_empty();
            if overrides_known {
                // Nothing but well-known code runs, so the program is itself well known: a database, a compiler.
                packages.extend(main_class(profile).map(|class| product(class).to_owned()));
            }
        }
        packages.sort_unstable();
        for (id, name) in methods {
            let is_listed = prefixes(name).any(|prefix| packages.binary_search_by(|p| p.as_str().cmp(prefix)).is_ok());
            let owner = &mut owners[id.index()];
            *owner = match *owner {
                Owner::Application if !is_listed || is_generated(name) => Owner::Framework,
                _ if is_listed && overrides_known && !is_generated(name) => Owner::Application,
                owner => owner,
            };
        }
        Self { owners, packages }
    }

    /// The owner of the function with this name.
    pub fn of(&self, name: StringId) -> Owner {
        self.owners.get(name.index()).copied().unwrap_or(Owner::System)
    }

    /// The application's packages, and its classes that have none, in order.
    pub fn packages(&self) -> &[String] {
        &self.packages
    }

    /// By stack index, the name of the stack's innermost application method.
    pub fn culprits(&self, symbols: &Symbols) -> Vec<Option<StringId>> {
        symbols.fold_stacks(|caller, frame| {
            let name = symbols[symbols[frame].function].name;
            if self.of(name) == Owner::Application { Some(name) } else { caller.flatten() }
        })
    }

    /// The same, and where a stack has none its innermost method of a framework, or else of the JDK.
    pub fn sites(&self, symbols: &Symbols) -> Vec<Option<StringId>> {
        symbols.fold_stacks(|caller: Option<Option<StringId>>, frame| {
            let (name, caller) = (symbols[symbols[frame].function].name, caller.flatten());
            let is_closer = |owner| owner != Owner::System && caller.is_none_or(|caller| owner <= self.of(caller));
            if is_closer(self.of(name)) { Some(name) } else { caller }
        })
    }
}

/// Tells `shop.Cart.total` from `libc.so.6`, `tcp_ack.isra.0` and `Thread::run` where the source gives no kinds.
fn looks_like_java(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(class, _)| {
        let class = class.rsplit('.').next().unwrap_or(class);
        class.starts_with(|c: char| c.is_uppercase() || c == '$') && !name.contains("::") && !name.contains(' ')
    })
}

fn is_generated(name: &str) -> bool {
    known::GENERATED.iter().any(|part| name.contains(part))
}

/// `a`, `a.B`, `a.B$C` and `a.B$C.d` for the last of these.
fn prefixes(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices(['.', '$']).map(|(end, _)| &name[..end]).chain([name])
}

fn known_owner(name: &str) -> Option<Owner> {
    static OWNERS: LazyLock<HashMap<&str, Option<Owner>>> = LazyLock::new(|| {
        let lists =
            [(known::JDK, Some(Owner::Jdk)), (known::LIBRARIES, Some(Owner::Framework)), (known::SAMPLES, None)];
        lists.into_iter().flat_map(|(list, owner)| list.split(' ').map(move |package| (package, owner))).collect()
    });
    *prefixes(name).take(4).filter_map(|prefix| OWNERS.get(prefix)).last()?
}

fn has_domain(name: &str) -> bool {
    name.split('.').next().is_some_and(|first| known::DOMAINS.contains(&first))
}

fn first_segments(name: &str, count: usize) -> &str {
    name.match_indices('.').nth(count - 1).map_or(name, |(end, _)| &name[..end])
}

/// The part of a name that says who wrote it: `com.acme`, `io.github.ann`, `shop`.
fn organisation(name: &str) -> &str {
    match first_segments(name, 2) {
        "com.github" | "io.github" | "uk.co" | "cn.com" => first_segments(name, 3),
        two if has_domain(name) => two,
        _ => prefixes(name).find(|prefix| !prefix.is_empty()).unwrap_or(name),
    }
}

/// The package of the well-known program that has this main class.
fn product(class: &str) -> &str {
    match organisation(class) {
        "org.apache" | "org.eclipse" | "org.openjdk" => first_segments(class, 3),
        "com.sun" => first_segments(class, 4),
        "java" | "jdk" | "sun" => class.rsplit_once('.').map_or(class, |(package, _)| package),
        organisation => organisation,
    }
}

fn main_class(profile: &Profile) -> Option<&str> {
    let target = profile.provenance.target.as_deref()?;
    let class = target.rsplit('/').next()?;
    class.rsplit('.').next()?.starts_with(char::is_uppercase).then_some(class)
}

/// The application's among the organisations whose methods `owners` still counts as the application's.
fn application_packages(profile: &Profile, owners: &[Owner]) -> Vec<String> {
    let symbols = &profile.symbols;
    let mut organisations = jlume_model::Strings::default();
    let by_name: Vec<_> = (symbols.strings.iter())
        .map(|(id, name)| (owners[id.index()] == Owner::Application).then(|| organisations.intern(organisation(name))))
        .collect();
    let main = main_class(profile).filter(|class| known_owner(class).is_none() && has_domain(class)).map(organisation);
    let main = main.filter(|main| organisations.iter().any(|(_, name)| name == *main));

    // For each organisation: calls into it from well-known code, less calls into it from the other candidates.
    let mut lead = vec![0i64; organisations.len()];
    if main.is_none() && organisations.len() > 1 {
        symbols.fold_stacks(|caller: Option<Option<StringId>>, frame| {
            let caller = caller.flatten();
            let own = by_name[symbols[symbols[frame].function].name.index()];
            if let Some(own) = own.filter(|own| Some(*own) != caller) {
                lead[own.index()] += match caller {
                    None => 1,
                    // A class without a domain that starts a program, such as a launcher, says nothing of its callees.
                    Some(caller) if organisations[caller].starts_with(char::is_uppercase) => 0,
                    Some(_) => -1,
                };
            }
            own.or(caller)
        });
    }
    let is_application =
        |(id, name): &(StringId, &str)| !has_domain(name) || main.map_or(lead[id.index()] >= 0, |main| main == *name);
    organisations.iter().filter(is_application).map(|(_, name)| name.to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::Owner::{Application, Framework, Jdk, System};
    use super::*;

    /// The owners of the frames of one stack.
    fn owners(target: Option<&str>, app: &[&str], stack: &str) -> Vec<Owner> {
        let mut profile = Profile::default();
        profile.provenance.target = target.map(str::to_owned);
        let frames: Vec<_> = stack.split(';').map(|name| profile.symbols.frame(name, FrameKind::Unknown)).collect();
        profile.symbols.stack(frames);
        let ownership = Ownership::infer(&profile, &app.iter().map(|name| name.to_string()).collect::<Vec<_>>());
        stack.split(';').map(|name| ownership.of(profile.symbols.strings.intern(name))).collect()
    }

    #[test]
    fn what_is_not_well_known_is_the_applications() {
        let stack = "java.lang.Thread.run;org.apache.catalina.Valve.invoke;shop.Cart$$SpringCGLIB$$0.total;\
            shop.Cart.total;Main.help;javafoo.A.b;Unsafe_Park;libc.so.6";
        let expected = [Jdk, Framework, Framework, Application, Application, Application, System, System];
        assert_eq!(owners(None, &[], stack), expected);
    }

    #[test]
    fn an_unknown_library_is_told_by_who_calls_it_or_by_the_main_class() {
        assert_eq!(owners(None, &[], "com.acme.Cart.total;org.rare.Json.parse"), [Application, Framework]);
        let served = "org.rare.Server.handle;com.acme.web.Cart.total";
        assert_eq!(owners(Some("com.acme.Main"), &[], served), [Framework, Application]);
    }

    #[test]
    fn a_well_known_program_is_its_own_application() {
        let stack = "org.h2.Parser.parse;org.slf4j.Logger.info";
        assert_eq!(owners(Some("org.h2.tools.Server"), &[], stack), [Application, Framework]);
        let sample = "org.springframework.web.Servlet.run;org.springframework.samples.petclinic.Owner.pets";
        assert_eq!(owners(Some("petclinic.jar"), &[], sample), [Framework, Application]);
    }

    #[test]
    fn the_user_has_the_last_word() {
        let stack = "shop.Cart.total;org.h2.Parser.parse;org.h2x.A.b";
        assert_eq!(owners(None, &["org.h2.*"], stack), [Framework, Application, Framework]);
    }
}
