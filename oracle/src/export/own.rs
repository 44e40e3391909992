//! Writes a Rust test for a bug in our own back end. It needs `sidexit-backend` and nothing else.

use anyhow::{Result, anyhow, bail, ensure};
use sidexit_ir::case::Case;

use super::{File, Reproducer, RunText, needs, needs_running, script};
use crate::harness::Config;
use crate::outcome::Outcome;
use crate::promote;
use crate::subject::ALLOCATOR;
use crate::verdict::{Finding, Symptom};
use crate::witness::interpreter::{Interpreter, Limits};

const PLAYER: &str = include_str!("templates/player.rs");

pub(super) fn reproducer(case: &Case, finding: &Finding, config: &Config) -> Result<Reproducer> {
    check(case, finding)?;
    let mut case = case.clone();
    let mut bytes = Vec::new();
    let mut run = None;
    if needs_running(finding) {
        case = promote::with_expectations(&case, config.max_steps)
            .map_err(|invalid| anyhow!(invalid.cause))?;
        let outcome = last_outcome(&case, config.max_steps)?;
        bytes.extend(outcome.buffers.iter().copied().enumerate().filter(|&(_, byte)| byte != 0));
        let input = "The case in bug.rs, up to its last run.\n".into();
        run = Some(RunText { input, expected: outcome.summary(&case.names) + "\n" });
    } else {
        case.drop_runs();
    }
    // A case's text has no quotation mark, so it cannot end the string.
    let test = format!(
        "//! A test for `sidexit-backend`, with its feature `faults`.\n\n\
         const CASE: &str = \"\\\n{case}\";\n\n\
         #[test]\n\
         fn the_code_is_right() {{\n    play(CASE, &{:?}, {}, &{bytes:?});\n}}\n\n{PLAYER}",
        config.faults, config.verify,
    );
    let target = case.settings.options.target;
    Ok(Reproducer {
        files: vec![File::new("bug.rs", test), script::for_own_back_end(target)],
        is_quick: false,
        compiler: format!("sidexit-backend {}", env!("CARGO_PKG_VERSION")),
        target: target.to_string(),
        command: "cargo test -p sidexit-backend --features faults --test bug  # in backend/tests"
            .into(),
        variation: "SIDEXIT_SOURCE=path/to/sidexit ./run.sh".into(),
        run,
    })
}

fn check(case: &Case, finding: &Finding) -> Result<()> {
    let allocator = ALLOCATOR.value_in(&case.settings);
    ensure!(
        allocator == ALLOCATOR.values[0].0,
        "the allocator {allocator} is part of sidexit's harness, and not of the back end"
    );
    if matches!(finding.symptom, Symptom::Convention | Symptom::Undecodable) {
        bail!("it takes the harness to see this; `sidexit promote` makes a test of it");
    }
    let call = case.ops().find_map(|op| Some((op.line, needs::helper_of(op)?)));
    if let Some((line, helper)) = call.filter(|_| needs_running(finding)) {
        bail!("the call on line {} needs sidexit's helper @{}", line.0, helper.name());
    }
    Ok(())
}

fn last_outcome(case: &Case, max_steps: u64) -> Result<Outcome> {
    let limits = Limits { max_steps, portable: true };
    let mut outcome = Outcome::default();
    Interpreter::default()
        .play(case, limits, &mut (), Some(&mut outcome))
        .map_err(|invalid| anyhow!(invalid.error.cause))?;
    Ok(outcome)
}
