//! Where the cases of a campaign come from. `gen` shows the same ones.

use anyhow::Result;
use sidexit_ir::case::Case;

use super::{Corpus, Mutator};
use crate::generate::Generator;
use crate::harness::Harness;

pub(crate) enum CaseSource {
    Generated(Box<Generator>),
    Corpus(Box<Mutator>),
}

impl CaseSource {
    /// Its cases suit the subject of `harness`.
    pub fn new(harness: &mut Harness, corpus: Option<Corpus>) -> Result<CaseSource> {
        let aim = harness.aim().map_err(anyhow::Error::msg)?;
        Ok(match corpus {
            Some(corpus) => CaseSource::Corpus(Box::new(Mutator::new(corpus, aim)?)),
            None => CaseSource::Generated(Box::new(Generator::aimed(aim))),
        })
    }

    /// `ops` is the size that a generated case should have.
    pub fn numbered(&mut self, seed: u64, index: u64, ops: Option<usize>) -> Case {
        match self {
            CaseSource::Generated(generator) => generator.numbered(seed, index, ops),
            CaseSource::Corpus(mutator) => mutator.numbered(seed, index),
        }
    }

    /// The runs that were written for the last case and taken out again.
    pub fn dropped_runs(&self) -> u64 {
        match self {
            CaseSource::Generated(generator) => generator.dropped_runs(),
            CaseSource::Corpus(_) => 0,
        }
    }
}
