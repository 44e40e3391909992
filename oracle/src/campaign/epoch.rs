//! Runs the cases of one epoch, inside a worker.

use std::ffi::OsString;
use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sidexit_ir::case::Case;

use super::state::Totals;
use super::worker::Bench;
use crate::blame::Blame;
use crate::corpus::{Corpus, Mutator};
use crate::coverage::Counts;
use crate::generate::Generator;
use crate::harness::Mode;
use crate::verdict::{Finding, Symptom, Verdict};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub seed: u64,
    /// The folder and the digest of the corpus to mutate. A path would have to be UTF-8 to be sent.
    pub corpus: Option<(OsString, String)>,
    pub cases: Range<u64>,
    pub emulate_every: u64,
    pub stop_at_finding: bool,
    /// Whether to announce each case before it runs, to learn which one kills the worker.
    pub announce: bool,
    /// Cases that have killed a worker.
    pub skip: Vec<u64>,
}

/// Where a campaign's cases come from.
pub(super) enum Source {
    Generated(Generator),
    Corpus(Mutator),
}

/// The findings of one epoch that share a blame.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hits {
    pub blame: Blame,
    pub first_case: u64,
    pub count: u64,
    /// The smallest of them.
    pub text: String,
    pub ops: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Done {
    pub totals: Totals,
    pub hits: Vec<Hits>,
    /// Wild code or a panic may have damaged the worker.
    pub tainted: bool,
}

impl Done {
    pub fn add_hit(&mut self, blame: Blame, index: u64, case: &Case) {
        let ops = case.op_count();
        let Some(hits) = self.hits.iter_mut().find(|hits| hits.blame == blame) else {
            return self.hits.push(Hits {
                blame,
                first_case: index,
                count: 1,
                text: case.to_string(),
                ops,
            });
        };
        (hits.count, hits.first_case) = (hits.count + 1, hits.first_case.min(index));
        if ops < hits.ops {
            (hits.text, hits.ops) = (case.to_string(), ops);
        }
    }
}

fn may_have_done_damage(finding: &Finding) -> bool {
    matches!(
        finding.symptom,
        Symptom::Crash | Symptom::Hang | Symptom::BadAccess | Symptom::CompilerPanic
    )
}

pub(super) fn run(
    bench: &mut Bench,
    task: &Task,
    mut announce: impl FnMut(u64, &Case),
) -> Result<Done> {
    if bench.source.is_none() {
        let aim = bench.harness.aim().map_err(anyhow::Error::msg)?;
        bench.source = Some(match &task.corpus {
            Some((folder, digest)) => {
                Source::Corpus(Mutator::new(Corpus::reopen(folder.as_ref(), digest)?, aim))
            }
            None => Source::Generated(Generator::aimed(aim)),
        });
    }
    let (mut done, mut counts) = (Done::default(), Counts::default());
    for index in task.cases.clone() {
        done.totals.cases += 1;
        if task.skip.contains(&index) {
            continue;
        }
        let case = match bench.source.as_mut().expect("it was just made") {
            Source::Corpus(mutator) => mutator.numbered(task.seed, index),
            Source::Generated(generator) => generator.numbered(task.seed, index, None),
        };
        if task.announce {
            announce(index, &case);
        }
        let emulate = task.emulate_every != 0 && index.is_multiple_of(task.emulate_every);
        let mode =
            Mode { emulate, portable: true, validate: false, keep_results: false, ..Mode::REPLAY };
        let report = bench.harness.check_in(&case, mode);
        let totals = &mut done.totals;
        totals.runs += report.machine_runs;
        totals.native += u64::from(report.machine_runs > 0 && report.native);
        totals.unicorn += u64::from(report.machine_runs > 0 && report.emulated);
        totals.ops_compiled += report.ops_compiled;
        totals.ops_executed += report.ops_executed;
        if matches!(report.verdict, Verdict::Invalid { .. }) {
            totals.invalid += 1;
            continue;
        }
        // After a finding the interpreter goes on, through units that are no longer compiled.
        totals.ops_reached += bench.harness.recorder.ops_reached().min(report.ops_compiled);
        bench.harness.recorder.count_features(&case, &mut counts);
        if let Some(finding) = report.verdict.finding() {
            done.tainted |= may_have_done_damage(finding);
            done.add_hit(bench.investigator()?.blame(&case, finding), index, &case);
            if task.stop_at_finding {
                break;
            }
        }
    }
    done.totals.features = counts.by_name();
    Ok(done)
}
