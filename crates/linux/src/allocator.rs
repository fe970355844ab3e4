//! Running out of memory with a last word.

use std::alloc::{GlobalAlloc, Layout, System};

/// The system's allocator, which calls the function where it would fail. That must not allocate.
pub struct OrElse(pub fn() -> !);

impl OrElse {
    #[inline]
    fn check(&self, block: *mut u8) -> *mut u8 {
        if block.is_null() { self.0() } else { block }
    }
}

// SAFETY: every call goes to `System` as it is.
unsafe impl GlobalAlloc for OrElse {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        self.check(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        self.check(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        self.check(unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
