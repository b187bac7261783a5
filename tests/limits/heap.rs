//! Counts every allocation of the test binary.

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
pub static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

pub fn in_use() -> usize {
    // The counters are read one by one, so a thread that runs in between must not inflate this.
    let allocated = HEAP.stats().bytes_allocated;
    allocated.saturating_sub(HEAP.stats().bytes_deallocated)
}
