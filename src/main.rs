fn main() -> std::process::ExitCode {
    talewright::cli::main()
}
