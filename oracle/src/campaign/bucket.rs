//! The findings that a campaign takes for one bug, as `campaign.json` holds them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::pattern::{Pattern, Tried};
use crate::blame::{Blame, Confirmation};

/// What the findings in one bucket have in common.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Key {
    pub blame: Blame,
    /// Tells apart findings whose blame would fit many bugs.
    pub pattern: Option<Pattern>,
}

impl Key {
    /// The blame, with the pattern in its evidence.
    pub fn described(&self) -> Blame {
        let mut blame = self.blame.clone();
        if let Some(pattern) = &self.pattern {
            blame.evidence += &format!(": {pattern}");
        }
        blame
    }
}

/// A minimized case that reaches its bucket's bug through another op.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Variant {
    pub pattern: Pattern,
    pub case: String,
    pub seed: u64,
    pub first_case: u64,
}

/// The findings that are taken for one bug.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bucket {
    #[serde(flatten)]
    pub blame: Blame,
    /// `None` if the blame is the whole key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<Key>,
    pub seed: u64,
    pub first_case: u64,
    pub hits: u64,
    /// Of the case that is kept.
    pub ops: usize,
    /// It is the bug of a case that the latest run was given as known.
    #[serde(default)]
    pub known: bool,
    /// The name of that case's file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known_as: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Variant>,
    /// Its case passes on a later build, which has had no hit of it.
    #[serde(default)]
    pub fixed: bool,
    /// The id of the latest build that had a hit of it or replayed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// The minimized case, so that it can be replayed though its file has been removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    /// Ours and the subject's, when the case was minimized.
    #[serde(default)]
    pub versions: String,
    /// How the minimized case fares with the subject's options, its version among them.
    #[serde(default)]
    pub tried: Vec<Tried>,
    /// `None` until it has been minimized.
    pub minimize_seconds: Option<f64>,
    /// What qemu-user says of the minimized case, if it was asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<Confirmation>,
    pub explanation: String,
}

impl Bucket {
    /// One with no hit and no case so far.
    pub(super) fn new(key: Key, seed: u64, first_case: u64) -> Bucket {
        Bucket {
            blame: key.described(),
            key: key.pattern.is_some().then_some(key),
            seed,
            first_case,
            hits: 0,
            ops: usize::MAX,
            known: false,
            known_as: None,
            variants: Vec::new(),
            fixed: false,
            build: None,
            case: None,
            versions: String::new(),
            tried: Vec::new(),
            minimize_seconds: None,
            confirmation: None,
            explanation: String::new(),
        }
    }

    pub(super) fn key(&self) -> Key {
        self.key.clone().unwrap_or_else(|| Key { blame: self.blame.clone(), pattern: None })
    }

    /// That of its key, and those of its variants.
    pub(super) fn patterns(&self) -> Vec<Pattern> {
        let variants = self.variants.iter().map(|variant| variant.pattern.clone());
        self.key().pattern.into_iter().chain(variants).collect()
    }

    /// Marks it as the bug of the known case at `path`, or of none.
    pub(super) fn know_as(&mut self, path: Option<&Path>) {
        self.known = path.is_some();
        self.known_as = path.and_then(Path::file_name).map(|name| name.display().to_string());
    }

    /// Whether it is a reason for status 1.
    pub fn is_open(&self) -> bool {
        !self.known && !self.fixed
    }

    /// Changes the blame that is reported, and not which hits belong here.
    pub(super) fn show_as(&mut self, blame: Blame) {
        if blame != self.blame {
            self.key = Some(self.key());
            self.blame = blame;
        }
    }

    /// Relative to the folder. It depends on no case, so that shards agree on it.
    pub fn file(&self) -> String {
        // FNV-1a, which is part of the folder's format.
        let mut digest: u32 = 0x811c_9dc5;
        for byte in self.key().described().evidence.bytes() {
            digest = (digest ^ u32::from(byte)).wrapping_mul(0x100_0193);
        }
        format!("findings/{}-{digest:08x}.trace", self.blame.stage)
    }
}
