//! Adds up and ranks what was measured, over the cases that all contenders have figures for.

use std::cmp::Reverse;
use std::path::PathBuf;

use clap::ValueEnum;

use super::contenders::Contender;
use crate::harness::Figures;

/// What one contender made of one case. A message starts with its place.
pub(super) enum Outcome {
    Measured(Figures),
    /// The compiler failed, hung or made wrong code.
    Finding(String),
    Invalid(String),
}

impl Outcome {
    pub fn figures(&self) -> Option<&Figures> {
        if let Outcome::Measured(figures) = self { Some(figures) } else { None }
    }

    pub fn is_finding(&self) -> bool {
        matches!(self, Outcome::Finding(_))
    }

    pub fn message(&self) -> Option<&str> {
        match self {
            Outcome::Measured(_) => None,
            Outcome::Finding(message) | Outcome::Invalid(message) => Some(message),
        }
    }
}

/// A case, with an outcome for each contender.
pub(super) struct Row {
    pub path: PathBuf,
    pub outcomes: Vec<Outcome>,
}

impl Row {
    pub fn is_compared(&self) -> bool {
        self.outcomes.iter().all(|outcome| outcome.figures().is_some())
    }

    /// Whether Unicorn ran the code of every contender that shows its code.
    fn is_executed(&self) -> bool {
        let mut figures = self.outcomes.iter().filter_map(Outcome::figures);
        figures.all(|figures| figures.executed.is_some() || figures.code_bytes.is_none())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Metric {
    CodeBytes,
    SpillStores,
    SpillLoads,
    ExecutedStores,
    ExecutedLoads,
    CompileMicros,
}

impl Metric {
    pub const ALL: [Metric; 6] = [
        Metric::CodeBytes,
        Metric::SpillStores,
        Metric::SpillLoads,
        Metric::ExecutedStores,
        Metric::ExecutedLoads,
        Metric::CompileMicros,
    ];

    pub fn of(self, figures: &Figures) -> Option<u64> {
        match self {
            Metric::CodeBytes => figures.code_bytes,
            Metric::SpillStores => figures.spills.map(|spills| spills.stores),
            Metric::SpillLoads => figures.spills.map(|spills| spills.loads),
            Metric::ExecutedStores => figures.executed.map(|spills| spills.stores),
            Metric::ExecutedLoads => figures.executed.map(|spills| spills.loads),
            Metric::CompileMicros => figures.compile_micros,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Ranking {
    /// Code bytes
    Bytes,
    /// Spill stores and loads in the code
    Spills,
    /// Spill stores and loads as the code runs
    Executed,
    /// Compile time
    Time,
}

impl Ranking {
    /// Those whose sum it ranks by.
    fn metrics(self) -> &'static [Metric] {
        match self {
            Ranking::Bytes => &[Metric::CodeBytes],
            Ranking::Spills => &[Metric::SpillStores, Metric::SpillLoads],
            Ranking::Executed => &[Metric::ExecutedStores, Metric::ExecutedLoads],
            Ranking::Time => &[Metric::CompileMicros],
        }
    }
}

/// A case with what each contender has of the ranked quantity.
pub(super) struct Difference<'a> {
    pub row: &'a Row,
    pub values: Vec<Option<u64>>,
}

impl Difference<'_> {
    fn spread(&self) -> u64 {
        let values = || self.values.iter().flatten();
        values().max().unwrap_or(&0) - values().min().unwrap_or(&0)
    }
}

pub(super) struct Comparison<'a> {
    pub contenders: &'a [Contender],
    pub rows: &'a [Row],
    pub compared: Vec<&'a Row>,
    /// Those of `compared` that count toward the executed spills.
    pub executed: Vec<&'a Row>,
}

impl<'a> Comparison<'a> {
    pub fn new(contenders: &'a [Contender], rows: &'a [Row]) -> Comparison<'a> {
        let compared: Vec<&Row> = rows.iter().filter(|row| row.is_compared()).collect();
        let executed = compared.iter().copied().filter(|row| row.is_executed()).collect();
        Comparison { contenders, rows, compared, executed }
    }

    fn rows_for(&self, metric: Metric) -> &[&'a Row] {
        match metric {
            Metric::ExecutedStores | Metric::ExecutedLoads => &self.executed,
            _ => &self.compared,
        }
    }

    /// `None` if no case gives one.
    pub fn total(&self, contender: usize, metric: Metric) -> Option<u64> {
        let rows = self.rows_for(metric).iter();
        let values = rows.filter_map(|row| metric.of(row.outcomes[contender].figures()?));
        values.reduce(|sum, value| sum + value)
    }

    /// The cases with the widest gap between two contenders, widest first.
    pub fn differ_most(&self, ranking: Ranking, count: usize) -> Vec<Difference<'a>> {
        let metrics = ranking.metrics();
        let value = |outcome: &Outcome| -> Option<u64> {
            metrics.iter().map(|metric| metric.of(outcome.figures()?)).sum()
        };
        let mut differences = Vec::new();
        for &row in self.rows_for(metrics[0]) {
            differences.push(Difference { row, values: row.outcomes.iter().map(value).collect() });
        }
        differences.retain(|difference| difference.spread() > 0);
        differences.sort_by_key(|difference| Reverse(difference.spread()));
        differences.truncate(count);
        differences
    }
}
