//! The whole `sidexit` command, with one more compiler as a subject.
//!
//! `cargo run --release --example template_jit -- fuzz --subject template --time 10`

mod compiler;

fn main() -> std::process::ExitCode {
    sidexit::cli::main(|harness| harness.add_subject(Box::<compiler::TemplateJit>::default()))
}
