use crate::{failure, jlume};

#[test]
fn wrong_usage_exits_with_2() {
    assert!(failure(jlume().arg("--no-such-flag"), 2).contains("--no-such-flag"));
}

#[test]
fn a_command_without_its_dashes_is_told_where_they_go() {
    assert!(failure(jlume().args(["record", "java", "-jar", "shop.jar"]), 2).contains("'-- java ...'"));
}

#[test]
fn a_target_may_be_given_as_perf_takes_it() {
    let absent = i32::MAX.to_string();
    for arguments in [&["record", "-g", "-p", &absent][..], &["stat", "-p", &absent]] {
        assert!(failure(jlume().args(arguments), 1).contains("there is no process"));
    }
}
