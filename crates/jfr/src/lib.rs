//! Reads, writes, prints and scrubs Flight Recorder files.
