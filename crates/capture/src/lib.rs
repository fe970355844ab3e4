//! Samples live processes into a profile.
//!
//! A [`Capture`] is the one loop behind every live command. Its sources take samples, and hand them to a recorder that
//! owns the profile and an unwinder for each process.

mod awaited;
mod capture;
mod container;
pub mod discovery;
pub mod doctor;
pub mod dump;
mod error;
mod jfr;
mod kernel;
mod launch;
pub mod listing;
mod live;
mod native_image;
mod options;
mod perf;
pub mod perf_data;
mod perf_map;
mod ptrace;
mod recorder;
mod sampler;
mod source;
pub mod stat;
mod still;
mod thread_names;
mod tracked;
mod virtual_threads;
mod watch;

pub use capture::{Capture, State};
pub use error::Error;
pub use live::{Live, release_memory};
pub use options::{Options, Rate, Sampler};
pub use perf_map::code_map;
