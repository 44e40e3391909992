//! A case's options, as Cranelift's settings.

use std::fmt;

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use sidexit_ir::Target;
use sidexit_ir::case::Settings;

use crate::subject::Choice;
use crate::subject::extensions::{self, Extension};

pub(super) const OPT_LEVEL: Choice =
    Choice { name: "opt_level", values: &[("speed", 2), ("none", 1), ("speed_and_size", 1)] };
pub(super) const ALLOCATOR: Choice =
    Choice { name: "regalloc_algorithm", values: &[("backtracking", 1), ("single_pass", 1)] };
/// AArch64's atomic instructions, in place of loops.
pub(super) const LSE: Choice = Choice { name: "lse", values: &[("off", 1), ("on", 1)] };

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Options {
    pub target: Target,
    pub extensions: Vec<Extension>,
    has_lse: bool,
    opt_level: String,
    allocator: String,
    /// Whether Cranelift's verifier and regalloc2's checker run.
    checks: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options::of(&Settings::default())
    }
}

impl Options {
    pub fn of(settings: &Settings) -> Options {
        Options {
            target: settings.options.target,
            extensions: extensions::drawn(settings),
            has_lse: LSE.value_in(settings) == "on" && lse_runs_here(),
            opt_level: OPT_LEVEL.value_in(settings).into(),
            allocator: ALLOCATOR.value_in(settings).into(),
            checks: settings.options.verify,
        }
    }

    pub fn optimizes(&self) -> bool {
        self.opt_level != "none"
    }

    pub fn isa(&self) -> OwnedTargetIsa {
        self.isa_with(self.target_flags())
    }

    fn shared_flags(&self) -> [(&'static str, &str); 5] {
        let checks = if self.checks { "true" } else { "false" };
        [
            (OPT_LEVEL.name, &self.opt_level),
            (ALLOCATOR.name, &self.allocator),
            ("enable_verifier", checks),
            ("regalloc_checker", checks),
            ("unwind_info", "false"),
        ]
    }

    fn target_flags(&self) -> Vec<&'static str> {
        match self.target {
            Target::Aarch64 if self.has_lse => vec!["has_lse"],
            // G is the default, and these two are C.
            Target::Riscv64 => vec!["has_zca", "has_zcd"],
            _ => {
                self.extensions.iter().flat_map(|&extension| flags_of(extension)).copied().collect()
            }
        }
    }

    fn isa_with<'a>(&self, target_flags: impl IntoIterator<Item = &'a str>) -> OwnedTargetIsa {
        let mut shared = settings::builder();
        for (name, value) in self.shared_flags() {
            shared.set(name, value).expect("Cranelift has the setting");
        }
        let triple = format!("{}-unknown-linux-gnu", self.target);
        let mut builder = isa::lookup_by_name(&triple).expect("Cranelift is built for the target");
        for flag in target_flags {
            builder.enable(flag).expect("the target has the flag");
        }
        builder.finish(settings::Flags::new(shared)).expect("the settings go together")
    }
}

/// The header of a file for `clif-util`.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, value) in self.shared_flags() {
            writeln!(f, "set {name}={value}")?;
        }
        write!(f, "target {}", self.target)?;
        for flag in self.target_flags() {
            write!(f, " {flag}")?;
        }
        writeln!(f)
    }
}

fn flags_of(extension: Extension) -> &'static [&'static str] {
    match extension {
        Extension::Sse42 => &["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt"],
        Extension::Bmi => &["has_bmi1", "has_bmi2", "has_lzcnt"],
        Extension::Avx2 => &["has_avx", "has_avx2"],
        Extension::Fma => &["has_fma"],
        Extension::Avx512 => &["has_avx512f", "has_avx512vl", "has_avx512dq"],
    }
}

/// Unicorn has LSE, but an AArch64 host runs the code too.
fn lse_runs_here() -> bool {
    #[cfg(target_arch = "aarch64")]
    return std::arch::is_aarch64_feature_detected!("lse");
    #[cfg(not(target_arch = "aarch64"))]
    true
}

/// An x86-64 target for a benchmark, with the extensions of `cpu`.
pub fn target(opt_level: &str, allocator: &str, checks: bool, cpu: Option<&str>) -> OwnedTargetIsa {
    let options = Options {
        opt_level: opt_level.into(),
        allocator: allocator.into(),
        checks,
        ..Options::default()
    };
    options.isa_with(cpu)
}
