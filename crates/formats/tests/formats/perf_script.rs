use std::process::Command;

use jlume_model::{Labels, Weight};
use jlume_testkit::run;

use crate::{folded, folded_with, read, with_threads};

#[test]
fn java_frames_are_unfolded_and_records_are_not_samples() {
    let text = "\
java 7 1.000001: PERF_RECORD_COMM exec: java:7/7
my pool 1 7/8 [000] 1.000002:   10101010 cpu-clock:uhH:
\tffffffff8177e056 sys_read+0x26 ([kernel.kallsyms])
  read_write.c:12
\t    7f89e278d702 [unknown] (/opt/my jdk/lib/server/libjvm.so)
\t    7f89cc467bf0 Lshop/Cart;::total->Lshop/Item;::price+0x0 (/tmp/perf-7.map)
\t    7f89cc467b00 void shop.Main.main(java.lang.String[])+0x50 (/tmp/perf-7.map)
\t          4005b1 Work_run_2229f71beb070810714398b86e0fa67f8f652549 (/app)

java 7 [000] 1.000003: PERF_RECORD_LOST lost 12
";
    let profile = read(text).unwrap();
    assert_eq!(
        folded_with(&profile, Labels { annotate: true, ..with_threads() }),
        "[my pool 1];Work.run_[j];shop.Main.main_[j];shop.Cart.total_[j];shop.Item.price_[i];[libjvm.so];sys_read_[k] 1\n"
    );
    assert_eq!((profile.tables.len(), profile.provenance.losses[0].samples), (1, 12));
}

#[test]
fn every_choice_of_fields_gives_the_samples_that_perf_counts() {
    let folder = tempfile::tempdir().unwrap();
    let perf = |arguments: &str| {
        let mut perf = Command::new("perf");
        perf.current_dir(&folder).args(arguments.split(' '));
        perf
    };
    let script = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done";
    let recorded = perf("record -o perf.data -q -N -g -e cpu-clock -F 2000 -- sh -c").arg(script).output();
    if !recorded.is_ok_and(|output| output.status.success()) {
        return jlume_testkit::skip("perf cannot record here");
    }
    let samples = run(&mut perf("script -i perf.data -F tid")).lines().count() as u64;
    let plain = folded(&read(run(&mut perf("script -i perf.data"))).unwrap());
    for options in [
        "--header --ns --show-task-events --show-mmap-events",
        "-F +pid,+srcline",
        "-F comm,ip,sym,dso",
        "-F ip,sym,dso",
        "-F tid,time,ip,sym,dso",
        "-F comm,tid,event,period,ip,sym,symoff,dso",
    ] {
        let profile = read(run(&mut perf(&format!("script -i perf.data {options}")))).unwrap();
        assert_eq!(profile.tables[0].total(Weight::Samples), samples, "{options}");
        assert_eq!(folded_with(&profile, Labels { weight: Weight::Samples, ..Labels::default() }), plain, "{options}");
    }
    for options in ["-G", "-F comm,ip,sym"] {
        let profile = read(run(&mut perf(&format!("script -i perf.data {options}")))).unwrap();
        assert_eq!(profile.tables[0].samples.iter().filter(|sample| sample.stack.is_some()).count() as u64, samples);
    }
}
