//! The two kinds of line in perf script's output. `-F` can leave out any field of either.
//!
//! ```text
//! C2 CompilerThre 4711/4730 [003] 9962.502413:   10101010 cpu-clock:u:
//!         7f89e278d702 PhaseChaitin::Split+0x1f (/opt/jdk/lib/server/libjvm.so)
//! ```

use jlume_model::names::split_parentheses;

/// The line that starts a sample.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Header<'a> {
    pub thread: &'a [u8],
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    /// In nanoseconds.
    pub time: Option<u64>,
    pub period: Option<u64>,
    pub event: &'a [u8],
    /// A tracepoint's fields, or the one frame of a sample without a call graph.
    pub rest: &'a [u8],
}

impl<'a> Header<'a> {
    /// A line that has a time, or an event after a thread. Any other could as well be a frame.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let line = line.trim_ascii_end();
        // A thread's name may hold spaces, digits and colons, so the fields are found from the time outwards.
        let mut colons = memchr::memchr_iter(b':', line)
            .filter(|at| line.get(at + 1).is_none_or(u8::is_ascii_whitespace))
            .map(|at| (last_word(&line[..at]), line[at + 1..].trim_ascii_start()));
        let timed = colons.clone().find_map(|((before, word), after)| Some((before, nanoseconds(word)?, after)));
        if let Some((before, time, after)) = timed {
            let (word, following) = first_word(after);
            let period = number(word).filter(|_| starts_with_event_or_address(following));
            let after = if period.is_some() { following } else { after };
            let (word, following) = first_word(after);
            let (event, rest) = word.strip_suffix(b":").map_or((&b""[..], after), |event| (event, following));
            return Some(Self { time: Some(time), period, event, rest, ..Self::of_thread(before) });
        }
        colons.find_map(|((before, event), rest)| {
            // Only its width of ten columns tells a period from a thread's id.
            let (thread, word) = last_word(before.trim_ascii_end());
            let period = number(word).filter(|_| before.trim_ascii_end().len() - thread.trim_ascii_end().len() >= 10);
            let header =
                Self { period, event, rest, ..Self::of_thread(if period.is_some() { thread } else { before }) };
            let is_sure = header.tid.is_some() && !header.thread.is_empty();
            (is_sure || (rest.is_empty() && Location::parse(line).is_none())).then_some(header)
        })
    }

    /// A line, or the start of one, that has at most a thread's name, its ids and a CPU.
    pub fn of_thread(text: &'a [u8]) -> Self {
        let mut text = text.trim_ascii();
        let (before, word) = last_word(text);
        if word.strip_prefix(b"[").and_then(|word| word.strip_suffix(b"]")).is_some_and(is_id) {
            text = before.trim_ascii_end();
        }
        let (before, word) = last_word(text);
        let (pid, tid) = memchr::memchr(b'/', word).map_or((None, word), |at| (Some(&word[..at]), &word[at + 1..]));
        if !is_id(tid) || !pid.is_none_or(is_id) {
            return Self { thread: text, ..Self::default() };
        }
        let id = |word| number(word).and_then(|id| u32::try_from(id).ok());
        Self { thread: before.trim_ascii_end(), pid: pid.and_then(id), tid: id(tid), ..Self::default() }
    }
}

fn starts_with_event_or_address(text: &[u8]) -> bool {
    let (word, _) = first_word(text);
    word.ends_with(b":") || word.iter().all(u8::is_ascii_hexdigit)
}

/// A frame's line, less its address and offset.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Location<'a> {
    pub symbol: &'a [u8],
    pub file: &'a [u8],
}

impl<'a> Location<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let line = line.trim_ascii();
        let (address, rest) =
            line.split_at(line.iter().position(|byte| !byte.is_ascii_hexdigit()).unwrap_or(line.len()));
        if address.is_empty() || !rest.first().is_none_or(u8::is_ascii_whitespace) {
            return None;
        }
        let (symbol, file) =
            split_parentheses(rest).filter(|(symbol, _)| symbol.ends_with(b" ")).unwrap_or((rest, b""));
        Some(Self { symbol: without_offset(symbol.trim_ascii()), file: without_offset(file) })
    }
}

fn without_offset(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_hexdigit()).count();
    name[..name.len() - digits].strip_suffix(b"+0x").unwrap_or(name)
}

pub(super) fn first_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

pub(super) fn last_word(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1))
}

/// perf writes -1 for a thread that has ended.
fn is_id(word: &[u8]) -> bool {
    number(word.strip_prefix(b"-").unwrap_or(word)).is_some()
}

pub(super) fn number(word: &[u8]) -> Option<u64> {
    let digit = |sum: u64, byte: &u8| sum.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into());
    word.iter().try_fold(0, digit).filter(|_| !word.is_empty())
}

fn nanoseconds(word: &[u8]) -> Option<u64> {
    let dot = word.iter().position(|byte| *byte == b'.')?;
    let fraction = &word[dot + 1..];
    let scale = 10u64.pow(9usize.checked_sub(fraction.len()).filter(|_| fraction.len() >= 3)? as u32);
    number(&word[..dot])?.checked_mul(1_000_000_000)?.checked_add(number(fraction)? * scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_survive_odd_names_and_missing_fields() {
        for (line, thread, tid, period, event) in [
            ("GC task 1 47/48 [003] 9.502413:     101 cpu-clock:u: ", "GC task 1", Some(48), Some(101), "cpu-clock:u"),
            ("pool 2: a 4711 9.502413001: cycles:", "pool 2: a", Some(4711), None, "cycles"),
            ("dd 12 [001] 1.400243: sched:sched_switch: prev_pid=1 a: 2", "dd", Some(12), None, "sched:sched_switch"),
            (":-1    -1 [000] 5.000001: cycles:", ":-1", None, None, "cycles"),
            ("worker 7 19983 cycles:", "worker 7", Some(19983), None, "cycles"),
            ("java 19983       5000 cycles: ", "java", Some(19983), Some(5000), "cycles"),
            ("java cycles: ", "java", None, None, "cycles"),
            ("25172  1820.699330: ", "", Some(25172), None, ""),
        ] {
            let header = Header::parse(line.as_bytes()).expect(line);
            let expected = (thread.as_bytes(), tid, period, event.as_bytes());
            assert_eq!((header.thread, header.tid, header.period, header.event), expected, "{line}");
        }
        assert_eq!(Header::parse(b"400570 RegExp: [a-z] (/tmp/perf-1.map)"), None);
    }

    #[test]
    fn frames_survive_spaces_and_parentheses() {
        for (line, symbol, file) in [
            (
                "\t 7f12 A::b(int (*)(), long)+0x1f (/opt/My App (2)/a.so)",
                "A::b(int (*)(), long)",
                "/opt/My App (2)/a.so",
            ),
            ("\t7f12 run (/tmp/a.so (deleted))\r", "run", "/tmp/a.so (deleted)"),
            ("\t7f12 A::b(int)", "A::b(int)", ""),
            ("\t7f12 (/bin/a)", "", "/bin/a"),
        ] {
            assert_eq!(
                Location::parse(line.as_bytes()),
                Some(Location { symbol: symbol.as_bytes(), file: file.as_bytes() })
            );
        }
    }
}
