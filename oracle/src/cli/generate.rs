//! The `gen` command.

use anyhow::Result;
use serde_json::json;

use super::args::Gen;
use super::output::Output;
use crate::campaign::Customize;
use crate::corpus::{Corpus, Mutator};
use crate::generate::Generator;
use crate::harness::{Config, Harness};

pub(super) fn one_case(args: &Gen, customize: Customize) -> Result<Output> {
    args.aiming.require_compiler()?;
    let mut harness = Harness::new(args.aiming.config())?;
    customize(&mut harness);
    let aim = harness.aim().map_err(anyhow::Error::msg)?;
    let mut case = match &args.corpus {
        Some(folder) => {
            let corpus = Corpus::load(folder, Config::default().max_steps)?;
            Mutator::new(corpus, aim)?.numbered(args.seed, args.index)
        }
        None => {
            let ops = args.ops.map(|ops| ops as usize);
            Generator::aimed(aim).numbered(args.seed, args.index, ops)
        }
    };
    case.renumber();
    let text = case.to_string();
    let json =
        json!({ "seed": args.seed, "index": args.index, "ops": case.op_count(), "text": text });
    Ok(Output::ok(text, json))
}
