//! The `gen` command.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use sidexit_ir::case::Case;

use super::args::Gen;
use super::output::{Output, counted};
use crate::campaign::{Customize, write_atomically};
use crate::corpus::{CaseSource, Corpus};
use crate::harness::{Config, Harness};
use crate::paths::exact;
use crate::promote::with_expectations;

pub(super) fn generate(args: &Gen, customize: Customize) -> Result<Output> {
    let mut maker = Maker::new(args, customize)?;
    if let Some(folder) = &args.out {
        return write_cases(&mut maker, folder);
    }
    let case = maker.case(args.index)?;
    let text = case.to_string();
    let json =
        json!({ "seed": args.seed, "index": args.index, "ops": case.op_count(), "text": text });
    Ok(Output::ok(text, json))
}

fn write_cases(maker: &mut Maker<'_>, folder: &Path) -> Result<Output> {
    let Gen { seed, index: first, count, .. } = *maker.args;
    let count = count.unwrap_or(1);
    let last = first.checked_add(count - 1).context("--index and --count pass the last index")?;
    let mut cases = Vec::new();
    for index in first..=last {
        let case = maker.case(index)?;
        let path = folder.join(format!("seed{seed}-{index:06}.trace"));
        write_atomically(&path, &case.to_string())?;
        cases.push(exact(&path));
    }
    let text = format!("{} ({})\n", exact(folder), counted(count, "case"));
    Ok(Output::ok(text, json!({ "seed": seed, "index": first, "cases": cases })))
}

struct Maker<'a> {
    args: &'a Gen,
    source: CaseSource,
}

impl<'a> Maker<'a> {
    fn new(args: &'a Gen, customize: Customize) -> Result<Self> {
        args.aiming.require_compiler()?;
        let mut config = args.aiming.config();
        args.focusing.apply(&mut config);
        let adapter = args.aiming.adapter(&mut config)?.map(|adapter| adapter.connect());
        let mut harness = Harness::new(config)?;
        customize(&mut harness);
        harness.add_adapter(adapter.as_ref());
        let load = |folder| Corpus::load(folder, Config::default().max_steps);
        let source = CaseSource::new(&mut harness, args.corpus.as_deref().map(load).transpose()?)?;
        Ok(Maker { args, source })
    }

    fn case(&mut self, index: u64) -> Result<Case> {
        let Gen { seed, ops, expect, .. } = *self.args;
        let mut case = self.source.numbered(seed, index, ops.map(|ops| ops as usize));
        case.renumber();
        if !expect {
            return Ok(case);
        }
        with_expectations(&case, Config::default().max_steps)
            .map_err(|error| anyhow!("case {index} is invalid: {}", error.cause))
    }
}
