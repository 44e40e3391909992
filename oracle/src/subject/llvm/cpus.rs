//! The CPUs that a case can name. Every version of LLVM that we load knows them all.
//!
//! Each is listed with those of its features that a host may lack and that the back end may use.
//! None has SVE or a RISC-V extension beyond RV64GC, which Unicorn cannot run.

use std::sync::LazyLock;

use sidexit_ir::Target;

use crate::subject::Choice;

#[derive(Debug)]
pub(super) struct Cpu {
    pub name: &'static str,
    /// Its weight in the draw.
    weight: usize,
    /// Lists of LLVM's names, with spaces between them.
    features: &'static [&'static str],
}

impl Cpu {
    pub fn features(&self) -> impl Iterator<Item = &'static str> {
        self.features.iter().flat_map(|list| list.split(' '))
    }
}

const fn cpu(name: &'static str, weight: usize, features: &'static [&'static str]) -> Cpu {
    Cpu { name, weight, features }
}

const V2: &str = "sse3 ssse3 sse4.1 sse4.2 popcnt cx16 sahf";
const V3: &str = "avx avx2 fma f16c bmi bmi2 lzcnt movbe";
const V4: &str = "avx512f avx512vl avx512bw avx512dq avx512cd";
const ICE_LAKE: &str =
    "avx512vbmi avx512vbmi2 avx512bitalg avx512vpopcntdq avx512vnni avx512ifma gfni vpclmulqdq";

const X86_64: &[Cpu] = &[
    cpu("x86-64", 12, &[]),
    cpu("x86-64-v2", 0, &[V2]),
    cpu("x86-64-v3", 0, &[V2, V3]),
    cpu("x86-64-v4", 0, &[V2, V3, V4]),
    cpu("k8", 0, &[]),
    cpu("core2", 0, &["sse3 ssse3 cx16 sahf"]),
    cpu("atom", 1, &["sse3 ssse3 cx16 sahf movbe"]),
    cpu("nehalem", 1, &[V2]),
    cpu("silvermont", 1, &[V2, "movbe pclmul"]),
    cpu("sandybridge", 1, &[V2, "avx pclmul"]),
    cpu("haswell", 0, &[V2, V3, "pclmul"]),
    cpu("skylake", 1, &[V2, V3, "pclmul"]),
    cpu("skylake-avx512", 1, &[V2, V3, V4, "pclmul"]),
    cpu("icelake-server", 1, &[V2, V3, V4, ICE_LAKE, "pclmul"]),
    cpu("alderlake", 0, &[V2, V3, "pclmul vpclmulqdq gfni avxvnni"]),
    cpu("znver2", 0, &[V2, V3, "pclmul sse4a"]),
    cpu("znver3", 1, &[V2, V3, "pclmul vpclmulqdq sse4a"]),
];

const ARMV8_2: &str = "lse rdm rcpc dotprod fullfp16";

const AARCH64: &[Cpu] = &[
    cpu("generic", 5, &[]),
    cpu("cortex-a53", 1, &[]),
    cpu("cortex-a55", 1, &[ARMV8_2]),
    cpu("cortex-a57", 1, &[]),
    cpu("cortex-a72", 0, &[]),
    cpu("cortex-a76", 0, &[ARMV8_2]),
    cpu("cortex-x1", 0, &[ARMV8_2]),
    cpu("neoverse-n1", 2, &[ARMV8_2]),
    cpu("apple-m1", 2, &[ARMV8_2, "sha3 complxnum jsconv fptoint rcpc-immo flagm altnzcv"]),
    cpu("exynos-m5", 1, &["lse rdm dotprod fullfp16"]),
    cpu("falkor", 1, &["rdm"]),
    cpu("thunderx2t99", 0, &["lse rdm"]),
];

const RISCV64: &[Cpu] =
    &[cpu("generic-rv64", 3, &[]), cpu("rocket-rv64", 1, &[]), cpu("sifive-u74", 2, &[])];

fn of(target: Target) -> &'static [Cpu] {
    match target {
        Target::Aarch64 => AARCH64,
        Target::Riscv64 => RISCV64,
        _ => X86_64,
    }
}

/// The option `cpu`.
pub(super) fn choice(target: Target) -> Choice {
    type Values = Vec<(&'static str, usize)>;
    static VALUES: LazyLock<Vec<(Target, Values)>> = LazyLock::new(|| {
        let values = |target| of(target).iter().map(|cpu| (cpu.name, cpu.weight)).collect();
        Target::EVERY.iter().map(|&target| (target, values(target))).collect()
    });
    let (_, values) = VALUES.iter().find(|entry| entry.0 == target).expect("each has CPUs");
    Choice { name: "cpu", values }
}

/// # Panics
/// If `name` is no value of the option.
pub(super) fn named(target: Target, name: &str) -> &'static Cpu {
    of(target).iter().find(|cpu| cpu.name == name).expect("the settings have been checked")
}
