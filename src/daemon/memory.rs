//! Returns freed memory to the system. A scan makes many small allocations and frees them all, and
//! glibc would keep that memory.

#[cfg(target_env = "gnu")]
pub fn give_back() {
    // SAFETY: this is glibc's signature. It takes no pointer, and may be called from any thread.
    #[allow(unsafe_code)]
    unsafe extern "C" {
        safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

#[cfg(not(target_env = "gnu"))]
pub fn give_back() {}
