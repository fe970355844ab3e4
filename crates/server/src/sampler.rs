//! One capture for all who want the same event of the same target.
//!
//! A sampler runs at the highest rate that is wanted, and hands each subscriber its share every few seconds. Only a
//! finished capture has all of its samples, so when a subscriber leaves, or the rate changes, a new capture takes over.
//! It starts before the old one ends, and those who stay see neither a gap nor a sample twice.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jlume_capture::{Capture, Options, Rate, State};
use jlume_model::{Profile, Timestamp};
use tokio::sync::watch;

use crate::config::Event;
use crate::lock;
use crate::metrics::Tally;
use crate::refusal::Refusal;
use crate::share::Share;
use crate::targets::{Identity, Target};

/// The most that a crash loses.
pub(crate) const CHUNK_TIME: Duration = Duration::from_secs(5);
/// How long a subscriber's coming or going may pass unnoticed.
const POLL: Duration = Duration::from_millis(200);
/// A capture keeps the name of every thread and method that it has seen, so it is replaced now and then.
const CAPTURE_LIFE: Duration = Duration::from_secs(900);
/// Up to this rate, reading code again costs less than keeping much of it.
const FRUGAL_HERTZ: u32 = 20;

/// What a subscriber asks for.
#[derive(Clone, Copy)]
pub(crate) struct Want {
    pub event: Event,
    pub hertz: NonZeroU32,
    pub duration: Option<Duration>,
    /// Whether a sampler may be used that stops the target's threads or records inside it.
    pub fallback: bool,
}

/// Where a subscriber's samples go.
pub(crate) trait Sink: Send {
    /// Takes the next few seconds. An error ends the subscription.
    fn add(&mut self, piece: Profile) -> Result<(), Refusal>;

    /// Told how the subscription ended.
    fn end(self: Box<Self>, _outcome: &Result<(), Refusal>) {}
}

#[derive(Clone)]
enum Progress {
    Waiting,
    Sampling,
    Over(Result<(), Refusal>),
}

/// Dropping it ends the subscription.
pub(crate) struct Subscription {
    stop: Arc<AtomicBool>,
    progress: watch::Receiver<Progress>,
}

impl Subscription {
    /// Waits until sampling has begun.
    pub async fn started(&self) -> Result<(), Refusal> {
        self.reach(|progress| !matches!(progress, Progress::Waiting)).await
    }

    /// Waits until the sink has everything.
    pub async fn finished(&self) -> Result<(), Refusal> {
        self.reach(|progress| matches!(progress, Progress::Over(_))).await
    }

    async fn reach(&self, is_there: fn(&Progress) -> bool) -> Result<(), Refusal> {
        match &*self.progress.clone().wait_for(is_there).await.map_err(Refusal::internal)? {
            Progress::Over(outcome) => outcome.clone(),
            _ => Ok(()),
        }
    }

    /// How it ended, if it has.
    pub fn outcome(&self) -> Option<Result<(), Refusal>> {
        let is_gone = self.progress.has_changed().is_err();
        match &*self.progress.borrow() {
            Progress::Over(outcome) => Some(outcome.clone()),
            _ => is_gone.then(|| Err(Refusal::internal("its sampler is gone"))),
        }
    }

    pub fn stop(&self) {
        self.stop.store(true, Relaxed);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Subscriber {
    want: Want,
    sink: Box<dyn Sink>,
    stop: Arc<AtomicBool>,
    progress: watch::Sender<Progress>,
    /// `None` until a capture serves it.
    share: Option<Share>,
    end: Option<Instant>,
    /// The same moment by the samples' clock, where a shared capture may run beyond it.
    until: Option<Timestamp>,
    outcome: Result<(), Refusal>,
}

impl Subscriber {
    fn is_done(&self, now: Instant) -> bool {
        self.stop.load(Relaxed) || self.outcome.is_err() || self.end.is_some_and(|end| end <= now)
    }

    /// Serves it from this moment on. What a capture of its own reports from earlier, such as old objects, is its too.
    fn begin(&mut self, from: Timestamp) {
        let is_first = self.share.is_none();
        let from = (is_shared(self.want.event) || !is_first).then_some(from);
        self.share = Some(Share::new(from, Rate::Hertz(self.want.hertz).period()));
        if is_first {
            self.end = self.want.duration.map(|duration| Instant::now() + duration);
            self.until = from.zip(self.want.duration).map(|(from, duration)| from.after(duration));
            self.progress.send_replace(Progress::Sampling);
        }
    }

    fn deliver(&mut self, profile: &Profile, to: Option<Timestamp>) {
        if let (Some(share), Ok(())) = (&mut self.share, &self.outcome) {
            self.outcome = self.sink.add(share.of(profile, to.into_iter().chain(self.until).min()));
        }
    }

    fn leave(mut self) {
        if self.share.is_none() && self.outcome.is_ok() {
            self.outcome = Err(Refusal::conflict("it ended before sampling began"));
        }
        self.sink.end(&self.outcome);
        self.progress.send_replace(Progress::Over(self.outcome));
    }
}

/// The other events come from Flight Recorder, whose recordings the JVM itself shares.
fn is_shared(event: Event) -> bool {
    matches!(event, Event::Cpu | Event::Wall)
}

type Inboxes = Mutex<HashMap<(Identity, Event), mpsc::Sender<Subscriber>>>;

pub(crate) struct Samplers {
    inboxes: Arc<Inboxes>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    is_stopping: Arc<AtomicBool>,
    tally: Arc<Tally>,
}

impl Samplers {
    pub fn new(tally: Arc<Tally>) -> Self {
        Self { inboxes: Arc::default(), threads: Mutex::default(), is_stopping: Arc::default(), tally }
    }

    pub fn subscribe(&self, target: &Arc<Target>, want: Want, sink: impl Sink + 'static) -> Subscription {
        let (stop, (progress, watched)) = (Arc::<AtomicBool>::default(), watch::channel(Progress::Waiting));
        let subscription = Subscription { stop: stop.clone(), progress: watched };
        let sink = Box::new(sink);
        let mut subscriber =
            Subscriber { want, sink, stop, progress, share: None, end: None, until: None, outcome: Ok(()) };
        let (key, mut inboxes) = ((target.identity, want.event), lock(&self.inboxes));
        if let Some(inbox) = inboxes.get(&key) {
            let Err(returned) = inbox.send(subscriber) else { return subscription };
            subscriber = returned.0;
        }
        let (sender, inbox) = mpsc::channel();
        let is_shared = is_shared(want.event);
        inboxes.extend(is_shared.then_some((key, sender)));
        let (target, inboxes, tally) = (target.clone(), self.inboxes.clone(), self.tally.clone());
        let (is_stopping, subscribers) = (self.is_stopping.clone(), vec![subscriber]);
        let thread = std::thread::Builder::new().name(format!("sampler {}", key.0.0)).spawn(move || {
            let mut sampler = Sampler { target, event: want.event, inbox, subscribers, is_stopping, tally };
            loop {
                sampler.run();
                // Under the lock, nobody can join a sampler that is about to end.
                let mut inboxes = lock(&inboxes);
                sampler.subscribers.extend(sampler.inbox.try_iter());
                if sampler.subscribers.is_empty() {
                    return drop(is_shared.then(|| inboxes.remove(&key)));
                }
            }
        });
        let mut threads = lock(&self.threads);
        threads.retain(|thread| !thread.is_finished());
        threads.extend(thread);
        subscription
    }

    /// How many are running.
    pub fn count(&self) -> usize {
        lock(&self.threads).iter().filter(|thread| !thread.is_finished()).count()
    }

    /// Ends every subscription, and waits until the sinks have everything.
    pub fn stop(&self) {
        self.is_stopping.store(true, Relaxed);
        let threads = std::mem::take(&mut *lock(&self.threads));
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

/// The rate, and whether to fall back.
type Setting = (NonZeroU32, bool);

struct Sampler {
    target: Arc<Target>,
    event: Event,
    inbox: mpsc::Receiver<Subscriber>,
    subscribers: Vec<Subscriber>,
    is_stopping: Arc<AtomicBool>,
    tally: Arc<Tally>,
}

impl Sampler {
    /// Serves the subscribers until none is left.
    fn run(&mut self) {
        let mut old: Option<Capture> = None;
        loop {
            let (now, cut) = (Instant::now(), Timestamp::now());
            let is_over = self.is_stopping.load(Relaxed) || (old.is_some() && !self.target.java.process.is_alive());
            let mut leaving: Vec<_> = self.subscribers.extract_if(.., |one| is_over || one.is_done(now)).collect();
            let setting = self.setting();
            let next = setting.map(|setting| self.attach(setting));
            let seam = matches!(next, Some(Ok(_))).then(Timestamp::now);
            let had_old = old.is_some();
            if let Some(rest) = old.take().map(Capture::finish) {
                self.tally.count(&rest);
                leaving.iter_mut().for_each(|one| one.deliver(&rest, is_shared(self.event).then_some(cut)));
                self.subscribers.iter_mut().for_each(|one| one.deliver(&rest, seam));
            }
            leaving.into_iter().for_each(Subscriber::leave);
            match next.zip(setting) {
                None => return,
                Some((Ok(mut capture), setting)) => {
                    self.subscribers.iter_mut().for_each(|one| one.begin(seam.unwrap_or(cut)));
                    if let Err(error) = self.sample(&mut capture, setting) {
                        let rest = capture.finish();
                        self.subscribers.iter_mut().for_each(|one| one.deliver(&rest, None));
                        return self.fail(&error);
                    }
                    old = Some(capture);
                }
                // The old capture may have been in the way.
                Some((Err(_), _)) if had_old => {}
                Some((Err(error), _)) => return self.fail(&error),
            }
        }
    }

    fn setting(&self) -> Option<Setting> {
        let wants = self.subscribers.iter().map(|one| (one.want.hertz, one.want.fallback));
        wants.reduce(|left, right| (left.0.max(right.0), left.1 || right.1))
    }

    fn attach(&self, (hertz, fallback): Setting) -> Result<Capture, Refusal> {
        let longest = self.subscribers.iter().map(|one| one.want.duration.unwrap_or(CAPTURE_LIFE)).max();
        let options = Options {
            events: vec![self.event.name().to_owned()],
            rate: Rate::Hertz(hertz),
            sampler: (!fallback).then_some(jlume_capture::Sampler::Perf),
            // Should jlume be killed, this ends a recording in the JVM. Later subscribers may prolong a shared capture.
            duration: if is_shared(self.event) { Some(CAPTURE_LIFE + CHUNK_TIME) } else { longest },
            low_memory: hertz.get() <= FRUGAL_HERTZ,
            ..Options::default()
        };
        Ok(Capture::attach(&self.target.java.process, &options)?)
    }

    /// Returns when `capture` has to be finished.
    fn sample(&mut self, capture: &mut Capture, setting: Setting) -> Result<(), Refusal> {
        let mut due = Instant::now() + CHUNK_TIME;
        let is_renewed = is_shared(self.event) || self.subscribers[0].end.is_none();
        let renewal = is_renewed.then(|| Instant::now() + CAPTURE_LIFE);
        loop {
            let ends = self.subscribers.iter().filter_map(|one| one.end);
            let state = capture.advance(ends.fold(Instant::now() + POLL, Instant::min))?;
            let now = Instant::now();
            self.subscribers.extend(self.inbox.try_iter());
            if state == State::Ended {
                self.subscribers.iter().for_each(|one| one.stop.store(true, Relaxed));
                return Ok(());
            }
            if self.setting() != Some(setting) {
                return Ok(());
            }
            self.subscribers.iter_mut().filter(|one| one.share.is_none()).for_each(|one| one.begin(Timestamp::now()));
            let is_leaving = self.is_stopping.load(Relaxed) || self.subscribers.iter().any(|one| one.is_done(now));
            if is_leaving || renewal.is_some_and(|renewal| renewal <= now) {
                return Ok(());
            }
            if due <= now {
                due = now + CHUNK_TIME;
                let profile = capture.profile();
                self.tally.count(profile);
                self.subscribers.iter_mut().for_each(|one| one.deliver(profile, None));
                capture.clear_recorded();
            }
        }
    }

    fn fail(&mut self, error: &Refusal) {
        for mut subscriber in self.subscribers.drain(..) {
            subscriber.outcome = Err(error.clone());
            subscriber.leave();
        }
    }
}
