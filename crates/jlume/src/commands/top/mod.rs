//! `jlume top`.

mod gauges;
mod plain;
mod screen;
mod window;

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroU32;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jlume_capture::{Capture, Options, Rate, Sampler, State, discovery};

use self::gauges::Gauges;
use self::screen::{Reaction, Screen};
use self::window::Window;
use super::record::usage;
use crate::interrupt::Interrupt;
use crate::{duration, say};

/// How long a key press may go unanswered.
const KEY_INTERVAL: Duration = Duration::from_millis(40);

#[derive(clap::Args)]
pub struct Args {
    /// A process id, or part of the main class, jar or image name of one process
    target: String,
    /// Stop after this long [default: at q or Ctrl-C, or when the target ends]
    #[arg(short, long, value_parser = duration::parse_positive)]
    duration: Option<Duration>,
    /// Refresh this often
    #[arg(short = 'I', long, default_value = "1s", value_parser = duration::parse_positive)]
    interval: Duration,
    /// Show the samples of this much of the past
    #[arg(short, long, default_value = "10s", value_parser = duration::parse_positive)]
    window: Duration,
    /// What to sample: one of the events of `jlume record`
    #[arg(short, long, default_value = "cpu")]
    event: String,
    /// Samples a second, on each thread [default: 99]
    #[arg(short = 'F', long = "freq", value_name = "HZ")]
    frequency: Option<NonZeroU32>,
    /// What takes CPU samples: perf, ptrace or jfr [default: the best that works here]
    #[arg(long)]
    sampler: Option<Sampler>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let process = discovery::resolve(&args.target)?;
    let interrupt = Interrupt::catch()?;
    let options = Options {
        events: vec![args.event.clone()],
        rate: args.frequency.map(Rate::Hertz).unwrap_or_default(),
        sampler: args.sampler,
        duration: args.duration,
        ..Options::default()
    };
    let capture = Capture::attach(&process, &options).map_err(usage)?;
    let screen = io::stdout().is_terminal().then(Screen::open).transpose().context("cannot use the terminal")?;
    let mut top = Top { capture, window: Window::new(args.window), gauges: Gauges::new(process), screen };
    let state = top.watch(&args, &interrupt)?;
    // The last figures stay behind on the terminal.
    top.screen = None;
    top.update();
    top.show()?;
    top.capture.finish();
    if state == State::Ended {
        say("The process has ended");
    }
    Ok(ExitCode::SUCCESS)
}

struct Top {
    capture: Capture,
    window: Window,
    gauges: Gauges,
    screen: Option<Screen>,
}

impl Top {
    fn watch(&mut self, args: &Args, interrupt: &Interrupt) -> Result<State> {
        let end = args.duration.map(|duration| Instant::now() + duration);
        let mut due = Instant::now() + args.interval;
        if self.screen.is_some() {
            self.update();
            self.show()?;
        }
        while interrupt.signal().is_none() {
            let keys = self.screen.as_ref().map(|_| Instant::now() + KEY_INTERVAL);
            if self.capture.advance(end.into_iter().chain(keys).fold(due, Instant::min))? == State::Ended {
                return Ok(State::Ended);
            }
            let reaction = self.screen.as_mut().map_or(Ok(Reaction::Nothing), Screen::read_keys)?;
            let now = Instant::now();
            if reaction == Reaction::Quit || end.is_some_and(|end| now >= end) {
                break;
            }
            let is_due = now >= due;
            if is_due {
                due = now + args.interval;
                self.update();
            }
            if is_due || reaction == Reaction::Redraw {
                self.show()?;
            }
        }
        Ok(State::Running)
    }

    fn update(&mut self) {
        let profile = self.capture.profile();
        if !self.screen.as_ref().is_some_and(Screen::is_paused) {
            self.window.add(profile);
            self.gauges.read();
        }
        self.capture.clear_recorded();
    }

    fn show(&mut self) -> io::Result<()> {
        match &mut self.screen {
            Some(screen) => screen.draw(&self.window, &self.gauges),
            None => io::stdout().write_all(plain::text(&self.window, &self.gauges).as_bytes()),
        }
    }
}
