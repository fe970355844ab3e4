//! Tables that store each distinct value once and name it by a typed 32-bit index.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::Index;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// The position of a `T` in its table. `Option<Id<T>>` is four bytes too.
pub struct Id<T: ?Sized>(NonZeroU32, PhantomData<fn(&T)>);

impl<T: ?Sized> Id<T> {
    /// The id of the value at `index`.
    ///
    /// # Panics
    /// If the index needs more than 32 bits, which memory rules out long before.
    #[inline]
    pub fn from_index(index: usize) -> Self {
        let number = u32::try_from(index + 1).ok().and_then(NonZeroU32::new);
        Self(number.expect("a table holds fewer than 2^32 values"), PhantomData)
    }

    /// The position, counted from zero.
    #[inline]
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

// Derives would demand the same traits of `T`.
impl<T: ?Sized> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T: ?Sized> Copy for Id<T> {}
impl<T: ?Sized> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}
impl<T: ?Sized> Eq for Id<T> {}
impl<T: ?Sized> PartialOrd for Id<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}
impl<T: ?Sized> Ord for Id<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(&other.0)
    }
}
impl<T: ?Sized> Hash for Id<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}
impl<T: ?Sized> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.index())
    }
}

/// Distinct values in the order of their first arrival.
#[derive(Clone, Debug)]
pub struct Interner<T> {
    values: Vec<T>,
    ids: HashTable<Id<T>>,
    hasher: RandomState,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), ids: HashTable::new(), hasher: RandomState::default() }
    }
}

impl<T: Hash + Eq> Interner<T> {
    /// The id of `value`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, value: T) -> Id<T> {
        let Self { values, ids, hasher } = self;
        let rehash = |id: &Id<T>| hasher.hash_one(&values[id.index()]);
        match ids.entry(hasher.hash_one(&value), |id| values[id.index()] == value, rehash) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let id = *entry.insert(Id::from_index(values.len())).get();
                values.push(value);
                id
            }
        }
    }
}

impl<T> Interner<T> {
    /// How many values there are.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Every value with its id, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Id<T>, &T)> + ExactSizeIterator {
        self.values.iter().enumerate().map(|(index, value)| (Id::from_index(index), value))
    }

    /// Forgets every value, which ends the meaning of their ids.
    pub fn clear(&mut self) {
        self.values.clear();
        self.ids.clear();
    }
}

impl<T> Index<Id<T>> for Interner<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: Id<T>) -> &T {
        &self.values[id.index()]
    }
}

/// A value that hangs below another of its table, as a call hangs below its caller.
pub trait Child: Copy + Hash + Eq {
    /// `None` at a root.
    fn parent(&self) -> Option<Id<Self>>;
}

/// Distinct values that form trees, parents first.
///
/// Paths are added from the root down, so most values directly follow their parent. Those are found by looking there,
/// and only the first value of each branch is hashed.
#[derive(Clone, Debug)]
pub struct Forest<T>(Interner<T>);

impl<T> Default for Forest<T> {
    fn default() -> Self {
        Self(Interner::default())
    }
}

impl<T: Child> Forest<T> {
    /// The id of `value`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, value: T) -> Id<T> {
        let after_parent = value.parent().map_or(0, |parent| parent.index() + 1);
        match self.0.values.get(after_parent) {
            Some(next) if *next == value => {}
            Some(_) => return self.0.intern(value),
            None => self.0.values.push(value),
        }
        Id::from_index(after_parent)
    }

    /// Forgets every value, which ends the meaning of their ids.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl<T> std::ops::Deref for Forest<T> {
    type Target = Interner<T>;

    #[inline]
    fn deref(&self) -> &Interner<T> {
        &self.0
    }
}

/// The id of a string in [`Strings`].
pub type StringId = Id<str>;

/// Distinct strings, stored end to end.
#[derive(Clone, Debug, Default)]
pub struct Strings {
    text: String,
    ends: Vec<usize>,
    ids: HashTable<StringId>,
    hasher: RandomState,
}

#[inline]
fn slice<'a>(text: &'a str, ends: &[usize], id: StringId) -> &'a str {
    let start = id.index().checked_sub(1).map_or(0, |previous| ends[previous]);
    &text[start..ends[id.index()]]
}

impl Strings {
    /// The id of `value`, which is added if it is new.
    pub fn intern(&mut self, value: &str) -> StringId {
        let Self { text, ends, ids, hasher } = self;
        let rehash = |id: &StringId| hasher.hash_one(slice(text, ends, *id));
        match ids.entry(hasher.hash_one(value), |id| slice(text, ends, *id) == value, rehash) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let id = *entry.insert(Id::from_index(ends.len())).get();
                text.push_str(value);
                ends.push(text.len());
                id
            }
        }
    }

    /// How many strings there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Every string with its id, oldest first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (StringId, &str)> {
        (0..self.len()).map(Id::from_index).map(|id| (id, &self[id]))
    }
}

impl Index<StringId> for Strings {
    type Output = str;

    #[inline]
    fn index(&self, id: StringId) -> &str {
        slice(&self.text, &self.ends, id)
    }
}
