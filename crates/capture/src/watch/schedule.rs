//! When each thread gets and leaves a CPU: from the kernel's context-switch records, or else by asking procfs.

use std::collections::VecDeque;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use jlume_linux::perf::{Attributes, Body, Record, Rings};
use jlume_linux::thread::Turns;
use jlume_linux::{Process, host};

use crate::perf::events::Events;
use crate::recorder::Recorder;

/// Room for 4,000 switches on each CPU.
const RING_BYTES: usize = 256 << 10;
/// After lost records every thread is asked for its state, but no more often than this.
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
/// Without records: how often threads are listed, for how long one that has run is asked at every look, and how many
/// of the others are asked in turn.
const LIST_INTERVAL: Duration = Duration::from_millis(100);
const WARM_TIME: Duration = Duration::from_millis(500);
const COLD_AT_ONCE: usize = 48;

/// What the scheduler does with a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Running,
    /// It could run, and has no CPU.
    Ready,
    /// It has just gone to sleep, or may have run since it was last said to.
    Asleep,
    Ended,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
    pub pid: u32,
    pub tid: u32,
    /// On the monotonic clock.
    pub time: Duration,
    pub turn: Turn,
}

/// Follows the threads of every process that the recorder tracks.
pub(super) struct Schedule {
    /// Declared before the rings, so that its events are dropped first.
    followed: HashMap<u32, Followed>,
    rings: Option<(Rings, Attributes)>,
}

struct Followed {
    process: Process,
    /// The threads that have been told of, and have not ended.
    threads: HashSet<u32>,
    method: Method,
    /// The time to give to the states of a survey of all threads, if one is due.
    survey: Option<Duration>,
    next_survey: Duration,
}

enum Method {
    Records(Box<Events>),
    Asking(Asking),
}

impl Schedule {
    /// The threads that exist now count as having been in their first known state since `start`.
    pub fn new(start: Duration, recorder: &Recorder) -> Self {
        let attributes = Attributes::switches().tracking().inherited();
        let attributes = [attributes.threads_only(), attributes].into_iter().find(|wanted| wanted.probe().is_ok());
        let rings =
            attributes.and_then(|attributes| Some((Rings::new(&host::cpus().ok()?, RING_BYTES).ok()?, attributes)));
        let mut schedule = Self { followed: HashMap::new(), rings };
        schedule.follow_new(start, recorder);
        schedule
    }

    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.rings.iter().flat_map(|(rings, _)| rings.descriptors()).collect()
    }

    /// What has changed since the last call, oldest first for each thread. Where only the present state can be known,
    /// it counts from `last_look`.
    pub fn changes(&mut self, last_look: Duration, recorder: &Recorder) -> Vec<Change> {
        let mut changes = Vec::new();
        self.follow_new(last_look, recorder);
        self.followed.values_mut().for_each(|followed| followed.update(last_look, &mut changes));
        self.read_records(&mut changes);
        for (_, mut followed) in self.followed.extract_if(|pid, _| !recorder.processes.contains_key(pid)) {
            followed.keep_only(&[], last_look, &mut changes);
        }
        changes
    }

    fn follow_new(&mut self, since: Duration, recorder: &Recorder) {
        for process in recorder.running() {
            self.followed.entry(process.pid()).or_insert_with(|| {
                let events = self.rings.as_ref().and_then(|(rings, attributes)| {
                    let mut events = Events::new(*attributes, rings);
                    events.cover(vec![process.clone()]).ok().map(|()| Box::new(events))
                });
                let method = events.map_or_else(|| Method::Asking(Asking::default()), Method::Records);
                let (process, threads) = (process.clone(), HashSet::new());
                Followed { process, threads, method, survey: Some(since), next_survey: Duration::ZERO }
            });
        }
    }

    fn read_records(&mut self, changes: &mut Vec<Change>) {
        let Some((rings, _)) = &mut self.rings else { return };
        for Record { pid, tid, time, body } in rings.batch().records() {
            let time = Duration::from_nanos(time);
            let turn = match body {
                Body::SwitchedIn(_) => Turn::Running,
                Body::SwitchedOut(true) | Body::Born(..) => Turn::Ready,
                Body::SwitchedOut(false) => Turn::Asleep,
                Body::Ended => Turn::Ended,
                Body::Lost(_) => {
                    self.followed.values_mut().for_each(|followed| _ = followed.survey.get_or_insert(time));
                    continue;
                }
                _ => continue,
            };
            if let Some(followed) = self.followed.get_mut(&pid) {
                // A thread that a record tells of before the survey does was there all the while too.
                let is_unsurveyed = !matches!(body, Body::Born(..)) && !followed.threads.contains(&tid);
                let time = followed.survey.filter(|_| is_unsurveyed).map_or(time, |since| since.min(time));
                followed.tell(tid, time, turn, changes);
            }
        }
    }
}

impl Followed {
    fn tell(&mut self, tid: u32, time: Duration, turn: Turn, changes: &mut Vec<Change>) {
        let _ = if turn == Turn::Ended { self.threads.remove(&tid) } else { self.threads.insert(tid) };
        changes.push(Change { pid: self.process.pid(), tid, time, turn });
    }

    fn keep_only(&mut self, alive: &[u32], time: Duration, changes: &mut Vec<Change>) {
        let alive: HashSet<_> = alive.iter().collect();
        let ended: Vec<_> = self.threads.iter().filter(|tid| !alive.contains(tid)).copied().collect();
        ended.into_iter().for_each(|tid| self.tell(tid, time, Turn::Ended, changes));
    }

    fn update(&mut self, last_look: Duration, changes: &mut Vec<Change>) {
        match &mut self.method {
            Method::Records(events) if !events.is_complete() => {
                if events.cover_more().is_err() {
                    self.method = Method::Asking(Asking::default());
                }
            }
            Method::Records(_) => self.survey_if_due(last_look, changes),
            Method::Asking(asking) => {
                let mut found = asking.ask(&self.process, last_look);
                if last_look >= self.next_survey {
                    self.next_survey = last_look + LIST_INTERVAL;
                    let listed = self.process.threads().unwrap_or_default().into_iter();
                    let new = listed.filter(|tid| !self.threads.contains(tid));
                    found.extend(new.filter_map(|tid| Some((tid, asking.add(&self.process, tid, last_look)?))));
                }
                let time = self.survey.take().unwrap_or(last_look);
                found.into_iter().for_each(|(tid, turn)| self.tell(tid, time, turn, changes));
            }
        }
    }

    fn survey_if_due(&mut self, last_look: Duration, changes: &mut Vec<Change>) {
        let Some(time) = self.survey.take_if(|_| last_look >= self.next_survey) else { return };
        self.next_survey = last_look + SURVEY_INTERVAL;
        let alive = self.process.threads().unwrap_or_default();
        self.keep_only(&alive, time, changes);
        alive.into_iter().for_each(|tid| self.tell(tid, time, turn_of(&self.process, tid), changes));
    }
}

fn turn_of(process: &Process, tid: u32) -> Turn {
    match process.sleep_probe(tid).and_then(|probe| probe.read()) {
        Ok(None) => Turn::Running,
        // A first thread that has ended stays listed, with no stack.
        Ok(Some(sleep)) if sleep.sp != 0 => Turn::Asleep,
        _ => Turn::Ended,
    }
}

/// Asks the threads that have run lately at every look, and a few of the others.
#[derive(Default)]
struct Asking {
    warm: Vec<Asked>,
    cold: VecDeque<Asked>,
    last_look: Duration,
}

struct Asked {
    tid: u32,
    turns: Turns,
    turn: Turn,
    last_seen_running: Duration,
    /// The time that it has waited for a CPU and that no look has yet shown.
    unshown: Duration,
}

impl Asking {
    fn add(&mut self, process: &Process, tid: u32, look: Duration) -> Option<Turn> {
        let (turns, turn) = (process.turns(tid).unwrap_or_default(), turn_of(process, tid));
        let asked = Asked { tid, turns, turn, last_seen_running: look, unshown: Duration::ZERO };
        match turn {
            Turn::Ended => return None,
            Turn::Asleep => self.cold.push_back(Asked { last_seen_running: Duration::ZERO, ..asked }),
            _ => self.warm.push(asked),
        }
        Some(turn)
    }

    fn ask(&mut self, process: &Process, look: Duration) -> Vec<(u32, Turn)> {
        let interval = look.saturating_sub(std::mem::replace(&mut self.last_look, look));
        let mut found = Vec::new();
        if interval.is_zero() {
            return found;
        }
        let mut asked = std::mem::take(&mut self.warm);
        asked.extend(self.cold.drain(..COLD_AT_ONCE.min(self.cold.len())));
        for mut thread in asked {
            if thread.has_run(process, interval) {
                thread.last_seen_running = look;
                found.push((thread.tid, thread.turn));
            }
            match thread.turn {
                Turn::Ended => {}
                _ if look < thread.last_seen_running + WARM_TIME => self.warm.push(thread),
                _ => self.cold.push_back(thread),
            }
        }
        found
    }
}

impl Asked {
    /// A kernel that keeps no count of turns gives none, and then the thread may always have run.
    fn has_run(&mut self, process: &Process, interval: Duration) -> bool {
        let turns = process.turns(self.tid).unwrap_or_default();
        let before = std::mem::replace(&mut self.turns, turns);
        if self.turn == Turn::Asleep && turns == before && turns.count != 0 {
            return false;
        }
        if self.turn != Turn::Asleep {
            self.unshown += turns.waiting.saturating_sub(before.waiting);
        }
        self.turn = turn_of(process, self.tid);
        // Procfs calls both running, so the looks are shared out between the two as the time was.
        if self.turn == Turn::Running && self.unshown >= interval {
            (self.turn, self.unshown) = (Turn::Ready, self.unshown - interval);
        }
        true
    }
}
