//! Says what a profile shows.
