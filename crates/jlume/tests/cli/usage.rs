use crate::{failure, jlume};

#[test]
fn wrong_usage_exits_with_2() {
    assert!(failure(jlume().arg("--no-such-flag"), 2).contains("--no-such-flag"));
}
