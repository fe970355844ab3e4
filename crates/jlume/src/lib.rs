//! A profiler for JVMs and GraalVM native images that stays outside its target.

pub use jlume_control::{jmx, recorder, stream};
pub use jlume_jfr as jfr;
pub use jlume_linux::Process;
pub use jlume_model as model;
