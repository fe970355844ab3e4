//! GraalVM native images in a running process.

use jlume_linux::{MappedFile, Mapping, Process};
use jlume_unwind::native_image::ImageFile;

/// Even an empty program has more code than this.
const MIN_CODE_BYTES: u64 = 512 << 10;

/// Every image has a "Reference Handler" thread, and gives the kernel the end of that name. HotSpot gives the start.
const TELLTALE_THREAD: &str = "ference Handler";

/// Whether a mapping could hold the code of an image.
pub(crate) fn may_hold_image(mapping: &Mapping) -> bool {
    mapping.executable && mapping.end - mapping.start >= MIN_CODE_BYTES
}

/// Whether a mapping holds code from an image's file.
pub(crate) fn is_from_image(process: &Process, mapping: &Mapping) -> bool {
    let file = || MappedFile::new(&process.open_mapped(mapping).ok()?).ok();
    may_hold_image(mapping) && file().is_some_and(|file| ImageFile::parse(file.as_ref()).is_some())
}

/// Whether a process has an image's threads. That shows even if it is packed, or belongs to another user.
pub(crate) fn has_image_threads(process: &Process) -> bool {
    let is_telltale = |tid| process.thread_name(tid).is_ok_and(|name| name == TELLTALE_THREAD);
    process.threads().is_ok_and(|threads| threads.into_iter().any(is_telltale))
}
