//! Talks to a JVM: the attach socket, JMX and its performance counters, and Flight Recorder over the first two.

pub mod attach;
pub mod hsperf;
pub mod jmx;
pub mod recorder;
pub mod stream;
