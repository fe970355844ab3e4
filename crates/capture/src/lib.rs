//! Samples live processes into a profile.

pub mod discovery;
mod native_image;
