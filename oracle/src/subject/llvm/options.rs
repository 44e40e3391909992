//! The subject's options, and what their values ask of LLVM.

use std::sync::LazyLock;

use sidexit_ir::Target;
use sidexit_ir::case::Settings;

use super::invocation::{Architecture, Invocation, Selector};
use super::library::Library;
use super::{cpus, versions};
use crate::subject::extensions::{self, EXTENSIONS, Extension};
use crate::subject::function::SPELLING;
use crate::subject::{Choice, Runtime};

const OPT_LEVEL: Choice =
    Choice { name: "opt_level", values: &[("2", 4), ("0", 3), ("1", 1), ("3", 2)] };
/// The function's attribute, as `-Os` and `-Oz` would set it.
const SIZE: Choice = Choice { name: "size", values: &[("any", 8), ("optsize", 1), ("minsize", 1)] };
const MACHINE_VERIFIER: Choice =
    Choice { name: "machine_verifier", values: &[("off", 1), ("on", 0)] };

pub(super) fn all(target: Target) -> Vec<Choice> {
    vec![
        versions::choice(),
        OPT_LEVEL,
        selector(target),
        cpus::choice(target),
        extensions_for(target),
        SIZE,
        SPELLING,
        MACHINE_VERIFIER,
    ]
}

/// GlobalISel is in production on AArch64 alone, and RISC-V has no FastISel.
fn selector(target: Target) -> Choice {
    let values: &[(&str, usize)] = match target {
        Target::Aarch64 => &[("dag", 2), ("fast", 1), ("global", 2)],
        Target::Riscv64 => &[("dag", 3), ("fast", 0), ("global", 1)],
        _ => &[("dag", 5), ("fast", 2), ("global", 1)],
    };
    Choice { name: "selector", values }
}

/// Another target takes the values and ignores them, so that a case can be moved to it.
fn extensions_for(target: Target) -> Choice {
    static NEVER_DRAWN: LazyLock<Vec<(&str, usize)>> =
        LazyLock::new(|| EXTENSIONS.values.iter().map(|&(value, _)| (value, 0)).collect());
    match target {
        Target::X86_64 => EXTENSIONS,
        _ => Choice { values: &NEVER_DRAWN, ..EXTENSIONS },
    }
}

/// The library for a case. The error reads on from the subject's name.
pub(super) fn library(settings: &Settings) -> Result<&'static Library, String> {
    let version = versions::choice().value_in(settings);
    let version = version.parse().map_err(|_| format!("has no version {version}"))?;
    let library = versions::library(version)?;
    let architecture = Architecture::of(settings.options.target);
    if !library.architectures.contains(&architecture) {
        return Err(format!("{version} was built without the target {}", architecture.name));
    }
    Ok(library)
}

pub(super) fn function_attributes(settings: &Settings) -> &'static str {
    match SIZE.value_in(settings) {
        "optsize" => "nounwind optsize",
        "minsize" => "nounwind optsize minsize",
        _ => "nounwind",
    }
}

/// Call it once for a case: it counts the features that it drops.
pub(super) fn invocation(
    settings: &Settings,
    library: &Library,
    runtime: &mut Runtime<'_>,
) -> Invocation {
    let target = settings.options.target;
    let cpu = cpus::named(target, cpus::choice(target).value_in(settings));
    let mut features = Vec::new();
    // Unicorn runs all of the other instruction sets' features, but few of x86-64's.
    if target == Target::X86_64 || target == Target::HOST {
        features = lacking(cpu, &library.host_features);
        if !features.is_empty() {
            runtime.count("cpu_features_dropped");
        }
    }
    let mut extensions = extensions::drawn(settings);
    extensions::keep_usable(&mut extensions, runtime);
    let mut added: Vec<&str> = extensions.into_iter().flat_map(features_of).copied().collect();
    if target == Target::Riscv64 {
        added.extend(["m", "a", "f", "d", "c"]);
    }
    features.extend(added.into_iter().map(|name| format!("+{name}")));
    Invocation {
        architecture: Architecture::of(target),
        cpu: cpu.name,
        features,
        opt_level: OPT_LEVEL.value_in(settings).parse().expect("each level is a digit"),
        selector: match selector(target).value_in(settings) {
            "fast" => Selector::Fast,
            "global" => Selector::Global,
            _ => Selector::Dag,
        },
        verifies_machine_code: MACHINE_VERIFIER.value_in(settings) == "on",
    }
}

/// Turns off each feature of `cpu` that `host` does not list.
fn lacking(cpu: &cpus::Cpu, host: &[String]) -> Vec<String> {
    let lacking = cpu.features().filter(|feature| host.iter().all(|present| present != feature));
    lacking.map(|feature| format!("-{feature}")).collect()
}

fn features_of(extension: Extension) -> &'static [&'static str] {
    match extension {
        Extension::Sse42 => &["sse4.2", "popcnt"],
        Extension::Bmi => &["bmi", "bmi2", "lzcnt"],
        Extension::Avx2 => &["avx2"],
        Extension::Fma => &["fma"],
        Extension::Avx512 => &["avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd"],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_loses_what_the_host_lacks() {
        let haswell = cpus::named(Target::X86_64, "haswell");
        let host: Vec<String> = haswell.features().map(String::from).collect();
        assert_eq!(lacking(haswell, &host), [""; 0]);
        let dropped = lacking(cpus::named(Target::X86_64, "x86-64-v4"), &host);
        assert_eq!(dropped, ["-avx512f", "-avx512vl", "-avx512bw", "-avx512dq", "-avx512cd"]);
    }
}
