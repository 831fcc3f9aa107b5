/// It reuses large blocks, where glibc maps each large tensor afresh and pays for every page again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    talewright::cli::main()
}
