//! The instruction sets that a case can name, and the registers that its settings can list.

use std::fmt;

/// A machine register. Integer registers are numbered from 0 and float registers from 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(#[doc(hidden)] pub u8);

impl Reg {
    pub const COUNT: usize = 64;

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn is_float(self) -> bool {
        self.0 >= 32
    }

    /// The number within its class, as instructions encode it.
    pub fn number(self) -> u8 {
        self.0 % 32
    }
}

/// An instruction set to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    X86_64,
    Aarch64,
    /// RV64GC. Only other compilers than ours generate it.
    Riscv64,
}

const fn int(number: u8) -> Reg {
    Reg(number)
}

const fn float(number: u8) -> Reg {
    Reg(32 + number)
}

/// All but `rsp` and `rbp`, which bound the frame, and the scratch registers `r11` and `xmm15`.
#[rustfmt::skip]
const X86_64_REGISTERS: [Reg; 28] = [
    int(6), int(7), int(8), int(9), int(10), int(0), int(2), int(1), int(3),
    int(14), int(15), int(12), int(13),
    float(0), float(1), float(2), float(3), float(4), float(5), float(6), float(7),
    float(8), float(9), float(10), float(11), float(12), float(13), float(14),
];

#[rustfmt::skip]
const X86_64_NAMES: [[&str; 16]; 2] = [
    ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
     "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"],
    ["xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
     "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"],
];

/// All but the scratch registers `x16`, `x17` and `v31`, the platform's `x18`, and `x28` and up.
#[rustfmt::skip]
const AARCH64_REGISTERS: [Reg; 56] = [
    int(9), int(10), int(11), int(12), int(13), int(14), int(15), int(8),
    int(7), int(6), int(5), int(4), int(3), int(2), int(1), int(0),
    int(19), int(20), int(21), int(22), int(23), int(24), int(25), int(26), int(27),
    float(16), float(17), float(18), float(19), float(20), float(21), float(22), float(23),
    float(24), float(25), float(26), float(27), float(28), float(29), float(30),
    float(0), float(1), float(2), float(3), float(4), float(5), float(6), float(7),
    float(8), float(9), float(10), float(11), float(12), float(13), float(14), float(15),
];

#[rustfmt::skip]
const AARCH64_NAMES: [&str; Reg::COUNT] = [
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7",
    "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
    "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
    "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",
    "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7",
    "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",
    "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23",
    "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
];

#[rustfmt::skip]
const RISCV64_NAMES: [&str; Reg::COUNT] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2",
    "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5",
    "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7",
    "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7",
    "fs0", "fs1", "fa0", "fa1", "fa2", "fa3", "fa4", "fa5",
    "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7",
    "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
];

impl Target {
    /// The targets of sidexit's own back end.
    pub const ALL: &[Target] = &[Target::X86_64, Target::Aarch64];
    /// Those that a case can name.
    pub const EVERY: &[Target] = &[Target::X86_64, Target::Aarch64, Target::Riscv64];
    /// The one whose code this CPU runs.
    pub const HOST: Target =
        if cfg!(target_arch = "aarch64") { Target::Aarch64 } else { Target::X86_64 };

    pub fn name(self) -> &'static str {
        match self {
            Target::X86_64 => "x86_64",
            Target::Aarch64 => "aarch64",
            Target::Riscv64 => "riscv64",
        }
    }

    pub fn named(name: &str) -> Option<Target> {
        Target::EVERY.iter().copied().find(|target| target.name() == name)
    }

    /// The registers in which our back end holds values, in the default order of preference.
    pub const fn registers(self) -> &'static [Reg] {
        match self {
            Target::X86_64 => &X86_64_REGISTERS,
            Target::Aarch64 => &AARCH64_REGISTERS,
            Target::Riscv64 => &[],
        }
    }

    pub fn register_name(self, reg: Reg) -> &'static str {
        match self {
            Target::X86_64 => {
                X86_64_NAMES[usize::from(reg.is_float())][usize::from(reg.number() % 16)]
            }
            Target::Aarch64 => AARCH64_NAMES[reg.index()],
            Target::Riscv64 => RISCV64_NAMES[reg.index()],
        }
    }

    /// Checks a value for [`Options::registers`](crate::Options::registers).
    #[doc(hidden)]
    pub fn check_register_file(self, chosen: &[Reg]) -> Result<(), &'static str> {
        let mut unused = self.registers().iter().fold(0u64, |set, reg| set | 1 << reg.index());
        for reg in chosen {
            if unused >> reg.index() & 1 == 0 {
                return Err(
                    "the register file repeats a register, or names one that cannot hold values",
                );
            }
            unused &= !(1 << reg.index());
        }
        let floats = chosen.iter().filter(|reg| reg.is_float()).count();
        if !chosen.is_empty() && (chosen.len() - floats < 3 || floats < 2) {
            return Err("a register file needs at least three integer and two float registers");
        }
        Ok(())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
