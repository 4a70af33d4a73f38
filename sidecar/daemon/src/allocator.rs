//! The settings of the C library's allocator, for a process that runs for weeks.

/// Has all threads share one heap. glibc would give each its own, and keep each as large as it has ever been.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "`mallopt` takes two numbers, and locks what it changes")]
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
}
