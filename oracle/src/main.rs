fn main() -> std::process::ExitCode {
    sidexit::cli::main(|_| {})
}
