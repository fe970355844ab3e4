//! What jlume and its helper say to each other, as packets of words. Nothing here allocates.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockType, recv, send, socketpair};

use super::Request;

/// Those of a perf sample.
pub(super) const REGISTERS: usize = crate::perf::REGISTER_MASK.count_ones() as usize;
const REPORT_WORDS: usize = 5 + REGISTERS;

/// One end of the connection.
#[derive(Debug)]
pub(super) struct Line(pub OwnedFd);

impl Line {
    pub fn pair() -> nix::Result<(Self, Self)> {
        let (one, other) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
        Ok((Self(one), Self(other)))
    }

    /// Never waits: each side has at most two packets under way.
    pub fn send<const N: usize>(&self, words: [u64; N]) -> nix::Result<()> {
        let bytes = words.map(u64::to_ne_bytes);
        send(self.0.as_raw_fd(), bytes.as_flattened(), MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT).map(drop)
    }

    /// Fails if the other end is closed.
    pub fn receive<const N: usize>(&self) -> nix::Result<[u64; N]> {
        let mut bytes = [[0; 8]; N];
        loop {
            match recv(self.0.as_raw_fd(), bytes.as_flattened_mut(), MsgFlags::empty()) {
                Ok(len) if len == N * 8 => return Ok(bytes.map(u64::from_ne_bytes)),
                Err(Errno::EINTR) => {}
                other => return other.and(Err(Errno::EPIPE)),
            }
        }
    }

    /// Waits until [`Self::receive`] would not. Says whether that came within `timeout`.
    pub fn is_ready_within(&self, timeout: Duration) -> bool {
        let deadline = Instant::now() + timeout;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match ppoll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], Some(left.into()), None) {
                Err(Errno::EINTR) => {}
                ready => return ready == Ok(1),
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Order {
    pub pid: u32,
    pub tid: u32,
    pub request: Request,
}

impl Order {
    pub fn to_words(self) -> [u64; 6] {
        let (address, value) = self.request.unless.unwrap_or_default();
        [
            self.pid.into(),
            self.tid.into(),
            address,
            value.into(),
            self.request.hold.into(),
            self.request.cpu.map_or(u64::MAX, u64::from),
        ]
    }

    pub fn from_words([pid, tid, address, value, hold, cpu]: [u64; 6]) -> Self {
        let request = Request {
            unless: (address != 0).then_some((address, value as u32)),
            hold: hold != 0,
            cpu: cpu.try_into().ok(),
        };
        Self { pid: pid as u32, tid: tid as u32, request }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Stopped,
    Asleep,
    Declined,
    Ended,
    /// The helper has to end, which hands the dead thread back to its parent with its exit status unread.
    EndedWhileTraced,
    /// The helper has not answered.
    Late,
    Failed(Errno),
}

impl Verdict {
    const PLAIN: [Self; 6] =
        [Self::Stopped, Self::Asleep, Self::Declined, Self::Ended, Self::EndedWhileTraced, Self::Late];

    pub fn ends_helper(self) -> bool {
        matches!(self, Self::EndedWhileTraced | Self::Late)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Report {
    pub verdict: Verdict,
    pub call: Option<i64>,
    pub waited: Duration,
    pub stack_len: usize,
    pub registers: [u64; REGISTERS],
}

impl Report {
    pub fn of(verdict: Verdict) -> Self {
        Self { verdict, call: None, waited: Duration::ZERO, stack_len: 0, registers: [0; REGISTERS] }
    }

    pub fn to_words(self) -> [u64; REPORT_WORDS] {
        let plain = Verdict::PLAIN.iter().position(|plain| *plain == self.verdict).unwrap_or(usize::MAX);
        let errno = if let Verdict::Failed(errno) = self.verdict { errno as u64 } else { 0 };
        let mut words = [0; REPORT_WORDS];
        let head = [
            plain as u64,
            errno,
            self.call.unwrap_or(-1).cast_unsigned(),
            self.waited.as_nanos() as u64,
            self.stack_len as u64,
        ];
        words[..5].copy_from_slice(&head);
        words[5..].copy_from_slice(&self.registers);
        words
    }

    pub fn from_words(words: [u64; REPORT_WORDS]) -> Self {
        let [plain, errno, call, waited, stack_len, registers @ ..] = words;
        let verdict = Verdict::PLAIN.get(plain as usize).copied();
        Self {
            verdict: verdict.unwrap_or(Verdict::Failed(Errno::from_raw(errno as i32))),
            call: Some(call.cast_signed()).filter(|number| *number >= 0),
            waited: Duration::from_nanos(waited),
            stack_len: stack_len as usize,
            registers,
        }
    }
}
