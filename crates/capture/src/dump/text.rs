//! A dump in jstack's layout. Native frames begin with `in`, so that tools which read jstack's `at` lines skip them.

use std::fmt::{Display, Formatter, Result};

use jlume_model::names::printable;

use super::{Action, Dump, Frame, FrameKind, Lock, Thread};

impl Display for Dump {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let of = self.runtime.as_ref().or(self.target.as_ref()).map_or("", String::as_str);
        writeln!(f, "Full thread dump {} (process {}):", printable(of), self.pid)?;
        for thread in &self.threads {
            heading(thread, f)?;
            self.stack(thread, |_| true, f)?;
            if !thread.synchronizers.is_empty() {
                writeln!(f, "\n   Locked ownable synchronizers:")?;
            }
            for Lock { address, class, .. } in &thread.synchronizers {
                writeln!(f, "\t- <{address}> (a {})", printable(class))?;
            }
        }
        self.deadlocks.iter().try_for_each(|cycle| self.deadlock(cycle, f))?;
        match self.deadlocks.len() {
            0 => Ok(()),
            1 => writeln!(f, "\nFound 1 deadlock."),
            count => writeln!(f, "\nFound {count} deadlocks."),
        }
    }
}

impl Dump {
    fn stack(&self, thread: &Thread, is_shown: fn(&&Frame) -> bool, f: &mut Formatter<'_>) -> Result {
        for frame in thread.frames.iter().filter(is_shown) {
            writeln!(f, "\t{frame}")?;
            for Lock { action, address, class, holder } in &frame.locks {
                let action = match action {
                    Action::Locked | Action::Released => "locked",
                    Action::Eliminated => "eliminated",
                    Action::Entering => "waiting to lock",
                    Action::Waiting => "waiting on",
                    Action::Reentering => "waiting to re-lock in wait()",
                    Action::Parked => "parking to wait for ",
                };
                writeln!(f, "\t- {action} <{address}> (a {})", printable(class))?;
                if let Some(holder) = holder.map(|holder| &self.threads[holder]) {
                    writeln!(
                        f,
                        "\t- held by \"{}\"{}",
                        printable(&holder.name),
                        shown(holder.id, |id| format!(" #{id}"))
                    )?;
                }
            }
        }
        thread.incomplete.iter().try_for_each(|reason| writeln!(f, "\t[incomplete: {reason}]"))
    }

    fn deadlock(&self, cycle: &[usize], f: &mut Formatter<'_>) -> Result {
        writeln!(f, "\nFound one Java-level deadlock:\n=============================")?;
        let threads = cycle.iter().map(|place| &self.threads[*place]);
        for (thread, holder) in threads.clone().zip(threads.clone().cycle().skip(1)) {
            writeln!(f, "\"{}\":", printable(&thread.name))?;
            match thread.frames.iter().flat_map(|frame| &frame.locks).next() {
                Some(Lock { action: Action::Parked, address, class, .. }) => {
                    writeln!(f, "  waiting for ownable synchronizer {address}, (a {}),", printable(class))?;
                }
                Some(Lock { address, class, .. }) => {
                    writeln!(f, "  waiting to lock monitor (object {address}, a {}),", printable(class))?
                }
                None => {}
            }
            writeln!(f, "  which is held by \"{}\"\n", printable(&holder.name))?;
        }
        writeln!(f, "Java stack information for the threads listed above:\n{}", "=".repeat(51))?;
        threads.into_iter().try_for_each(|thread| {
            writeln!(f, "\"{}\":", printable(&thread.name))?;
            self.stack(thread, |frame| frame.kind != FrameKind::Native, f)
        })
    }
}

fn shown<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

fn heading(thread: &Thread, f: &mut Formatter<'_>) -> Result {
    let (name, id) = (printable(&thread.name), shown(thread.id, |id| format!(" #{id}")));
    match (thread.is_virtual, thread.os_id) {
        (true, Some(_)) => writeln!(f, "   Mounted virtual thread{id} \"{name}\"")?,
        (false, Some(os_id)) => {
            write!(f, "\n\"{name}\"{id}{}", shown(thread.id, |_| format!(" [{os_id}]")))?;
            let fields = [
                shown(thread.is_daemon.filter(|is_daemon| *is_daemon), |_| " daemon".to_owned()),
                shown(thread.priority, |priority| format!(" prio={priority}")),
                shown(thread.os_priority, |nice| format!(" os_prio={nice}")),
                shown(thread.cpu_seconds, |seconds| format!(" cpu={:.2}ms", seconds * 1000.0)),
                shown(thread.elapsed_seconds, |seconds| format!(" elapsed={seconds:.2}s")),
                shown(thread.java_thread, |address| format!(" tid={address:#018x}")),
            ];
            let doing = match (thread.state, thread.waits) {
                (Some("BLOCKED"), _) => "waiting for monitor entry",
                (_, Some("on object monitor")) => "in Object.wait()",
                (_, Some(_)) => "waiting on condition",
                (None, _) if thread.is_asleep => "waiting on condition",
                _ => "runnable",
            };
            writeln!(f, "{} nid={os_id} {doing}", fields.concat())?;
        }
        (_, None) => writeln!(f, "\n\"{name}\"{id} virtual")?,
    }
    thread.carries.iter().try_for_each(|id| writeln!(f, "   Carrying virtual thread #{id}"))?;
    let how = shown(thread.waits, |how| format!(" ({how})"));
    thread.state.iter().try_for_each(|state| writeln!(f, "   java.lang.Thread.State: {state}{how}"))
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (name, module) = (printable(&self.name), self.module.as_deref().map(printable));
        if self.kind == FrameKind::Native {
            write!(f, "in {name}")?;
            return module.iter().try_for_each(|library| write!(f, " ({library})"));
        }
        write!(f, "at {name}(")?;
        module.iter().try_for_each(|module| write!(f, "{module}/"))?;
        match (self.kind, self.file.as_deref().map(printable), self.line) {
            (FrameKind::NativeMethod, ..) => write!(f, "Native Method)"),
            (_, Some(file), Some(line)) => write!(f, "{file}:{line})"),
            (_, Some(file), None) => write!(f, "{file})"),
            (_, None, Some(line)) => write!(f, "Unknown Source:{line})"),
            (_, None, None) => write!(f, "Unknown Source)"),
        }
    }
}
