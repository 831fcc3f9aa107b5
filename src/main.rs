fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    keep_freed_memory();
    talewright::cli::main()
}

/// glibc hands each large tensor back to the system, and faulting it in again costs Piper a sixth of its time.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn keep_freed_memory() {
    use libc::{M_MMAP_THRESHOLD, M_TOP_PAD, M_TRIM_THRESHOLD};
    for (option, mebibytes) in [
        (M_MMAP_THRESHOLD, 31),
        (M_TRIM_THRESHOLD, 128),
        (M_TOP_PAD, 64),
    ] {
        // SAFETY: it only sets numbers, and no other thread has started.
        unsafe { libc::mallopt(option, mebibytes << 20) };
    }
}
