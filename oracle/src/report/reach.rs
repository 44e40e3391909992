//! What a campaign's feature counts say about ops and guards.

use std::collections::BTreeMap;

use maud::{Markup, html};
use sidexit_ir::{Effect, Opcode, Place, Type};

use crate::campaign::State;

/// The sum of the counts whose names start with `prefix` and end with `suffix`.
fn count(state: &State, prefix: &str, suffix: &str) -> u64 {
    let matching = state
        .totals
        .features
        .range(prefix.to_string()..)
        .take_while(|(name, _)| name.starts_with(prefix));
    matching.filter(|(name, _)| name.ends_with(suffix)).map(|(_, count)| count).sum()
}

fn guards() -> impl Iterator<Item = &'static str> + Clone {
    Opcode::VERSION_1
        .iter()
        .filter(|opcode| opcode.effect() == Effect::Guard)
        .map(|guard| guard.name())
}

/// How many cases hold branches, bridges and so on.
pub(crate) fn shapes(state: &State) -> BTreeMap<&str, u64> {
    state
        .totals
        .features
        .iter()
        .filter_map(|(name, &count)| Some((name.strip_prefix("shape ")?, count)))
        .collect()
}

/// Each op that never ran on one of its types, and each guard that never passed or never failed.
pub(crate) fn never_reached(state: &State) -> Vec<String> {
    let has = |name: &str| !state.recipe.lacking.iter().any(|lacking| lacking == name);
    let has_type = |ty: Type| has(&ty.letter().to_string());
    let is_supported = |opcode: &&Opcode| {
        let mut places = opcode.info().args.iter().chain(&opcode.info().result);
        has(opcode.name()) && places.all(|&place| !matches!(place, Place::Is(ty) if !has_type(ty)))
    };
    let instances = Opcode::VERSION_1.iter().filter(is_supported).flat_map(|opcode| {
        opcode.instances().filter(|ty| ty.is_none_or(has_type)).map(|ty| (opcode.name(), ty))
    });
    let ops = instances.filter_map(|(name, ty)| {
        let letter = ty.map(|ty| ty.letter().to_string()).unwrap_or_default();
        (count(state, &format!("op {name} {letter}"), "") == 0)
            .then(|| if ty.is_some() { format!("{name} on {letter}") } else { name.into() })
    });
    let outcomes = guards()
        .filter(|guard| has(guard))
        .flat_map(|guard| [(guard, "passed"), (guard, "failed")])
        .filter(|&pair| pair != (Opcode::GuardAlwaysFails.name(), "passed"));
    let missed =
        outcomes.filter(|(guard, outcome)| count(state, &format!("guard {guard} "), outcome) == 0);
    ops.chain(missed.map(|(guard, outcome)| format!("{guard} never {outcome}"))).collect()
}

pub(super) fn heat_map(state: &State) -> Markup {
    let outcomes = |guard: &str, op: &str| {
        ["passed", "failed"].map(|outcome| count(state, &format!("guard {guard} {op} "), outcome))
    };
    let rows = Opcode::VERSION_1
        .iter()
        .filter(|opcode| opcode.effect() != Effect::Terminator)
        .map(|opcode| opcode.name());
    let most = rows
        .clone()
        .flat_map(|op| guards().map(move |guard| outcomes(guard, op).iter().sum::<u64>()))
        .max()
        .unwrap_or(0);
    html! {
        table.heat {
            thead { tr { td {} @for guard in guards() { th scope="col" { span { (guard) } } } } }
            @for op in rows {
                tr {
                    th scope="row" { (op) }
                    @for guard in guards() {
                        @let [passed, failed] = outcomes(guard, op);
                        @let title = format!("{op}, {guard}: {passed} passed, {failed} failed");
                        td style=(heat(passed + failed, most)) title=(title) {
                            @if (passed == 0) != (failed == 0) { "·" }
                        }
                    }
                }
            }
        }
    }
}

/// The style of a cell with this count, where the darkest has `most`.
fn heat(count: u64, most: u64) -> String {
    format!("--heat:{:.2}", (count as f64).ln_1p() / (most.max(1) as f64).ln_1p())
}
