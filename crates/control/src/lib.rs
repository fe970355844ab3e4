//! Talks to a JVM: the attach socket, JMX and its performance counters.

pub mod hsperf;
pub mod jmx;
