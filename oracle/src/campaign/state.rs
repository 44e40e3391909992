//! What a campaign folder's `campaign.json` holds.

use std::collections::BTreeMap;
use std::ops::Range;

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::bucket::Bucket;
use super::build::Build;
use super::invalid::Invalid;
use crate::coverage::{Combinations, Supported};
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
        let shard = text.split_once('/').and_then(|(index, count)| {
            Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? })
        });
        shard
            .filter(|shard| shard.index < shard.count && shard.count <= 1 << 32)
            .ok_or("expected K/N, with K from 0 to N-1")
    }
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };

    /// The shard's next cases below `end`, after its first `done`, up to the end of their epoch.
    pub(super) fn next_cases(self, done: u64, end: u64) -> Option<Range<u64>> {
        let epoch = (done / EPOCH).checked_mul(self.count)?.checked_add(self.index)?;
        let first = epoch.checked_mul(EPOCH)?;
        let end = end.min(first.checked_add(EPOCH)?);
        let cases = first + done % EPOCH..end;
        (!cases.is_empty()).then_some(cases)
    }
}

/// All that decides what a campaign's cases are and how they are checked, but for the seed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    #[serde(flatten)]
    pub config: Config,
    pub emulate_every: u64,
    /// The digest of the corpus whose mutants are the cases, if they are not generated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corpus: Option<String>,
    /// What the subject supports. Nothing else is missed if no case reaches it.
    #[serde(default, skip_serializing_if = "Supported::is_empty")]
    pub supported: Supported,
    /// Likewise, the pairs of ops and of boundary values that its cases can have.
    #[serde(default, skip_serializing_if = "Combinations::is_empty")]
    pub combinations: Combinations,
    /// A folder of the first release has this instead: the ops and types that its subject lacked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacking: Vec<String>,
}

impl Recipe {
    /// What a subject supports changes from release to release, and is no option of the user's.
    pub fn has_options_of(&self, other: &Recipe) -> bool {
        self.config == other.config
            && self.emulate_every == other.emulate_every
            && self.corpus == other.corpus
    }

    /// Says so if the campaign's code did not run on our own use of this CPU.
    pub fn absent_cpu(&self, totals: &Totals) -> Option<String> {
        if totals.subject > 0 {
            let note = "The subject ran its own code, so the witnesses are the interpreter and the \
                subject, and not Unicorn.";
            return Some(note.into());
        }
        let target = self.config.target.filter(|_| totals.native == 0 && totals.unicorn > 0)?;
        Some(format!(
            "The CPU did not run: the code is for {target}, \
             so the witnesses are the interpreter and Unicorn."
        ))
    }

    pub fn origin(&self) -> String {
        match &self.corpus {
            Some(digest) => format!("mutants of the corpus {digest}"),
            None => "generated cases".into(),
        }
    }
}

/// One sequence of cases. A merged folder has several.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub seed: u64,
    pub shard: Shard,
    /// The latest to run here. Earlier releases did not record it.
    #[serde(default)]
    pub build: Option<Build>,
    /// That build has run the shard's first so many cases.
    pub done: u64,
    /// Those of them that tested nothing.
    #[serde(default)]
    pub invalid: Invalid,
    /// The cases that the builds before it ran.
    #[serde(default)]
    pub earlier: u64,
}

impl Part {
    pub(super) fn new(seed: u64, shard: Shard) -> Part {
        Part { seed, shard, build: None, done: 0, invalid: Invalid::default(), earlier: 0 }
    }

    pub(super) fn build_id(&self) -> Option<&str> {
        self.build.as_ref().map(|build| build.id.as_str())
    }
}

/// Counts that depend on the cases, and not on how fast they ran.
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
    /// Those that the subject ran in a runtime of its own.
    #[serde(default)]
    pub subject: u64,
    /// The cases that were meant for Unicorn, with code that it cannot be trusted with.
    #[serde(default)]
    pub not_emulated: u64,
    /// The runs that the generator wrote and took out again, as invalid or too long.
    #[serde(default)]
    pub dropped_runs: u64,
    /// What the subject has [counted](crate::subject::Runtime::count).
    #[serde(default)]
    pub counts: BTreeMap<String, u64>,
    pub features: BTreeMap<String, u64>,
    #[serde(default)]
    pub combinations: Combinations,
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
        self.subject += other.subject;
        self.not_emulated += other.not_emulated;
        self.dropped_runs += other.dropped_runs;
        add_counts(&mut self.counts, &other.counts);
        add_counts(&mut self.features, &other.features);
        self.combinations.add(&other.combinations);
    }
}

pub(super) fn add_counts(totals: &mut BTreeMap<String, u64>, counts: &BTreeMap<String, u64>) {
    for (name, &count) in counts {
        if let Some(total) = totals.get_mut(name) {
            *total += count;
        } else {
            totals.insert(name.clone(), count);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub seconds: f64,
    pub cases: u64,
    pub features: u64,
    pub findings: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub version: u64,
    pub recipe: Recipe,
    pub parts: Vec<Part>,
    pub totals: Totals,
    /// Including earlier runs in the same folder.
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The part of the CPU time that the compiler under test took to compile the cases once.
    #[serde(default)]
    pub compile_seconds: f64,
    pub worker_peak_bytes: u64,
    /// The [effort](super::worker::Worker::effort) of reducing hits to find their buckets.
    #[serde(default)]
    pub sorting_effort: u64,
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
            compile_seconds: 0.0,
            worker_peak_bytes: 0,
            sorting_effort: 0,
            findings: Vec::new(),
            history: Vec::new(),
        }
    }

    pub fn has_open_finding(&self) -> bool {
        self.findings.iter().any(Bucket::is_open)
    }

    /// The cases of each part's latest build.
    pub fn build_cases(&self) -> u64 {
        self.parts.iter().map(|part| part.done).sum()
    }

    /// Those of them that tested nothing.
    pub fn invalid(&self) -> Invalid {
        let mut invalid = Invalid::default();
        for part in &self.parts {
            invalid.add(&part.invalid);
        }
        invalid
    }

    /// Says so if next to none of them tested anything.
    pub fn complaint(&self) -> Option<String> {
        self.invalid().complaint(self.build_cases())
    }

    /// The build that all parts ran last, if there is one.
    pub fn build(&self) -> Option<&Build> {
        let first = self.parts.first()?;
        let is_shared = self.parts.iter().all(|part| part.build_id() == first.build_id());
        first.build.as_ref().filter(|_| is_shared)
    }

    /// Says so if the cases are not all one build's.
    pub fn other_builds(&self) -> Option<String> {
        if self.build().is_none() && self.parts.iter().any(|part| part.build.is_some()) {
            return Some(
                "The parts come from different builds, so no one build ran all cases.".into(),
            );
        }
        let earlier: u64 = self.parts.iter().map(|part| part.earlier).sum();
        (earlier > 0).then(|| {
            let latest = HumanCount(self.build_cases());
            format!(
                "Of the cases, the latest build ran {latest} and earlier ones {}.",
                HumanCount(earlier)
            )
        })
    }

    /// Adds the present to the history, whose samples thin out evenly as it grows.
    pub(super) fn sample(&mut self) {
        if self.history.len() >= 2 * MAX_SAMPLES {
            let spacing = self.seconds / MAX_SAMPLES as f64;
            let mut next_kept = f64::MIN;
            self.history.retain(|sample| {
                let is_kept = sample.seconds >= next_kept;
                if is_kept {
                    next_kept = sample.seconds + spacing;
                }
                is_kept
            });
        }
        self.history.push(Sample {
            seconds: self.seconds,
            cases: self.totals.cases,
            features: self.totals.features.len() as u64,
            findings: self.findings.len() as u64,
        });
    }
}
