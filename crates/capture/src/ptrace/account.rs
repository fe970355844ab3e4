//! How much weight one thread is owed.

use std::time::{Duration, Instant};

/// A thread that is owed less than this many periods has only had the usual luck with the ticks.
pub(super) const LEAST_OVERDUE: u64 = 4;
/// How long a thread may be owed that before it counts as one that cannot be caught.
const PATIENCE: Duration = Duration::from_secs(5);
/// How far chance may leave a thread's samples in the kernel behind its system time: this, and a fifth of that time.
const KERNEL_SLACK: Duration = Duration::from_millis(40);

#[derive(Default)]
pub(super) struct Account {
    /// The CPU time that it has used since sampling began.
    used: Duration,
    /// The CPU time that its samples stand for.
    paid: Duration,
    /// The part of that which was in the kernel.
    paid_in_kernel: Duration,
    /// What it was owed for system time when it was last found waiting in the kernel. Only the kernel gets that.
    withheld: Duration,
    /// Its system time when it was first sampled.
    first_system_time: Option<Duration>,
    overdue_since: Option<Instant>,
}

/// How samples are weighed at the moment.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub period: Duration,
    /// Whether a thread may be paid up to a period ahead, so that one which uses less still has its chance of a
    /// sample. That holds while all samples together are not ahead of the CPU time.
    pub has_advance: bool,
}

impl Terms {
    /// The weight of a sample of a thread that is owed this much.
    pub fn weight(self, owed: Duration) -> u64 {
        periods(owed, self.period) + u64::from(self.has_advance)
    }
}

pub(super) fn periods(time: Duration, period: Duration) -> u64 {
    (time.as_nanos() / period.as_nanos()) as u64
}

/// Where a thread was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Found {
    InUserMode,
    InKernel,
    /// In a system call, and without a CPU only since this tick began. Mostly jlume has taken it, but the thread may
    /// also have just woken. So this may not get far ahead of its system time.
    DisplacedInKernel,
    /// Waiting for longer, or in a call that gives way. Threads wait there after every wake-up, which on a busy machine says
    /// little of where their CPU time goes. So this only makes up for system time that other samples have missed.
    WaitingInKernel,
    /// Not stopped, in a native method that is little but a system call. It may be running or waiting for a CPU.
    InInputOrOutput,
    /// Not stopped, in any other native method.
    InNativeMethod,
}

impl Found {
    fn is_in_kernel(self) -> bool {
        !matches!(self, Self::InUserMode | Self::InNativeMethod)
    }

    /// Whether a sample there only makes up for system time, whenever that was used.
    fn makes_up(self) -> bool {
        matches!(self, Self::WaitingInKernel | Self::InInputOrOutput)
    }
}

impl Account {
    pub fn add(&mut self, cpu: Duration) {
        self.used += cpu;
    }

    /// What it is owed; `None` while it has been paid ahead.
    pub fn owed(&self) -> Option<Duration> {
        self.used.checked_sub(self.paid)
    }

    /// The weight of a sample, which may be none. `system_time` is all that the thread has had in the kernel.
    pub fn pay(&mut self, found: Found, system_time: Duration, terms: Terms) -> u64 {
        let in_kernel = system_time.saturating_sub(*self.first_system_time.get_or_insert(system_time));
        let unpaid = in_kernel.saturating_sub(self.paid_in_kernel);
        let most = match found {
            Found::WaitingInKernel => periods(unpaid.saturating_sub(KERNEL_SLACK + in_kernel / 5), terms.period),
            Found::DisplacedInKernel => {
                let most = in_kernel + in_kernel / 4 + KERNEL_SLACK / 2;
                periods(most.saturating_sub(self.paid_in_kernel), terms.period)
            }
            Found::InInputOrOutput => periods(unpaid, terms.period),
            _ => u64::MAX,
        };
        let is_in_kernel = found.is_in_kernel();
        let owed = self.owed().and_then(|owed| if is_in_kernel { Some(owed) } else { owed.checked_sub(self.withheld) });
        let weight = owed.map_or(0, |owed| terms.weight(owed).min(most));
        let time = terms.period.mul_f64(weight as f64);
        self.paid += time;
        if is_in_kernel {
            self.paid_in_kernel += time;
            self.withheld = self.owed().unwrap_or_default().min(unpaid.saturating_sub(time));
        }
        weight
    }

    /// How much of a late sample's `weight` goes to the sample before it. Some code is harder to catch or slower to walk
    /// than other, so giving all to the later one would move time from that code to whatever follows it.
    pub fn pass_back(&mut self, weight: u64, [earlier, later]: [Found; 2], period: Duration) -> u64 {
        let half = if earlier.makes_up() || later.makes_up() { 0 } else { weight.saturating_sub(1) / 2 };
        let in_kernel = |found: Found| period.mul_f64(if found.is_in_kernel() { half as f64 } else { 0.0 });
        self.paid_in_kernel = (self.paid_in_kernel + in_kernel(earlier)).saturating_sub(in_kernel(later));
        half
    }

    /// Whether some of what it is owed is kept for the next sample in the kernel.
    pub fn is_withholding(&self) -> bool {
        !self.withheld.is_zero()
    }

    pub fn withhold_nothing(&mut self) {
        self.withheld = Duration::ZERO;
    }

    /// Gives up on the weight that it has long been owed.
    pub fn take_overdue(&mut self, period: Duration, is_end: bool) -> Option<u64> {
        let weight = periods(self.owed().unwrap_or_default(), period);
        if weight < LEAST_OVERDUE {
            self.overdue_since = None;
            return None;
        }
        let has_waited = self.overdue_since.get_or_insert_with(Instant::now).elapsed() >= PATIENCE;
        (has_waited || is_end).then(|| {
            self.paid += period.mul_f64(weight as f64);
            (self.withheld, self.overdue_since) = (Duration::ZERO, None);
            weight
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_millis(10);
    const TERMS: Terms = Terms { period: PERIOD, has_advance: true };

    #[test]
    fn weights_add_up_to_cpu_time_however_seldom_a_thread_is_caught() {
        for every in [1, 3, 17] {
            let (mut account, mut weight) = (Account::default(), 0);
            for tick in 1..=51 * 20 {
                account.add(PERIOD / 3);
                if tick % every == 0 {
                    weight += account.pay(Found::InUserMode, Duration::ZERO, TERMS);
                }
            }
            assert!((340..=341).contains(&weight), "{weight}");
        }
    }

    #[test]
    fn a_phase_that_delays_the_next_sample_keeps_its_share() {
        // Two phases take turns of 10 to 30 periods, and a sample of the first is followed by 7 periods without one.
        let phases: Vec<_> = (0..4200).flat_map(|turn| vec![turn % 2; 10 + turn / 2 % 21]).collect();
        let (mut account, mut weights, mut time, mut last) = (Account::default(), [0; 2], 0, 0);
        while let Some(&phase) = phases.get(time as usize) {
            let weight = account.pay(Found::InUserMode, Duration::ZERO, TERMS);
            let half = account.pass_back(weight, [Found::InUserMode; 2], PERIOD);
            weights[std::mem::replace(&mut last, phase)] += half;
            weights[phase] += weight - half;
            let gap = if phase == 0 { 7 } else { 1 };
            account.add(PERIOD * gap);
            time += gap;
        }
        assert!(weights[0].abs_diff(weights[1]) * 100 < u64::from(time), "{weights:?}");
    }

    #[test]
    fn waiting_in_the_kernel_earns_no_more_than_the_system_time() {
        let mut account = Account::default();
        assert_eq!(account.pay(Found::WaitingInKernel, 50 * PERIOD, TERMS), 0);
        account.add(100 * PERIOD);
        assert_eq!(account.pay(Found::WaitingInKernel, 70 * PERIOD, TERMS), 12);
        assert_eq!(account.pay(Found::WaitingInKernel, 70 * PERIOD, TERMS), 0);
        assert_eq!(account.pay(Found::InUserMode, 70 * PERIOD, Terms { has_advance: false, ..TERMS }), 80);
        assert_eq!(account.pay(Found::InInputOrOutput, 70 * PERIOD, TERMS), 8);
        account.add(7 * PERIOD);
        assert_eq!(account.take_overdue(PERIOD, false), None);
        assert_eq!(account.take_overdue(PERIOD, true), Some(7));
    }
}
