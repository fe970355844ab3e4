//! The system calls, tried on real processes.

mod ptrace;
