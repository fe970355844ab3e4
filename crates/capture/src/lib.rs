//! Samples live processes into a profile.
