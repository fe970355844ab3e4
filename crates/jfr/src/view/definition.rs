//! What a view is: which events make its rows, and what each column makes of them.
//!
//! A *path* leads from an event to a value: field names joined by dots, and the steps in [`step`].

use super::fold::Fold;
use super::layout::Truncate;
use crate::Type;
use crate::notation::{MISSING, java};

/// The steps of a path that are not fields.
pub(super) mod step {
    /// From a stack to the method that was running.
    pub const TOP: &str = "@top";
    /// From a stack to the innermost method that the JDK's bootstrap loader did not load.
    pub const APPLICATION: &str = "@application";
    /// From a stack to the innermost method that is not a constructor.
    pub const MAKER: &str = "@maker";
    /// From an event to the label of its type.
    pub const EVENT_LABEL: &str = "@label";
    /// From the id of an event type to its label.
    pub const TYPE_LABEL: &str = "@type";
}

/// The event types that a view reads.
#[derive(Clone, Debug)]
pub(super) enum Events {
    All,
    /// Types of the JDK, without their package.
    Builtin(&'static [&'static str]),
    Named(String),
}

impl Events {
    /// Where a type comes among them, if it does.
    pub fn rank(&self, ty: &Type) -> Option<usize> {
        match self {
            _ if !ty.is_event() => None,
            Self::All => Some(0),
            Self::Builtin(names) => names.iter().position(|name| Some(*name) == java::builtin(ty)),
            Self::Named(name) => (**name == *ty.name).then_some(0),
        }
    }
}

/// A path, and the text that its value must have.
pub(super) type Condition = (&'static str, &'static str);

#[derive(Clone, Debug)]
pub(super) struct View {
    pub name: &'static str,
    pub title: Option<String>,
    pub events: Events,
    pub condition: Option<Condition>,
    /// The paths whose values make one row of many events. Without them each event is a row.
    pub keys: Option<&'static [&'static str]>,
    /// Whether only rows that the latest events belong to count, as when each batch lists what there is then.
    pub latest_batch: bool,
    pub columns: Vec<Column>,
    /// Whether its one row is written down the page.
    pub is_form: bool,
    pub limit: usize,
}

impl View {
    pub fn table(name: &'static str, title: &str, events: &'static [&'static str]) -> Self {
        Self {
            name,
            title: Some(title.into()),
            events: if events.is_empty() { Events::All } else { Events::Builtin(events) },
            condition: None,
            keys: None,
            latest_batch: false,
            columns: Vec::new(),
            is_form: false,
            limit: usize::MAX,
        }
    }

    pub fn form(name: &'static str, title: &str, events: &'static [&'static str]) -> Self {
        Self { is_form: true, ..Self::table(name, title, events).by(&[]) }
    }

    pub fn by(self, keys: &'static [&'static str]) -> Self {
        Self { keys: Some(keys), ..self }
    }

    pub fn when(self, path: &'static str, text: &'static str) -> Self {
        Self { condition: Some((path, text)), ..self }
    }

    pub fn latest_batch(self) -> Self {
        Self { latest_batch: true, ..self }
    }

    pub fn top(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    pub fn show(mut self, columns: impl IntoIterator<Item = Column>) -> Self {
        self.columns.extend(columns);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Rising,
    Falling,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    /// Without one it takes its field's label.
    pub heading: Option<String>,
    pub path: String,
    pub fold: Fold,
    /// The types that it reads, if not all of its view's.
    pub events: Option<Events>,
    pub condition: Option<Condition>,
    /// How it sorts the rows. Of several that do, the leftmost counts first.
    pub order: Option<Order>,
    /// Whether it shows each value as a share of their sum.
    pub is_share: bool,
    /// Whether it takes spare width, which columns of names do by themselves.
    pub stretches: bool,
    /// Whether it is aligned as text although it holds numbers.
    pub is_left: bool,
    pub height: usize,
    pub truncate: Truncate,
    pub missing: &'static str,
    pub decimals: Option<u8>,
}

impl Column {
    /// An empty `heading` stands for the field's label.
    pub fn new(heading: &str, fold: Fold, path: &str) -> Self {
        Self {
            heading: (!heading.is_empty()).then(|| heading.into()),
            path: path.into(),
            fold,
            events: None,
            condition: None,
            order: None,
            is_share: false,
            stretches: false,
            is_left: false,
            height: 1,
            truncate: Truncate::End,
            missing: MISSING,
            decimals: None,
        }
    }

    pub fn of(self, events: &'static [&'static str]) -> Self {
        Self { events: Some(Events::Builtin(events)), ..self }
    }

    pub fn when(self, path: &'static str, text: &'static str) -> Self {
        Self { condition: Some((path, text)), ..self }
    }

    pub fn rising(self) -> Self {
        Self { order: Some(Order::Rising), ..self }
    }

    pub fn falling(self) -> Self {
        Self { order: Some(Order::Falling), ..self }
    }

    pub fn share(self) -> Self {
        Self { is_share: true, ..self }
    }

    pub fn stretched(self) -> Self {
        Self { stretches: true, ..self }
    }

    pub fn left(self) -> Self {
        Self { is_left: true, ..self }
    }

    pub fn lines(self, height: usize) -> Self {
        Self { height, ..self }
    }

    pub fn keep_end(self) -> Self {
        Self { truncate: Truncate::Beginning, ..self }
    }

    pub fn or(self, missing: &'static str) -> Self {
        Self { missing, ..self }
    }

    pub fn decimals(self, decimals: u8) -> Self {
        Self { decimals: Some(decimals), ..self }
    }
}
