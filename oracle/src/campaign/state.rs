//! What a campaign folder's `campaign.json` holds.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::blame::Blame;
use crate::harness::Config;

/// The format of the folder.
pub(super) const VERSION: u64 = 1;
/// The cases of one epoch.
pub(super) const EPOCH: u64 = 250;
const MAX_SAMPLES: usize = 400;

/// Shard `index` of `count` takes every `count`-th epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub index: u64,
    pub count: u64,
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, &'static str> {
        let parts = text.split_once('/').and_then(|(index, count)| {
            Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? })
        });
        parts
            .filter(|shard| shard.index < shard.count && shard.count <= 1 << 32)
            .ok_or("expected K/N, with K from 0 to N-1")
    }
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };

    /// The shard's next cases below `end`, after its first `done`, up to the end of their epoch.
    pub(super) fn next_cases(self, done: u64, end: u64) -> Option<Range<u64>> {
        let epoch =
            (done / EPOCH).checked_mul(self.count)?.checked_add(self.index)?.checked_mul(EPOCH)?;
        Some(epoch + done % EPOCH..end.min(epoch.checked_add(EPOCH)?))
            .filter(|cases| !cases.is_empty())
    }
}

/// All that decides what a campaign's cases are and how they are checked, but for the seed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Recipe {
    #[serde(flatten)]
    pub config: Config,
    pub emulate_every: u64,
    /// The digest of the corpus whose mutants are the cases, if they are not generated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corpus: Option<String>,
    /// The ops and types that the subject lacks, and that are not missed if no case reaches them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacking: Vec<String>,
}

impl Recipe {
    /// Says so if the campaign's code is not for this CPU.
    pub fn absent_cpu(&self, totals: &Totals) -> Option<String> {
        let target = self.config.target.filter(|_| totals.native == 0 && totals.unicorn > 0)?;
        Some(format!(
            "The CPU did not run: the code is for {target}, so the witnesses are the interpreter and Unicorn."
        ))
    }

    pub fn origin(&self) -> String {
        self.corpus
            .as_ref()
            .map_or("generated cases".into(), |digest| format!("mutants of the corpus {digest}"))
    }
}

/// One sequence of cases. A merged folder has several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub seed: u64,
    pub shard: Shard,
    /// The shard's first so many cases are done.
    pub done: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub cases: u64,
    pub runs: u64,
    pub invalid: u64,
    pub ops_compiled: u64,
    pub ops_executed: u64,
    /// The compiled ops that ran at least once.
    pub ops_reached: u64,
    /// The cases that the CPU ran, and those that Unicorn did.
    pub native: u64,
    pub unicorn: u64,
    pub features: BTreeMap<String, u64>,
}

impl Totals {
    pub fn add(&mut self, other: &Totals) {
        self.cases += other.cases;
        self.runs += other.runs;
        self.invalid += other.invalid;
        self.ops_compiled += other.ops_compiled;
        self.ops_executed += other.ops_executed;
        self.ops_reached += other.ops_reached;
        self.native += other.native;
        self.unicorn += other.unicorn;
        for (feature, count) in &other.features {
            match self.features.get_mut(feature) {
                Some(total) => *total += count,
                None => _ = self.features.insert(feature.clone(), *count),
            }
        }
    }
}

/// The findings that share one blame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bucket {
    #[serde(flatten)]
    pub blame: Blame,
    pub seed: u64,
    pub first_case: u64,
    pub hits: u64,
    /// Of the case that is kept.
    pub ops: usize,
    /// `None` until it has been minimized.
    pub minimize_seconds: Option<f64>,
    pub explanation: String,
}

impl Bucket {
    /// Relative to the folder. It depends on the blame alone, so that shards agree on it.
    pub fn file(&self) -> String {
        let digest = self.blame.evidence.bytes().fold(0x811c_9dc5u32, |digest, byte| {
            (digest ^ u32::from(byte)).wrapping_mul(0x100_0193)
        });
        format!("findings/{}-{digest:08x}.trace", self.blame.stage)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub seconds: f64,
    pub cases: u64,
    pub features: u64,
    pub findings: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    pub version: u64,
    pub recipe: Recipe,
    pub parts: Vec<Part>,
    pub totals: Totals,
    /// Over all sittings.
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub worker_peak_bytes: u64,
    pub findings: Vec<Bucket>,
    pub history: Vec<Sample>,
}

impl State {
    pub(super) fn new(recipe: Recipe, parts: Vec<Part>) -> State {
        State {
            version: VERSION,
            recipe,
            parts,
            totals: Totals::default(),
            seconds: 0.0,
            cpu_seconds: 0.0,
            worker_peak_bytes: 0,
            findings: Vec::new(),
            history: Vec::new(),
        }
    }

    /// Adds the present to the history, whose samples thin out evenly as it grows.
    pub(super) fn sample(&mut self) {
        let spacing = self.seconds / MAX_SAMPLES as f64;
        let mut kept_until = f64::MIN;
        if self.history.len() >= 2 * MAX_SAMPLES {
            self.history.retain(|sample| {
                let keep = sample.seconds >= kept_until;
                kept_until = if keep { sample.seconds + spacing } else { kept_until };
                keep
            });
        }
        let (features, findings) = (self.totals.features.len() as u64, self.findings.len() as u64);
        self.history.push(Sample {
            seconds: self.seconds,
            cases: self.totals.cases,
            features,
            findings,
        });
    }
}
