//! Has glibc's allocator keep no more resident than is in use. With another allocator, these do nothing.

/// Left alone, glibc raises the size from which it maps memory, and then keeps what is freed in each thread's heap.
/// What the budget has had back would stay resident, and be spent a second time.
pub(crate) fn fix_thresholds() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        set(libc::M_MMAP_THRESHOLD, 256 << 10);
        set(libc::M_TRIM_THRESHOLD, 1 << 20);
    }
}

/// Has all threads share so many heaps. It must come before they start.
///
/// With a heap for each thread, the holes in one serve no other, and a long run's resident size creeps up.
pub fn limit_heaps(_count: u16) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    set(libc::M_ARENA_MAX, _count.into());
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "there is no safe binding for mallopt")]
fn set(parameter: libc::c_int, value: libc::c_int) {
    // SAFETY: mallopt takes two integers, and may be called at any time.
    unsafe { libc::mallopt(parameter, value) };
}

/// glibc returns only the top of a heap by itself. The holes below would keep a long run at the highest that each of
/// its heaps has ever been.
pub(crate) fn return_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "there is no safe binding for malloc_trim")]
    // SAFETY: malloc_trim takes an integer, and may be called at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}
