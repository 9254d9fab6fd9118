//! The most heap memory that a piece of work holds at once.

use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// The work's result, and its peak in bytes.
pub fn peak_of<T>(work: impl FnOnce() -> T) -> (T, usize) {
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    (work(), HEAP.peak_usage() - before)
}
