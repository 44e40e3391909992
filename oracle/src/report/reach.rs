//! What a campaign's feature counts say about ops and guards.

use std::borrow::Cow;
use std::collections::BTreeMap;

use maud::{Markup, html};
use sidexit_ir::{Effect, Opcode};

use crate::campaign::State;
use crate::coverage::{Deciding, Forms, Supported};

/// The sum of the counts whose names start with `prefix` and end with `suffix`.
fn count(state: &State, prefix: &str, suffix: &str) -> u64 {
    let later = state.totals.features.range(prefix.to_string()..);
    let matching = later.take_while(|(name, _)| name.starts_with(prefix));
    matching.filter(|(name, _)| name.ends_with(suffix)).map(|(_, count)| count).sum()
}

fn supported(state: &State) -> Cow<'_, Supported> {
    if state.recipe.supported.is_empty() {
        Cow::Owned(Supported::all_but(&state.recipe.lacking))
    } else {
        Cow::Borrowed(&state.recipe.supported)
    }
}

/// How many cases hold branches, bridges and so on.
pub(crate) fn shapes(state: &State) -> BTreeMap<&str, u64> {
    let features = state.totals.features.iter();
    features.filter_map(|(name, &count)| Some((name.strip_prefix("shape ")?, count))).collect()
}

/// One list of an op's forms, such as its promises.
struct Aspect<'a> {
    /// What stands between the op and one of these in a sentence.
    word: &'static str,
    /// How many ops of each form ran.
    counts: Vec<(&'a str, u64)>,
}

fn aspects<'a>(state: &State, opcode: Opcode, forms: &'a Forms) -> [Aspect<'a>; 3] {
    let op = opcode.name();
    let [main_word, second_word] = Deciding::prepositions(opcode);
    let aspect = |word, names: &'a str, count: &dyn Fn(&str) -> u64| Aspect {
        word,
        counts: names.split_whitespace().map(|name| (name, count(name))).collect(),
    };
    let exactly = |name: String| state.totals.features.get(&name).copied().unwrap_or(0);
    [
        aspect(main_word, &forms.types, &|ty| count(state, &format!("op {op} {ty} "), "")),
        aspect(second_word, &forms.second_types, &|ty| exactly(format!("second {op} {ty}"))),
        aspect("assuming", &forms.promises, &|name| exactly(format!("promise {op} {name}"))),
    ]
}

/// How many ops with this opcode ran.
fn total(state: &State, opcode: Opcode) -> u64 {
    count(state, &format!("op {} ", opcode.name()), "")
}

/// Each op that never ran on one of its types or with one of its promises, and each guard that
/// never passed or never failed.
pub(crate) fn never_reached(state: &State) -> Vec<String> {
    let supported = supported(state);
    let mut missed = Vec::new();
    for (opcode, forms) in supported.ops() {
        let op = opcode.name();
        if forms.types.is_empty() && total(state, opcode) == 0 {
            missed.push(op.into());
        }
        for Aspect { word, counts } in aspects(state, opcode, forms) {
            let unseen = counts.into_iter().filter(|&(_, count)| count == 0);
            missed.extend(unseen.map(|(name, _)| format!("{op} {word} {name}")));
        }
    }
    for guard in guards(&supported) {
        for outcome in ["passed", "failed"] {
            let can_be = guard != Opcode::GuardAlwaysFails.name() || outcome == "failed";
            if can_be && count(state, &format!("guard {guard} "), outcome) == 0 {
                missed.push(format!("{guard} never {outcome}"));
            }
        }
    }
    missed
}

fn guards(supported: &Supported) -> Vec<&'static str> {
    let opcodes = supported.ops().map(|(opcode, _)| opcode);
    opcodes.filter(|opcode| opcode.effect() == Effect::Guard).map(Opcode::name).collect()
}

/// A row for each op that the subject supports.
pub(super) fn op_table(state: &State) -> Markup {
    html! {
        table.ops {
            thead { tr {
                @for title in ["Op", "Count", "Type", "Second type", "Promises"] {
                    th scope="col" { (title) }
                }
            } }
            @for (opcode, forms) in supported(state).ops() {
                @let total = total(state, opcode);
                tr {
                    th scope="row" { (marked(opcode.name(), total)) }
                    td.count { (total) }
                    @for Aspect { word, counts } in aspects(state, opcode, forms) {
                        td {
                            @if !counts.is_empty() { small { (word) } }
                            @for (name, count) in counts { " " (marked(name, count)) }
                        }
                    }
                }
            }
        }
    }
}

fn marked(name: &str, count: u64) -> Markup {
    html! {
        @if count == 0 { del title="never" { (name) } } @else { span title=(count) { (name) } }
    }
}

pub(super) fn heat_map(state: &State) -> Markup {
    let supported = supported(state);
    let guards = guards(&supported);
    let opcodes = supported.ops().map(|(opcode, _)| opcode);
    let rows = opcodes.filter(|opcode| opcode.effect() != Effect::Terminator).map(Opcode::name);
    let outcomes = |guard: &str, op: &str| {
        ["passed", "failed"].map(|outcome| count(state, &format!("guard {guard} {op} "), outcome))
    };
    let mut most = 0;
    for op in rows.clone() {
        for guard in &guards {
            most = outcomes(guard, op).iter().sum::<u64>().max(most);
        }
    }
    html! {
        table.heat {
            thead { tr { td {} @for guard in &guards { th scope="col" { span { (guard) } } } } }
            @for op in rows {
                tr {
                    th scope="row" { (op) }
                    @for guard in &guards {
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
