//! Collapsed text, for tests to ask questions of.

/// Stacks, each as its frames joined by `;`, with their weights.
#[derive(Clone, Debug, Default)]
pub struct Stacks(pub Vec<(String, u64)>);

impl Stacks {
    /// Parses collapsed text.
    pub fn parse(text: &str) -> Self {
        let row = |line: &str| {
            let (stack, weight) =
                line.rsplit_once(' ').and_then(|(stack, weight)| Some((stack, weight.parse().ok()?)))?;
            Some((stack.to_owned(), weight))
        };
        Self(text.lines().map(|line| row(line).unwrap_or_else(|| panic!("not a collapsed stack: {line}"))).collect())
    }

    /// The sum of the weights.
    pub fn total(&self) -> u64 {
        self.0.iter().map(|row| row.1).sum()
    }

    /// The stacks that `keep` accepts.
    pub fn filter(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|row| keep(&row.0)).cloned().collect())
    }

    /// The stacks that contain `text`.
    pub fn with(&self, text: &str) -> Self {
        self.filter(|stack| stack.contains(text))
    }

    /// The percentage of the weight in stacks that contain `text`. There must be some weight.
    pub fn percent(&self, text: &str) -> f64 {
        assert!(self.total() > 0, "there are no samples to look for {text:?} in");
        100.0 * self.with(text).total() as f64 / self.total() as f64
    }
}

/// The heaviest stacks, for the message of a failed assertion.
impl std::fmt::Display for Stacks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut rows: Vec<_> = self.0.iter().collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.1));
        rows.iter().take(12).try_for_each(|(stack, weight)| write!(f, "\n{weight} {stack:.1500}"))
    }
}
