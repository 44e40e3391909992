//! The `sidexit` command, with the subjects that are built in.

/// A campaign makes and drops many small lists, which this serves faster than `malloc`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sidexit::cli::main(|_| {})
}
