use std::time::Duration;

use jlume_model::{Event, FrameKind, Profile, Sample, SampleTable, Timestamp, Unit};

use super::*;

/// Seeded noise, from 0 to 1.
struct Random(u64);

impl Random {
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// Samples a program at 100 Hz. Each stack has the part of a core that it uses, and runs for `burst` ticks at a time.
fn simulate(program: &[(impl AsRef<str>, f64)], seconds: u64, burst: u64, random: &mut Random) -> Profile {
    let mut profile = Profile::default();
    let mut stack = |text: &str| {
        let frames: Vec<_> = text.split(';').map(|name| profile.symbols.frame(name, FrameKind::Unknown)).collect();
        profile.symbols.stack(frames)
    };
    let stacks: Vec<_> = program.iter().map(|(text, load)| (stack(text.as_ref()), *load)).collect();
    let mut samples = Vec::new();
    for start in (0..seconds * 100).step_by(burst as usize) {
        for (stack, _) in stacks.iter().filter(|(_, load)| random.next() < *load) {
            let at = |tick| Sample { time: Some(Timestamp::from_nanos(tick * 10_000_000)), ..Sample::new(*stack, 1) };
            samples.extend((start..start + burst).map(at));
        }
    }
    let event = Event { period: Some(Duration::from_millis(10)), ..Event::new("cpu", Unit::Samples) };
    profile.tables.push(SampleTable { event, samples });
    profile.provenance.start = Some(Timestamp::from_nanos(0));
    profile.provenance.end = Some(Timestamp::from_nanos(seconds * 1_000_000_000));
    profile
}

fn compare(before: &Profile, after: &Profile) -> Diff {
    Diff::new((before, &before.tables[0]), (after, &after.tables[0]), None, &[]).unwrap()
}

fn diff(before: &[(&str, f64)], after: &[(&str, f64)], seconds: [u64; 2]) -> Diff {
    let mut random = Random(7);
    compare(&simulate(before, seconds[0], 1, &mut random), &simulate(after, seconds[1], 1, &mut random))
}

fn significant(diff: &Diff) -> Vec<&str> {
    diff.changes.iter().filter(|row| row.significant).map(|row| row.method.as_str()).collect()
}

/// Sixty methods of falling weight that fill one core.
fn service() -> Vec<(String, f64)> {
    (1..=60).map(|n| (format!("a.Main.run;a.Layer{}.call;a.Work.step{n}", n % 6), 0.214 / f64::from(n))).collect()
}

#[test]
fn runs_of_one_program_seldom_differ_even_in_bursts_or_with_unequal_lengths() {
    let mut random = Random(1);
    for (seconds, burst) in [([30, 30], 1), ([3, 60], 1), ([60, 30], 10)] {
        let mut run = |seconds| simulate(&service(), seconds, burst, &mut random);
        let alarms = (0..40).filter(|_| !compare(&run(seconds[0]), &run(seconds[1])).changed.is_empty()).count();
        assert!(alarms <= 2, "{alarms} of 40 with {seconds:?} s and bursts of {burst}");
    }
}

#[test]
fn a_regression_of_five_percent_ranks_first_wherever_it_is() {
    let mut random = Random(2);
    for planted in (1..60).step_by(3) {
        let mut slower = service();
        slower[planted].1 += 0.05;
        let diff = compare(&simulate(&service(), 60, 1, &mut random), &simulate(&slower, 45, 1, &mut random));
        assert_eq!(significant(&diff), [format!("a.Work.step{}", planted + 1)]);
        assert!((diff.changes[0].change - 5.0).abs() < 1.8, "{:?}", diff.changes[0]);
        assert!(diff.growth_above(3.0).is_some() && diff.growth_above(12.0).is_none());
    }
}

#[test]
fn the_basis_is_the_one_that_explains_most() {
    let before = [("m;a", 0.3), ("m;b", 0.1), ("m;c", 0.05)];
    let improved = diff(&before, &[("m;a", 0.1), ("m;b", 0.1), ("m;c", 0.05)], [200, 100]);
    assert_eq!((improved.basis, significant(&improved)), (Basis::Second, vec!["a"]));
    assert_eq!(improved.growth_above(0.0), None);

    let busier = diff(&before, &[("m;a", 0.6), ("m;b", 0.2), ("m;c", 0.1)], [100, 130]);
    assert_eq!((busier.basis, significant(&busier)), (Basis::Share, vec![]));
    assert!((busier.rate_ratio.unwrap() - 2.0).abs() < 0.15);

    let job = diff(&[("m;a", 0.4), ("m;b", 0.4), ("m;c", 0.2)], &[("m;a", 0.7), ("m;b", 0.2), ("m;c", 0.1)], [50, 100]);
    assert_eq!((job.basis, significant(&job)), (Basis::Run, vec!["a"]));

    let only = diff(&[("m;a", 0.3)], &[("m;a", 0.6)], [100, 100]);
    assert_eq!((only.basis, significant(&only)), (Basis::Second, vec!["a"]));
}

#[test]
fn the_applications_method_comes_before_the_library_code_that_it_calls() {
    let rest = [("a.M.run;a.B.b", 0.4), ("a.M.run;a.C.c", 0.3), ("a.M.run;a.Mail.check", 0.1)];
    let compile = "a.M.run;a.Mail.check;java.util.Pattern.compile";
    let diff = diff(&rest, &[&rest[..], &[(compile, 0.1)]].concat(), [100, 100]);
    assert_eq!(significant(&diff), ["a.Mail.check", "java.util.Pattern.compile"]);
    assert_eq!(diff.changes[0].measure, Measure::Total);
    assert_eq!(diff.changes[1].caller.as_deref(), Some("a.Mail.check"));
}

#[test]
fn a_change_that_is_spread_thin_is_found_in_its_common_caller() {
    let program = |load: f64| -> Vec<_> {
        let leaves = (0..30).map(|n| (format!("m;serve;render;render;leaf{n}"), load));
        leaves.chain((0..4).map(|n| (format!("m;other{n}"), 0.2))).collect()
    };
    let mut random = Random(3);
    let diff = compare(&simulate(&program(0.003), 60, 1, &mut random), &simulate(&program(0.006), 60, 1, &mut random));
    assert_eq!(significant(&diff), ["render"]);
}

#[test]
fn weight_that_only_moves_into_a_callee_is_no_change() {
    let rest = [("a.M.run;a.B.b", 0.4), ("a.M.run;a.C.c", 0.3)];
    let whole = [&rest[..], &[("a.M.run;a.Cart.sum", 0.2)]].concat();
    let split =
        [&rest[..], &[("a.M.run;a.Cart.sum", 0.05), ("a.M.run;a.Cart.sum;a.Item.cost;a.Item.tax", 0.15)]].concat();
    assert_eq!(diff(&whole, &split, [100, 100]).changed, []);
    assert_eq!(diff(&split, &whole, [100, 100]).changed, []);
    let slower = [&whole[..], &[("a.M.run;a.Cart.sum;a.Item.cost", 0.07)]].concat();
    assert_eq!(significant(&diff(&whole, &slower, [100, 100])), ["a.Item.cost"]);
}

#[test]
fn generated_names_and_the_frames_of_a_jdk_release_are_no_change() {
    let old = "[worker-1 tid=7];start_thread;java.lang.Thread.run;a.M$$Lambda.run;a.M.lambda$main$0;\
        sun.reflect.NativeMethodAccessorImpl.invoke0;a.M.work;tcp_ack.isra.0";
    let new = "[worker-2 tid=9];java.lang.Thread.run;java.lang.Thread.runWith;a.M.lambda$main$3;\
        jdk.internal.reflect.DirectMethodHandleAccessor.invoke;java.lang.invoke.LambdaForm$MH.invoke;a.M.work;tcp_ack";
    let diff = diff(&[(old, 1.0)], &[(new, 1.0)], [10, 20]);
    assert_eq!(diff.changes, []);
    let [sample] = diff.profile.tables[0].samples[..] else { panic!("the stacks differ") };
    let names: Vec<_> = diff.profile.symbols.frames_of(sample.stack).map(|id| diff.profile.symbols.name(id)).collect();
    assert_eq!(names, ["tcp_ack", "a.M.work", "a.M.lambda$main", "[worker-*]"]);
}

#[test]
fn the_critical_score_is_that_of_the_normal_distribution() {
    for (tests, score) in [(10, 3.291), (100, 3.891), (1000, 4.417)] {
        assert!((noise::critical_score(tests) - score).abs() < 0.03);
    }
}
