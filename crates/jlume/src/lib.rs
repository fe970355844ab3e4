//! A profiler for JVMs and GraalVM native images that stays outside its target.

pub use jlume_model as model;
