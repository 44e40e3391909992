//! How LLVM's back end is run on a module: all that `llc` takes on its command line.

use sidexit_ir::Target;

/// One of LLVM's targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Architecture {
    /// As in `LLVM_TARGETS_TO_BUILD`.
    pub name: &'static str,
    pub triple: &'static str,
}

impl Architecture {
    const X86: Architecture = Architecture { name: "X86", triple: "x86_64-unknown-linux-gnu" };
    const AARCH64: Architecture =
        Architecture { name: "AArch64", triple: "aarch64-unknown-linux-gnu" };
    const RISCV: Architecture = Architecture { name: "RISCV", triple: "riscv64-unknown-linux-gnu" };
    pub const ALL: [Architecture; 3] = [Self::X86, Self::AARCH64, Self::RISCV];

    pub fn of(target: Target) -> Architecture {
        match target {
            Target::X86_64 => Self::X86,
            Target::Aarch64 => Self::AARCH64,
            Target::Riscv64 => Self::RISCV,
            other => unreachable!("LLVM does not claim {other}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Selector {
    Dag,
    Fast,
    Global,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Invocation {
    pub architecture: Architecture,
    pub cpu: &'static str,
    /// Each is `+name` or `-name`.
    pub features: Vec<String>,
    pub opt_level: u8,
    pub selector: Selector,
    pub verifies_machine_code: bool,
}

impl Invocation {
    /// Those that hold for the whole library. Each is always given, to undo an earlier setting.
    pub fn switches(&self) -> Vec<&'static str> {
        let mut switches = match self.selector {
            Selector::Dag => vec!["-fast-isel=0", "-global-isel=0"],
            Selector::Fast => vec!["-fast-isel=1", "-global-isel=0"],
            Selector::Global => vec!["-fast-isel=0", "-global-isel=1"],
        };
        // Where GlobalISel gives up, it warns and leaves the function to SelectionDAG.
        switches.push("-global-isel-abort=2");
        switches.push(match self.verifies_machine_code {
            true => "-verify-machineinstrs=1",
            false => "-verify-machineinstrs=0",
        });
        switches
    }

    /// The command that does the same.
    pub fn command(&self, version: u32) -> String {
        format!("llc-{version} {}", self.flags())
    }

    /// The arguments of that command.
    pub fn flags(&self) -> String {
        let mut words = vec![format!("-O{}", self.opt_level), format!("-mcpu={}", self.cpu)];
        if !self.features.is_empty() {
            words.push(format!("-mattr={}", self.features.join(",")));
        }
        if self.architecture == Architecture::RISCV {
            // The module says so too, but without this LLVM 14 writes a file that no linker takes.
            words.push("-target-abi=lp64d".into());
        }
        words.push("-relocation-model=pic".into());
        words.extend(self.switches().into_iter().map(String::from));
        words.join(" ")
    }
}
