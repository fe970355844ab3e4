//! GraalVM native images in a running process.

use std::time::Duration;

use hashbrown::HashMap;
use jlume_linux::{MappedFile, Mapping, Process, host};
use jlume_model::Provenance;
use jlume_unwind::Unwinder;
use jlume_unwind::native_image::{ImageFile, MIN_CODE_BYTES};

use crate::Live;

/// An image has a "Reference Handler" thread (22.0 does not), and gives the kernel the end of that name. HotSpot gives
/// the start.
const TELLTALE_THREAD: &str = "ference Handler";

/// The longest name that the kernel keeps for a thread. A shorter one is whole.
const KERNEL_NAME_BYTES: usize = 15;

/// How seldom the heaps are looked for again, in case a program has made another isolate.
const HEAP_SEARCH_INTERVAL: Duration = Duration::from_secs(10);

/// Whether a mapping holds code from an image's file.
pub(crate) fn is_from_image(process: &Process, mapping: &Mapping) -> bool {
    let file = || MappedFile::new(&process.open_mapped(mapping).ok()?).ok();
    let is_large_code = mapping.executable && mapping.end - mapping.start >= MIN_CODE_BYTES;
    is_large_code && file().is_some_and(|file| ImageFile::parse(file.as_ref()).is_some())
}

/// What built the first image that a process has mapped.
pub(crate) fn version(process: &Process) -> Option<String> {
    let mappings = process.mappings().ok()?;
    mappings.iter().filter(|mapping| is_from_image(process, mapping)).find_map(|mapping| {
        let file = MappedFile::new(&process.open_mapped(mapping).ok()?).ok()?;
        ImageFile::parse(file.as_ref())?.version().map(str::to_owned)
    })
}

/// Whether a process has an image's threads. That shows even if it is packed, or belongs to another user.
pub(crate) fn has_image_threads(process: &Process) -> bool {
    let is_telltale = |tid| process.thread_name(tid).is_ok_and(|name| name == TELLTALE_THREAD);
    process.threads().is_ok_and(|threads| threads.into_iter().any(is_telltale))
}

/// Adds what built a process's images to the profile, and why the tables of any could not be used.
pub(crate) fn describe(unwinder: &Unwinder, pid: u32, provenance: &mut Provenance) {
    for (name, _, image) in unwinder.images() {
        let version = image.version.as_ref().map_or_else(String::new, |version| format!(" ({version})"));
        provenance.runtime.get_or_insert_with(|| format!("Native image{version}"));
        if let Err(error) = &image.tables {
            provenance.note(format!(
                "In process {pid}, {name}{version} has Java names only where it kept symbols, as an image built with \
                 -H:-DeleteLocalSymbols does: {error}."
            ));
        }
    }
}

/// Where one process's images have their heaps, which hold the whole names of threads.
#[derive(Default)]
pub(crate) struct ImageHeaps {
    /// By each image's bias: the bases of its heaps, and when on the monotonic clock to look for them again.
    bases: HashMap<u64, (Vec<u64>, Duration)>,
}

impl ImageHeaps {
    /// The whole name of the thread whose stack holds `sp`, if the kernel has only its end.
    pub fn thread_name(&mut self, kernel_name: &str, sp: u64, unwinder: &Unwinder, target: &Live) -> Option<String> {
        let mut images = unwinder.images().filter(|_| kernel_name.len() >= KERNEL_NAME_BYTES);
        let (bias, tables, frames) = images.find_map(|(_, bias, image)| {
            let tables = image.tables.as_ref().ok()?;
            Some((bias, tables, tables.first_frames(target, bias, sp)?))
        })?;
        let read =
            |bases: &[u64]| bases.iter().find_map(|base| tables.thread_name(target, *base, &frames, kernel_name));
        let (bases, next_search) = self.bases.entry(bias).or_default();
        read(bases).or_else(|| {
            (host::monotonic() >= *next_search).then(|| *next_search = host::monotonic() + HEAP_SEARCH_INTERVAL)?;
            let starts: Vec<_> = target.process()?.mappings().ok()?.iter().map(|mapping| mapping.start).collect();
            *bases = tables.heap_bases(target, &starts);
            read(bases)
        })
    }
}
