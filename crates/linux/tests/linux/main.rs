//! The system calls, tried on real processes.

mod process;
mod ptrace;
