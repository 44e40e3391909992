//! A comparison as JSON. Each list of results or values is in the order of `subjects`.

use serde_json::{Value, json};

use super::comparison::{Comparison, Metric, Outcome, Ranking, Row};
use crate::paths::exact;

fn key(metric: Metric) -> &'static str {
    match metric {
        Metric::CodeBytes => "code_bytes",
        Metric::SpillStores => "spill_stores",
        Metric::SpillLoads => "spill_loads",
        Metric::ExecutedStores => "executed_stores",
        Metric::ExecutedLoads => "executed_loads",
        Metric::CompileMicros => "compile_micros",
    }
}

fn with_figures(mut object: Value, value_of: impl Fn(Metric) -> Option<u64>) -> Value {
    for metric in Metric::ALL {
        object[key(metric)] = value_of(metric).into();
    }
    object
}

fn result(outcome: &Outcome) -> Value {
    match outcome {
        Outcome::Measured(figures) => {
            with_figures(json!({ "status": "ok" }), |metric| metric.of(figures))
        }
        Outcome::Finding(message) => json!({ "status": "finding", "message": message }),
        Outcome::Invalid(message) => json!({ "status": "invalid", "message": message }),
    }
}

fn case(row: &Row) -> Value {
    let results: Vec<Value> = row.outcomes.iter().map(result).collect();
    json!({ "path": exact(&row.path), "compared": row.is_compared(), "results": results })
}

pub(super) fn report(comparison: &Comparison<'_>, ranking: Ranking, top: usize) -> Value {
    let mut subjects = Vec::new();
    for (index, contender) in comparison.contenders.iter().enumerate() {
        let config = &contender.crew.config;
        let described = json!({
            "label": contender.label,
            "subject": config.subject,
            "command": contender.crew.adapter.as_ref().map(|adapter| &adapter.command),
            "version": contender.version,
            "target": config.target.map(|target| target.name()),
            "options": config.options,
        });
        subjects.push(with_figures(described, |metric| comparison.total(index, metric)));
    }
    let mut differ_most = Vec::new();
    for difference in comparison.differ_most(ranking, top) {
        let path = exact(&difference.row.path);
        differ_most.push(json!({ "path": path, "values": difference.values }));
    }
    json!({
        "subjects": subjects,
        "compared": comparison.compared.len(),
        "left_out": comparison.rows.len() - comparison.compared.len(),
        "executed": comparison.executed.len(),
        "by": ranking,
        "differ_most": differ_most,
        "cases": comparison.rows.iter().map(case).collect::<Vec<_>>(),
    })
}
