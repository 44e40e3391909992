//! A comparison as tables.

use indicatif::HumanCount;

use super::comparison::{Comparison, Metric, Outcome, Ranking};
use crate::cli::output::counted;
use crate::paths::exact;

/// So many findings are listed for each contender. The JSON has them all.
const LISTED_FINDINGS: usize = 5;

#[derive(Clone, Copy)]
enum Align {
    Left,
    Right,
}

pub(super) fn report(comparison: &Comparison<'_>, ranking: Ranking, top: usize) -> String {
    let mut paragraphs = Vec::new();
    if !comparison.compared.is_empty() {
        paragraphs.push(totals(comparison));
        if comparison.contenders.len() > 1 && top > 0 {
            paragraphs.push(differences(comparison, ranking, top));
        }
    }
    paragraphs.push(coverage(comparison));
    paragraphs.join("\n")
}

fn heading(metric: Metric) -> &'static str {
    match metric {
        Metric::CodeBytes => "code bytes",
        Metric::SpillStores => "spill stores",
        Metric::SpillLoads => "spill loads",
        Metric::ExecutedStores => "stores run",
        Metric::ExecutedLoads => "loads run",
        Metric::CompileMicros => "compile ms",
    }
}

fn number(value: Option<u64>, is_time: bool) -> String {
    match value {
        None => "-".into(),
        Some(micros) if is_time => format!("{:.2}", micros as f64 / 1000.0),
        Some(count) => HumanCount(count).to_string(),
    }
}

/// Each total, and beside it its ratio to the first contender's.
fn totals(comparison: &Comparison<'_>) -> String {
    let mut aligns = vec![Align::Right, Align::Left];
    let mut lines = vec![vec![String::new(); 2]];
    for (index, contender) in comparison.contenders.iter().enumerate() {
        lines.push(vec![(index + 1).to_string(), contender.label.clone()]);
    }
    for metric in Metric::ALL {
        aligns.extend([Align::Right, Align::Left]);
        lines[0].extend([heading(metric).into(), String::new()]);
        let first = comparison.total(0, metric).filter(|&first| first > 0);
        for (index, line) in lines[1..].iter_mut().enumerate() {
            let total = comparison.total(index, metric);
            let ratio = total.zip(first).filter(|_| index > 0);
            let ratio = ratio.map(|(total, first)| format!("{:.2}x", total as f64 / first as f64));
            line.push(number(total, metric == Metric::CompileMicros));
            line.push(ratio.unwrap_or_default());
        }
    }
    table(&aligns, &lines)
}

fn differences(comparison: &Comparison<'_>, ranking: Ranking, top: usize) -> String {
    let quantity = match ranking {
        Ranking::Bytes => "code bytes",
        Ranking::Spills => "spill stores and loads",
        Ranking::Executed => "spill stores and loads run",
        Ranking::Time => "compile ms",
    };
    let differences = comparison.differ_most(ranking, top);
    if differences.is_empty() {
        return format!("No case differs in {quantity}.\n");
    }
    let count = comparison.contenders.len();
    let mut aligns = vec![Align::Right; count];
    aligns.push(Align::Left);
    let mut lines = vec![(1..=count).map(|number| format!("({number})")).collect()];
    for difference in differences {
        let values = difference.values.iter();
        let line = lines.push_mut(Vec::new());
        line.extend(values.map(|&value| number(value, ranking == Ranking::Time)));
        line.push(exact(&difference.row.path));
    }
    format!("The cases that differ most in {quantity}:\n{}", table(&aligns, &lines))
}

/// Which cases count, and why the others do not.
fn coverage(comparison: &Comparison<'_>) -> String {
    let compared = comparison.compared.len() as u64;
    let left_out = comparison.rows.len() as u64 - compared;
    let mut text = format!("{} compared, {left_out} left out", counted(compared, "case"));
    let not_run = compared - comparison.executed.len() as u64;
    if not_run > 0 {
        text += &format!("; the spills run leave out {not_run} more, which Unicorn cannot run");
    }
    text += "\n";
    for (index, contender) in comparison.contenders.iter().enumerate() {
        let outcomes = comparison.rows.iter().map(|row| &row.outcomes[index]);
        let failed = outcomes.filter(|outcome| outcome.figures().is_none());
        let (findings, invalid): (Vec<&Outcome>, _) = failed.partition(|it| it.is_finding());
        let label = format!("({}) {}", index + 1, contender.label);
        if let Some(first) = invalid.first().and_then(|outcome| outcome.message()) {
            let count = counted(invalid.len() as u64, "case");
            text += &format!("  {label} does not take {count}, such as {first}\n");
        }
        if !findings.is_empty() {
            text += &format!("  {label} fails on {}:\n", counted(findings.len() as u64, "case"));
        }
        for message in findings.iter().filter_map(|it| it.message()).take(LISTED_FINDINGS) {
            text += &format!("    {}\n", message.lines().next().unwrap_or_default());
        }
    }
    text
}

/// A column that is empty throughout takes no room.
fn table(aligns: &[Align], lines: &[Vec<String>]) -> String {
    let width = |column: usize| {
        let cells = lines.iter().filter_map(|line| line.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..aligns.len()).map(width).collect();
    let mut text = String::new();
    for line in lines {
        let mut written = String::new();
        for ((cell, align), &width) in line.iter().zip(aligns).zip(&widths) {
            written += &match align {
                _ if width == 0 => continue,
                Align::Left => format!(" {cell:<width$}"),
                Align::Right => format!("  {cell:>width$}"),
            };
        }
        text += written.trim_end();
        text += "\n";
    }
    text
}
