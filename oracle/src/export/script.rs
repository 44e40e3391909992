//! Puts `run.sh` together from its parts. Only our own words go into it, and none of the user's.

use sidexit_ir::Target;

use super::scene::{HELPERS, Scene};
use super::{File, driver};
use crate::subject::Source;

pub(crate) const SCRIPT: &str = "run.sh";

const HEAD: &str = include_str!("templates/head.sh");
const LLVM: &str = include_str!("templates/llvm.sh");
const CRANELIFT: &str = include_str!("templates/cranelift.sh");
const ASSEMBLE: &str = include_str!("templates/assemble.sh");
const EXECUTE: &str = include_str!("templates/execute.sh");
const OWN: &str = include_str!("templates/own.sh");
const COMPILES: &str = "echo \"It compiles.\"\n";

pub(super) fn for_scene(scene: &Scene) -> File {
    let mut text = String::from(HEAD);
    match &scene.source {
        Source::Llvm { version, flags, .. } => {
            // An array takes a comma only in quotes.
            let quoted = |flag: &str| match flag.contains(',') {
                true => format!("'{flag}'"),
                false => flag.into(),
            };
            let flags: Vec<String> = flags.split(' ').map(quoted).collect();
            text += &LLVM
                .replace("@VERSION@", &version.to_string())
                .replace("@FLAGS@", &flags.join(" "));
        }
        Source::Cranelift { version, .. } => {
            text += &CRANELIFT.replace("@VERSION@", version);
            if scene.run.is_some() {
                text += ASSEMBLE;
            }
        }
    }
    text += if scene.run.is_some() { EXECUTE } else { COMPILES };
    let text = text
        .replace("@TRIPLE@", &driver::triple(scene.target))
        .replace("@MACHINE@", scene.target.name())
        .replace("@DRIVER_FLAGS@", &driver_flags(scene.target))
        .replace("@HELPERS@", &format!("{HELPERS:#x}"));
    File::new(SCRIPT, text)
}

pub(super) fn for_own_back_end(target: Target) -> File {
    File::new(SCRIPT, format!("{HEAD}{}", OWN.replace("@MACHINE@", target.name())))
}

/// The driver keeps to the oldest selector and the plainest CPU, where a bug is least likely.
fn driver_flags(target: Target) -> String {
    let mut flags = String::from("-O0 -fast-isel=0 -global-isel=0 -filetype=obj");
    if target == Target::Riscv64 {
        flags += " -mattr=+m,+a,+f,+d,+c -target-abi=lp64d";
    }
    flags
}
