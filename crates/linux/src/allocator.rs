//! The system's allocator, with huge pages for large tables and a last word when memory runs out.

use std::alloc::{GlobalAlloc, Layout, System};

/// The system's allocator, which calls the function where it would fail. That must not allocate.
pub struct OrElse(pub fn() -> !);

impl OrElse {
    #[inline]
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    fn check(&self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            self.0()
        }
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(block, size);
        block
    }
}

/// Most systems give huge pages only on request. They spare a large table most of its page faults and TLB misses.
#[cfg(target_os = "linux")]
#[inline]
fn ask_for_huge_pages(block: *mut u8, size: usize) {
    /// From this size up, a huge page that is only partly used wastes little.
    const LARGE: usize = 4 << 20;

    if size >= LARGE {
        // Advice for a part would split the mapping, and `realloc` could then only copy it.
        let start = block.map_addr(|address| address & !(procfs::page_size() as usize - 1));
        // SAFETY: this advice changes no byte and no permission.
        unsafe { libc::madvise(start.cast(), size + (block.addr() - start.addr()), libc::MADV_HUGEPAGE) };
    }
}

// SAFETY: every call goes to `System` as it is.
unsafe impl GlobalAlloc for OrElse {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        self.check(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        self.check(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        self.check(unsafe { System.realloc(block, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
