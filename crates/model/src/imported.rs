//! Other tools' names for frames and events, in jlume's spelling.

use std::num::NonZeroU32;
use std::time::Duration;

use crate::names;
use crate::profile::Profile;
use crate::samples::{SampleTable, Unit, Weight};
use crate::symbols::{Frame, FrameId, FrameKind, Function, Symbols};
use crate::time::Timestamp;

/// The names of the event that samples CPU time: jlume's, then perf's.
pub const CPU_CLOCKS: [&str; 3] = ["cpu", "cpu-clock", "task-clock"];

const ANNOTATIONS: [(&str, FrameKind); 5] = [
    ("_[j]", FrameKind::Compiled),
    ("_[i]", FrameKind::Inlined),
    ("_[k]", FrameKind::Kernel),
    ("_[0]", FrameKind::Interpreted),
    ("_[1]", FrameKind::C1),
];

impl Symbols {
    /// The frame that collapsed text or pprof calls `text`. Only a Java name or a mangled one is respelt.
    pub fn imported_frame(&mut self, text: &str) -> FrameId {
        let annotated = ANNOTATIONS.iter().find_map(|(suffix, kind)| Some((text.strip_suffix(suffix)?, *kind)));
        let (name, kind) = annotated.unwrap_or((text, FrameKind::Unknown));
        if kind != FrameKind::Kernel {
            let numbered = name.rsplit_once(':').and_then(|(name, line)| Some((name, Some(line.parse().ok()?))));
            let (method, line) = numbered.unwrap_or((name, None));
            if let Some(method) = java_name(method).or_else(|| names::graal_symbol(method)) {
                return self.frame_at(&method, None, line, if kind.is_java() { kind } else { FrameKind::Compiled });
            }
        }
        match kind {
            FrameKind::Unknown if name.starts_with("_Z") || name.starts_with("_R") => {
                self.frame(&names::native_symbol(name), FrameKind::Native)
            }
            FrameKind::Unknown if name.starts_with(names::INCOMPLETE_PREFIX) => self.frame(name, FrameKind::Marker),
            _ => self.frame(name, kind),
        }
    }

    /// The frames, outermost first, of what perf calls `symbol` in `file`. Either may be `[unknown]`.
    ///
    /// There are several where a symbol map has unfolded inlined methods as `caller->callee`.
    pub fn perf_frames(&mut self, symbol: &str, file: &str) -> Vec<FrameId> {
        let module = file.trim_end_matches(" (deleted)").rsplit('/').next().unwrap_or(file);
        let is_generated = (module.starts_with("perf-") && module.ends_with(".map")) || module.starts_with("jitted-");
        let has_module = !is_generated && !matches!(module, "" | "[unknown]" | "unknown" | "inlined" | "anon");
        let kind = match module {
            _ if is_generated => FrameKind::Stub,
            _ if !has_module => FrameKind::Unknown,
            "libjvm.so" => FrameKind::Vm,
            _ if is_kernel(module) => FrameKind::Kernel,
            _ => FrameKind::Native,
        };
        let module = has_module.then_some(module);
        if matches!(symbol, "" | "[unknown]" | "unknown") {
            let name = format!("[{}]", module.unwrap_or("unknown").trim_matches(['[', ']']));
            return vec![self.frame_at(&name, module, None, kind)];
        }
        let methods: Option<Vec<_>> = if has_module {
            names::graal_symbol(symbol).map(|name| vec![name])
        } else {
            symbol.split("->").map(|part| java_name(part).or_else(|| names::graal_symbol(part))).collect()
        };
        let Some(methods) = methods else {
            let name = if is_generated { symbol.into() } else { names::native_symbol(symbol) };
            return vec![self.frame_at(&name, module, None, kind)];
        };
        let kinds = std::iter::once(FrameKind::Compiled).chain(std::iter::repeat(FrameKind::Inlined));
        methods.iter().zip(kinds).map(|(name, kind)| self.frame(name, kind)).collect()
    }

    fn frame_at(&mut self, name: &str, module: Option<&str>, line: Option<NonZeroU32>, kind: FrameKind) -> FrameId {
        let (name, module) = (self.strings.intern(name), module.map(|module| self.strings.intern(module)));
        let function = self.functions.intern(Function { name, descriptor: None, module });
        self.frames.intern(Frame { function, line, kind })
    }
}

fn is_kernel(module: &str) -> bool {
    let is_user_region = ["[vdso", "[vsyscall", "[heap", "[stack", "[anon", "[vectors", "[sigpage", "[uprobes"];
    // A loaded module's name is in brackets, as `[kernel.kallsyms]` is.
    (module.starts_with('[') && !is_user_region.iter().any(|region| module.starts_with(region)))
        || ["vmlinux", "bpf_prog_"].iter().any(|prefix| module.starts_with(prefix))
        || module.split('.').skip(1).any(|ending| ending == "ko")
}

/// `java.util.HashMap.put`, if `text` is one of the ways in which tools write a Java method:
///
/// | Tool | Form |
/// |---|---|
/// | async-profiler | `java/util/HashMap.put`, with dots or slashes |
/// | perf-map-agent | `Ljava/util/HashMap;::put`, `Ljava/util/HashMap;.put(II)V` |
/// | FlameGraph, from those | `java/util/HashMap:::put`, `java/util/HashMap:.put` |
/// | `jcmd Compiler.perfmap` | `void java.util.HashMap.put(int, int)` |
fn java_name(text: &str) -> Option<String> {
    let (call, has_parameters) = text.split_once('(').map_or((text, false), |(call, _)| (call, true));
    let is_name = |name: &str, more: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$') || more.contains(c))
    };
    let marked =
        [";::", ";.", ":::", ":."].iter().find_map(|mark| Some((call.split_once(mark)?, mark.starts_with(';'))));
    let (class, method, is_sure) = match (marked, call.split_once(' ')) {
        (Some(((class, method), is_descriptor)), _) => {
            // FlameGraph takes the `L` off a class that has a package.
            let has_letter = is_descriptor || !class.contains('/');
            (class.strip_prefix('L').filter(|_| has_letter).unwrap_or(class), method, true)
        }
        (None, Some((result, call))) if has_parameters && is_name(result, ".[]") => {
            call.rsplit_once('.').map(|(class, method)| (class, method, true))?
        }
        _ => call.rsplit_once('.').map(|(class, method)| (class, method, false))?,
    };
    // Go's `net/http.Server.Serve` has both separators, and C's `SpinPause.cold` no package.
    let plain = names::without_hidden_suffix(class);
    let looks_like_class = || match plain.rsplit_once(['/', '.']) {
        Some((_, simple)) => {
            simple.starts_with(|c: char| c.is_uppercase() || c == '$') && !(plain.contains('/') && plain.contains('.'))
        }
        None => plain.contains('$'),
    };
    (is_name(plain, "/.") && is_name(method, "<>-") && (is_sure || looks_like_class()))
        .then(|| format!("{}.{method}", names::java_class(class)))
}

impl Profile {
    /// Gives perf's events jlume's names and units. Each table must have perf's name, modifiers included, and
    /// periods as weights.
    ///
    /// Modifiers go where the name is clear without them. A clock counts samples, and is called `cpu` if it has most.
    pub fn name_perf_events(&mut self) {
        let mut named: Vec<(String, SampleTable)> = Vec::new();
        for table in std::mem::take(&mut self.tables) {
            let name = without_modifiers(&table.event.name).to_owned();
            // Recordings laid end to end count nothing twice, whatever their modifiers.
            match named.iter_mut().find(|(other, earlier)| *other == name && ends_before(earlier, &table)) {
                Some((_, earlier)) => earlier.samples.extend(table.samples),
                None => named.push((name, table)),
            }
        }
        let names: Vec<_> = named.iter().map(|(name, _)| name.clone()).collect();
        let largest = (0..named.len()).rev().max_by_key(|index| named[*index].1.total(Weight::Samples));
        for (index, (name, mut table)) in named.into_iter().enumerate() {
            let is_clock = CPU_CLOCKS.contains(&name.as_str());
            if is_clock {
                count_samples(&mut table);
            }
            if is_clock && largest == Some(index) {
                table.event.name = CPU_CLOCKS[0].to_owned();
            } else if names.iter().filter(|other| **other == name).count() == 1 {
                table.event.name = name;
            }
            self.tables.push(table);
        }
    }
}

fn without_modifiers(event: &str) -> &str {
    let is_modifiers = |text: &str| text.chars().all(|c| "ukhIGHpPSDWeb".contains(c));
    match (event.rsplit_once(':'), event.split_once('/')) {
        (Some((name, modifiers)), _) if is_modifiers(modifiers) => name,
        // `cpu-clock/freq=99/` is an event with settings, and `cpu_atom/cycles/` an event of one PMU.
        (_, Some((name, _))) if CPU_CLOCKS[1..].contains(&name) => name,
        _ => event,
    }
}

fn ends_before(earlier: &SampleTable, later: &SampleTable) -> bool {
    fn times(table: &SampleTable) -> impl Iterator<Item = Timestamp> {
        table.samples.iter().filter_map(|sample| sample.time)
    }
    times(earlier).max().zip(times(later).min()).is_some_and(|(end, start)| end < start)
}

/// Turns a clock's nanoseconds into samples.
fn count_samples(table: &mut SampleTable) {
    let mean = table.total(Weight::Event).checked_div(table.total(Weight::Samples));
    // A source that shows no period gives each sample the weight 1.
    table.event.period = mean.filter(|nanos| *nanos > 1).map(Duration::from_nanos);
    table.event.unit = Unit::Samples;
    table.samples.iter_mut().for_each(|sample| sample.weight = sample.count.into());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Event, Sample};

    #[test]
    fn java_methods_get_one_spelling() {
        for text in [
            "java/util/HashMap.put",
            "java.util.HashMap.put:12_[j]",
            "java/util/HashMap.put(Ljava/lang/Object|)V",
            "Ljava/util/HashMap;::put",
            "Ljava/util/HashMap;.put(Ljava/lang/Object;)V",
            "java/util/HashMap:::put",
            "java/util/HashMap:.put_[j]",
            "int[] java.util.HashMap.put(int, java.lang.Object)",
            "java.util.HashMap::put",
        ] {
            let mut symbols = Symbols::default();
            let frame = symbols.imported_frame(text);
            assert_eq!((symbols.name(frame), symbols[frame].kind), ("java.util.HashMap.put", FrameKind::Compiled));
        }
        assert_eq!(java_name("shop.Cart$$Lambda$7/0x0000000800c01000.run").unwrap(), "shop.Cart$$Lambda.run");
    }

    #[test]
    fn other_languages_keep_their_names() {
        for text in ["net/http.Server.Serve", "SpinPause.cold", "run (app/Main.py:3)", "a::B::c(int)", "lib/x.so.1"] {
            let mut symbols = Symbols::default();
            let frame = symbols.imported_frame(text);
            assert_eq!((symbols.name(frame), symbols[frame].kind), (text, FrameKind::Unknown));
        }
    }

    #[test]
    fn events_recorded_together_stay_apart() {
        let mut profile = Profile::default();
        for (name, samples) in [("cycles:u", 3), ("cycles", 2), ("cpu-clock:pppH", 2), ("sched:sched_switch", 1)] {
            let sample = |time| Sample { time: Some(Timestamp::from_nanos(time)), ..Sample::new(None, 1000) };
            profile.table_mut(&Event::new(name, Unit::Count)).samples.extend((0..samples).map(sample));
        }
        profile.name_perf_events();
        let totals: Vec<_> = profile.tables.iter().map(|t| (t.event.name.as_str(), t.total(Weight::Event))).collect();
        assert_eq!(totals, [("cycles:u", 3000), ("cycles", 2000), ("cpu-clock", 2), ("sched:sched_switch", 1000)]);
        assert_eq!(profile.main_table().unwrap().event.name, "cycles:u");
    }
}
