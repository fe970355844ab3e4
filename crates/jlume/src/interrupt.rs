//! Ctrl-C and its relatives, as a request to finish.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

/// Notes the first such signal. A second Ctrl-C ends jlume at once.
pub struct Interrupt(Arc<AtomicUsize>);

impl Interrupt {
    pub fn catch() -> io::Result<Self> {
        let (caught, was_pressed) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        // Under `nohup` a hang-up is no request.
        let hang_up = Some(SIGHUP).filter(|_| !is_ignored(SIGHUP));
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
            flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
        // A parent may have left it ignored, and then the kernel throws away the status of a command that jlume starts.
        if is_ignored(SIGCHLD) {
            flag::register(SIGCHLD, Arc::default())?;
        }
        // `timeout` sends one signal twice, so only a terminal's can be told from a repeat.
        if jlume_linux::host::is_in_foreground() {
            flag::register_conditional_default(SIGINT, was_pressed.clone())?;
            flag::register(SIGINT, was_pressed)?;
        }
        Ok(Self(caught))
    }

    /// The signal that has arrived.
    pub fn signal(&self) -> Option<i32> {
        Some(self.0.load(Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
    }

    /// Sleeps for `time` or until a signal arrives, and says whether one has.
    pub fn wait(&self, time: Duration) -> bool {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()).filter(|_| self.signal().is_none()) {
            std::thread::sleep(left.min(Duration::from_millis(20)));
        }
        self.signal().is_some()
    }
}

fn is_ignored(signal: i32) -> bool {
    let status = jlume_linux::Process::open(std::process::id()).and_then(|process| process.status());
    status.is_ok_and(|status| status.sigign >> (signal - 1) & 1 == 1)
}
