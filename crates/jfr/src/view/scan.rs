//! Fills any number of views in one pass over a recording, its chunks in parallel.

use hashbrown::HashMap;

use super::cell::Cell;
use super::definition::{Column, Condition, View};
use super::fold::{Fold, Tally};
use super::path::{Cells, Look, Path};
use crate::notation::java;
use crate::{Chunk, Damage, Error, Event, Metadata, Recording, Type};

/// The most keys that a view has.
const KEYS: usize = 2;

type Key = [Cell; KEYS];

/// The events that share a key.
struct Group {
    key: Key,
    tallies: Vec<Tally>,
    /// When the last of them ended, if the view asks.
    latest: i64,
}

/// What a view found in a chunk, or in all chunks so far.
#[derive(Default)]
pub(super) struct Found {
    /// By column, if any type has its field.
    pub looks: Vec<Option<Look>>,
    pub is_experimental: bool,
    groups: Vec<Group>,
    group_of_key: HashMap<Key, usize>,
    /// Of a view without keys.
    rows: Vec<Box<[Cell]>>,
}

impl Found {
    fn group(&mut self, key: Key, columns: usize) -> usize {
        *self.group_of_key.entry(key).or_insert_with_key(|key| {
            self.groups.push(Group { key: key.clone(), tallies: vec![Tally::Empty; columns], latest: i64::MIN });
            self.groups.len() - 1
        })
    }

    fn merge(&mut self, later: Self, view: &View) {
        self.looks.iter_mut().zip(later.looks).for_each(|(look, other)| *look = look.take().or(other));
        self.is_experimental |= later.is_experimental;
        self.rows.extend(later.rows);
        for other in later.groups {
            let index = self.group(other.key, view.columns.len());
            let group = &mut self.groups[index];
            group.latest = group.latest.max(other.latest);
            for ((tally, other), column) in group.tallies.iter_mut().zip(other.tallies).zip(&view.columns) {
                column.fold.merge(tally, other);
            }
        }
    }

    /// The rows, in no order.
    pub fn into_rows(mut self, view: &View) -> Vec<Box<[Cell]>> {
        let latest = self.groups.iter().map(|group| group.latest).max();
        for group in self.groups.into_iter().filter(|group| !view.latest_batch || Some(group.latest) == latest) {
            let cell = |(tally, column): (Tally, &Column)| match key_of(view, column) {
                Some(key) => group.key[key].clone(),
                None => column.fold.finish(tally),
            };
            self.rows.push(group.tallies.into_iter().zip(&view.columns).map(cell).collect());
        }
        self.rows
    }
}

/// The key that a column shows, which then needs no tally.
fn key_of(view: &View, column: &Column) -> Option<usize> {
    view.keys?.iter().position(|key| *key == column.path && column.fold == Fold::Last)
}

/// What each of `views` finds in a recording.
pub(super) fn scan(recording: &Recording, views: &[View]) -> Result<(Vec<Found>, Vec<Damage>), Error> {
    let (chunks, damage) = recording.map_chunks_on_one_clock(|chunk| scan_chunk(chunk, views))?;
    let merged = chunks.into_iter().reduce(|mut sum, later| {
        sum.iter_mut().zip(later).zip(views).for_each(|((found, later), view)| found.merge(later, view));
        sum
    });
    Ok((merged.unwrap_or_default(), damage))
}

fn scan_chunk<'c>(chunk: &'c Chunk<'c>, views: &[View]) -> Vec<Found> {
    let metadata = chunk.metadata();
    let mut feeds: Vec<Vec<Feed>> = metadata.types.iter().map(|_| Vec::new()).collect();
    let mut found = Vec::new();
    for (index, view) in views.iter().enumerate() {
        let mut types: Vec<_> = metadata.types.iter().filter(|ty| view.events.rank(ty).is_some()).collect();
        types.sort_by_key(|ty| view.events.rank(ty));
        let mut looks = vec![None; view.columns.len()];
        for ty in &types {
            feeds[ty.index].extend(Feed::bind(index, view, ty, metadata, &mut looks));
        }
        found.push(Found { looks, is_experimental: types.into_iter().any(java::is_experimental), ..Found::default() });
    }
    let mut cells = Cells::new(chunk);
    let is_read: Vec<_> = feeds.iter().map(|feeds| !feeds.is_empty()).collect();
    for event in chunk.events_of(|ty| is_read[ty.index]) {
        for feed in &mut feeds[event.ty().index] {
            feed.take(&event, &views[feed.view], &mut found[feed.view], &mut cells);
        }
    }
    found
}

/// A [`Condition`] bound to a type.
struct Test(Option<(Path, &'static str)>);

impl Test {
    /// `None` if events of this type cannot pass.
    fn bind(condition: Option<Condition>, ty: &Type, metadata: &Metadata) -> Option<Self> {
        let Some((path, text)) = condition else { return Some(Self(None)) };
        Some(Self(Some((Path::bind(path, ty, metadata)?, text))))
    }

    #[inline]
    fn passes(&self, event: &Event) -> bool {
        self.0.as_ref().is_none_or(|(path, text)| path.is(event, text))
    }
}

/// How the events of one type in a chunk reach one column.
struct Tap<'c> {
    position: usize,
    test: Test,
    path: Path,
    /// Its texts by the stored bytes that lead to them, so that each is made and held once.
    cells: HashMap<&'c [u8], Cell>,
}

impl<'c> Tap<'c> {
    #[inline]
    fn cell(&mut self, event: &Event<'c>, cells: &mut Cells<'c>) -> Cell {
        if !self.path.look.stretches {
            return cells.at(&self.path, event);
        }
        self.cells.entry(self.path.source(event)).or_insert_with(|| cells.at(&self.path, event)).clone()
    }
}

/// How the events of one type in a chunk reach one view.
struct Feed<'c> {
    view: usize,
    test: Test,
    keys: [Option<Path>; KEYS],
    columns: Vec<Tap<'c>>,
    is_timed: bool,
    /// By the stored bytes of their keys, so that most events find their group without decoding anything.
    groups: HashMap<[&'c [u8]; KEYS], usize>,
}

impl<'c> Feed<'c> {
    fn bind(index: usize, view: &View, ty: &Type, metadata: &Metadata, looks: &mut [Option<Look>]) -> Option<Self> {
        let mut columns = Vec::new();
        for (position, column) in view.columns.iter().enumerate() {
            if column.events.as_ref().is_none_or(|events| events.rank(ty).is_some())
                && let Some(path) = Path::bind(&column.path, ty, metadata)
                && let Some(test) = Test::bind(column.condition, ty, metadata)
            {
                looks[position].get_or_insert_with(|| path.look.clone());
                columns.extend(key_of(view, column).is_none().then(|| Tap {
                    position,
                    test,
                    path,
                    cells: HashMap::new(),
                }));
            }
        }
        Some(Self {
            view: index,
            test: Test::bind(view.condition, ty, metadata)?,
            keys: std::array::from_fn(|key| Path::bind(view.keys?.get(key)?, ty, metadata)),
            is_timed: view.latest_batch || columns.iter().any(|tap| view.columns[tap.position].fold.is_timed()),
            columns,
            groups: HashMap::new(),
        })
    }

    #[inline]
    fn take(&mut self, event: &Event<'c>, view: &View, found: &mut Found, cells: &mut Cells<'c>) {
        if !self.test.passes(event) {
            return;
        }
        let columns = self.columns.iter_mut().filter(|tap| tap.test.passes(event));
        if view.keys.is_none() {
            let mut row: Box<[_]> = vec![Cell::Missing; view.columns.len()].into();
            columns.for_each(|tap| row[tap.position] = tap.cell(event, cells));
            return found.rows.push(row);
        }
        let stored = self.keys.each_ref().map(|key| key.as_ref().map_or(&[][..], |path| path.source(event)));
        let index = *self.groups.entry(stored).or_insert_with(|| {
            let key =
                self.keys.each_ref().map(|key| key.as_ref().map(|path| cells.at(path, event)).unwrap_or_default());
            found.group(key, view.columns.len())
        });
        let group = &mut found.groups[index];
        let time = if self.is_timed { event.chunk.header().epoch_nanos(event.end_ticks()) } else { 0 };
        group.latest = group.latest.max(time);
        for tap in columns {
            let fold = view.columns[tap.position].fold;
            let cell = if fold == Fold::Count { Cell::Missing } else { tap.cell(event, cells) };
            fold.add(&mut group.tallies[tap.position], time, cell);
        }
    }
}
