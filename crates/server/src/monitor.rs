//! The thread that follows targets as they come and go, keeps them sampled, checks triggers and prunes the history.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::config::Event;
use crate::history::Chronicler;
use crate::sampler::{Subscription, Want};
use crate::targets::{Identity, Target};
use crate::triggers::Alarm;
use crate::{State, recordings};

const TICK: Duration = Duration::from_secs(1);
const TICKS_PER_SCAN: u64 = 2;
const TICKS_PER_RELEASE: u64 = 5;
const TICKS_PER_PRUNING: u64 = 30;
const TICKS_PER_FULL_SCAN: u64 = 300;
const LONGEST_RETRY: Duration = Duration::from_secs(300);

pub(crate) struct Monitor(mpsc::Sender<()>, JoinHandle<()>);

impl Monitor {
    pub fn start(state: Arc<State>) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let mut followed = HashMap::new();
            for tick in 0.. {
                look(&state, &mut followed, tick);
                if stopped.recv_timeout(TICK) != Err(mpsc::RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        Self(stop, thread)
    }

    pub fn stop(self) {
        drop(self.0);
        drop(self.1.join());
    }
}

fn look(state: &Arc<State>, followed: &mut HashMap<Identity, Followed>, tick: u64) {
    let continuous = &state.config.continuous;
    if tick.is_multiple_of(TICKS_PER_FULL_SCAN) {
        state.targets.forget_others();
    }
    if continuous.enabled && tick.is_multiple_of(TICKS_PER_SCAN) {
        let mut earlier = std::mem::take(followed);
        for target in state.targets.scan() {
            let identity = target.identity;
            followed.insert(
                identity,
                earlier.remove(&identity).unwrap_or_else(|| Followed::new(target, &continuous.events)),
            );
        }
    }
    for Followed { target, streams, alarm } in followed.values_mut() {
        streams.iter_mut().for_each(|stream| stream.keep_up(state, target));
        if let Some(reason) = alarm.check(&target.java.process, &state.config.triggers) {
            recordings::trigger(state, target, reason);
        }
    }
    recordings::settle_triggers(state);
    if tick.is_multiple_of(TICKS_PER_RELEASE) {
        jlume_capture::release_memory();
    }
    if tick.is_multiple_of(TICKS_PER_PRUNING) {
        state.tally.history_bytes.store(state.history.prune(continuous), Relaxed);
    }
}

struct Followed {
    target: Arc<Target>,
    streams: Vec<Stream>,
    alarm: Alarm,
}

impl Followed {
    fn new(target: Arc<Target>, events: &[Event]) -> Self {
        let stream = |&event| Stream { event, subscription: None, retry: Instant::now(), patience: TICK, fault: None };
        Self { target, streams: events.iter().map(stream).collect(), alarm: Alarm::default() }
    }
}

/// The continuous profile of one event.
struct Stream {
    event: Event,
    subscription: Option<Subscription>,
    retry: Instant,
    patience: Duration,
    fault: Option<String>,
}

impl Stream {
    fn keep_up(&mut self, state: &Arc<State>, target: &Arc<Target>) {
        if let Some(outcome) = self.subscription.as_ref().and_then(Subscription::outcome) {
            let fault = outcome.err().filter(|_| target.java.process.is_alive()).map(|fault| fault.to_string());
            if let Some(new) = fault.as_ref().filter(|_| fault != self.fault) {
                (state.log)(&format!("Warning: {} has no history of {}: {new}", target.service, self.event.name()));
            }
            (self.subscription, self.fault, self.retry) = (None, fault, Instant::now() + self.patience);
            self.patience = LONGEST_RETRY.min(self.patience * 2);
        }
        if self.subscription.is_none() && self.retry <= Instant::now() {
            let (event, settings) = (self.event, &state.config.continuous);
            let want = Want { event, hertz: settings.hertz, duration: None, fallback: settings.fallback };
            let sink = Chronicler::new(state.clone(), target.clone(), event);
            self.subscription = Some(state.samplers.subscribe(target, want, sink));
        }
    }
}
