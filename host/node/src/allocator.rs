//! Has glibc hand freed memory back. Compiling a bundle or taking in a backlog leaves megabytes
//! free, which it would keep for ever.
#![cfg_attr(target_env = "gnu", expect(unsafe_code, reason = "no safe wrapper exists"))]

#[cfg(target_env = "gnu")]
mod glibc {
    use std::ffi::c_int;

    pub(super) const M_TRIM_THRESHOLD: c_int = -1;
    pub(super) const M_MMAP_THRESHOLD: c_int = -3;
    pub(super) const M_ARENA_MAX: c_int = -8;

    // SAFETY: these are glibc's signatures, and neither call has preconditions.
    unsafe extern "C" {
        pub(super) safe fn mallopt(setting: c_int, value: c_int) -> c_int;
        pub(super) safe fn malloc_trim(pad: usize) -> c_int;
    }
}

/// Has all threads share one heap, and bounds its free end. Left alone, each would have its own,
/// and the bound would rise to twice the largest block ever freed.
pub(crate) fn keep_little() {
    #[cfg(target_env = "gnu")]
    {
        glibc::mallopt(glibc::M_ARENA_MAX, 1);
        glibc::mallopt(glibc::M_TRIM_THRESHOLD, 512 << 10);
        glibc::mallopt(glibc::M_MMAP_THRESHOLD, 512 << 10);
    }
}

/// Hands back the free pages that lie between live blocks. It takes a while.
pub(crate) fn trim() {
    #[cfg(target_env = "gnu")]
    glibc::malloc_trim(0);
}
