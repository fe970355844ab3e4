//! `top` on a terminal.

use std::io;
use std::time::Duration;

use jlume_model::{FrameKind, Weight};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Cell, Paragraph, Row, Table, TableState, Wrap};
use ratatui::{DefaultTerminal, Frame};

use super::gauges::Gauges;
use super::window::{ThreadKey, Window};
use crate::summary::percent;

const KEYS: &str = "q quit  tab switch  ↑↓ select  enter only this thread  s sort  space pause";
const PAGE: isize = 10;
const SHARE_WIDTH: Constraint = Constraint::Length(6);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reaction {
    Nothing,
    Redraw,
    Quit,
}

/// The terminal, which is put back as it was when this is dropped.
pub struct Screen {
    terminal: DefaultTerminal,
    view: View,
}

#[derive(Default)]
struct View {
    methods: Cursor<String>,
    threads: Cursor<ThreadKey>,
    is_on_threads: bool,
    only: Option<ThreadKey>,
    by_total: bool,
    is_paused: bool,
}

/// A selection that stays on its row while the rows change places. Until it is moved it is on the first.
struct Cursor<Key> {
    rows: Vec<Key>,
    chosen: Option<Key>,
    state: TableState,
}

impl<Key> Default for Cursor<Key> {
    fn default() -> Self {
        Self { rows: Vec::new(), chosen: None, state: TableState::default() }
    }
}

impl<Key: Clone + PartialEq> Cursor<Key> {
    fn index(&self) -> usize {
        self.rows.iter().position(|row| Some(row) == self.chosen.as_ref()).unwrap_or_default()
    }

    fn step(&mut self, by: isize) {
        let index = self.index().saturating_add_signed(by).min(self.rows.len().saturating_sub(1));
        self.chosen = self.rows.get(index).cloned();
    }

    fn render(&mut self, table: Table<'_>, has_focus: bool, area: Rect, frame: &mut Frame<'_>) {
        self.state.select(Some(self.index()));
        let highlight = if has_focus { Style::new().reversed() } else { Style::new() };
        frame.render_stateful_widget(table.column_spacing(2).row_highlight_style(highlight), area, &mut self.state);
    }
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        Ok(Self { terminal: ratatui::try_init()?, view: View::default() })
    }

    pub fn is_paused(&self) -> bool {
        self.view.is_paused
    }

    /// Acts on the keys that have been pressed.
    pub fn read_keys(&mut self) -> io::Result<Reaction> {
        let mut reaction = Reaction::Nothing;
        while reaction != Reaction::Quit && event::poll(Duration::ZERO)? {
            reaction = if let Event::Key(key) = event::read()? { self.view.press(key) } else { Reaction::Redraw };
        }
        Ok(reaction)
    }

    pub fn draw(&mut self, window: &Window, gauges: &Gauges) -> io::Result<()> {
        self.terminal.draw(|frame| self.view.render(window, gauges, frame)).map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // The terminal may have hung up.
        let _ = ratatui::try_restore();
    }
}

impl View {
    fn press(&mut self, key: KeyEvent) -> Reaction {
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return Reaction::Quit,
            KeyCode::Char('q') => return Reaction::Quit,
            KeyCode::Tab | KeyCode::BackTab => self.is_on_threads ^= true,
            KeyCode::Char('s') => (self.by_total, self.methods.chosen) = (!self.by_total, None),
            KeyCode::Char(' ') => self.is_paused ^= true,
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-PAGE),
            KeyCode::PageDown => self.step(PAGE),
            KeyCode::Enter if self.is_on_threads => {
                self.threads.step(0);
                self.only = self.threads.chosen.clone().filter(|chosen| Some(chosen) != self.only.as_ref());
            }
            KeyCode::Esc => self.only = None,
            _ => {}
        }
        Reaction::Redraw
    }

    fn step(&mut self, by: isize) {
        if self.is_on_threads { self.threads.step(by) } else { self.methods.step(by) }
    }

    fn render(&mut self, window: &Window, gauges: &Gauges, frame: &mut Frame<'_>) {
        let figures = gauges.figures().into_iter();
        let figures: Line = figures.flat_map(|(name, value)| [name.dim(), format!(" {value}   ").bold()]).collect();
        let lines_for = |width: usize| Constraint::Length(width.div_ceil(frame.area().width.max(1).into()) as u16);
        let quality = window.quality();
        let [title, gauges, _, methods, callers, _, threads, summary, keys] = Layout::vertical([
            Constraint::Length(1),
            lines_for(figures.width().saturating_sub(3)),
            Constraint::Length(1),
            Constraint::Fill(2),
            Constraint::Length(2),
            Constraint::Length(1),
            Constraint::Fill(1),
            lines_for(quality.len()),
            Constraint::Length(1),
        ])
        .areas(frame.area());
        let wrapped = |line| Paragraph::new(line).wrap(Wrap { trim: true });
        let paused = if self.is_paused { "PAUSED  " } else { "" };
        frame.render_widget(Line::from(vec![paused.yellow().bold(), window.title().bold()]), title);
        frame.render_widget(wrapped(figures), gauges);
        let called_from = self.render_methods(window, methods, frame);
        frame.render_widget(wrapped(called_from), callers);
        self.render_threads(window, threads, frame);
        frame.render_widget(wrapped(Line::from(quality).dim()), summary);
        frame.render_widget(Line::from(KEYS).dim(), keys);
    }

    /// Returns the line of the selected method's callers.
    fn render_methods(&mut self, window: &Window, area: Rect, frame: &mut Frame<'_>) -> Line<'static> {
        let Some(samples) = window.samples(self.only.as_ref()) else { return Line::default() };
        let (methods, total) = (window.methods(&samples, self.by_total), samples.total(Weight::Event));
        self.methods.rows = methods.iter().map(|method| window.name(method.name)).collect();
        let rows = methods.iter().zip(self.methods.rows.clone()).map(|(method, name)| {
            let share = |weight| right(percent(weight, total));
            Row::new([
                share(method.self_weight),
                share(method.total_weight),
                Span::styled(name, colour(method.kind)).into(),
            ])
        });
        let heading = |name: &str, is_sorted: bool| right(format!("{}{name}", if is_sorted { "▼" } else { "" }));
        let of =
            self.only.as_ref().map_or_else(String::new, |thread| format!(", in {} (esc: all threads)", thread.name));
        let headings = [heading("Self", !self.by_total), heading("Total", self.by_total), format!("Method{of}").into()];
        let table = Table::new(rows, [SHARE_WIDTH, SHARE_WIDTH, Constraint::Fill(1)]).header(Row::new(headings).bold());
        self.methods.render(table, !self.is_on_threads, area, frame);
        let Some(selected) = methods.get(self.methods.index()) else { return Line::from("No samples yet").dim() };
        let callers = window.usual_callers(&samples, selected.name).into_iter();
        std::iter::once(window.name(selected.name).bold())
            .chain(callers.map(|name| format!(" ← {name}").into()))
            .collect()
    }

    fn render_threads(&mut self, window: &Window, area: Rect, frame: &mut Frame<'_>) {
        let threads = window.threads();
        self.threads.rows = threads.iter().map(|row| row.key.clone()).collect();
        let longest = threads.iter().map(|row| Span::raw(&row.key.name).width()).fold("Thread".len(), usize::max);
        let rows = threads.into_iter().map(|row| {
            let id = row.key.id.map(|id| id.to_string()).unwrap_or_default();
            Row::new([right(row.share), right(id), row.key.name.into(), row.busiest.into()])
        });
        let name_width = Constraint::Length(longest.min(usize::from(area.width) / 3) as u16);
        let headings = [right(window.share_heading().into()), right("Id".into()), "Thread".into(), "Mostly in".into()];
        let table = Table::new(rows, [SHARE_WIDTH, Constraint::Length(7), name_width, Constraint::Fill(1)]);
        self.threads.render(table.header(Row::new(headings).bold()), self.is_on_threads, area, frame);
    }
}

fn right(text: String) -> Cell<'static> {
    Line::from(text).right_aligned().into()
}

fn colour(kind: FrameKind) -> Color {
    match kind {
        _ if kind.is_java() => Color::Green,
        FrameKind::Vm | FrameKind::Stub => Color::Yellow,
        FrameKind::Native => Color::Red,
        FrameKind::Kernel => Color::Magenta,
        _ => Color::Reset,
    }
}
