//! Choosing events by the name of their type, their category or their thread.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatch;

use crate::Type;
use crate::notation::java;

/// Patterns with `*` and `?`, parsed from a list with commas.
#[derive(Clone, Debug)]
pub struct Patterns {
    text: String,
    patterns: Vec<WildMatch>,
}

impl Patterns {
    /// Whether one matches all of `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(name))
    }

    /// Whether one matches a type's name, with or without its package.
    pub fn matches_name(&self, ty: &Type) -> bool {
        self.matches(&ty.name) || self.matches(java::simple(&ty.name))
    }

    /// Whether one matches a category of a type, or is its capitals: `JVM` for `Java Virtual Machine`.
    pub fn matches_category(&self, ty: &Type) -> bool {
        ty.annotations.categories().into_iter().any(|category| {
            let initials = category.split_whitespace().filter_map(|word| word.chars().next());
            let capitals: String = initials.filter(|initial| initial.is_uppercase()).collect();
            self.matches(category) || category.contains(' ') && items(&self.text).any(|item| item == capitals)
        })
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl FromStr for Patterns {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self { text: text.into(), patterns: items(text).map(WildMatch::new).collect() })
    }
}

impl fmt::Display for Patterns {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(out)
    }
}

/// Event types that match both lists. The default takes every type.
#[derive(Clone, Debug, Default)]
pub struct TypeFilter {
    /// Names of types.
    pub events: Option<Patterns>,
    /// Names of categories.
    pub categories: Option<Patterns>,
}

impl TypeFilter {
    /// Whether it takes a type. With either list it takes only event types.
    pub fn takes(&self, ty: &Type) -> bool {
        self.events.as_ref().is_none_or(|events| ty.is_event() && events.matches_name(ty))
            && self.categories.as_ref().is_none_or(|categories| ty.is_event() && categories.matches_category(ty))
    }
}
