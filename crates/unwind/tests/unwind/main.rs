//! The unwinders, on real files.

mod native_image;
