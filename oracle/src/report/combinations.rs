//! The pairs of ops and of boundary values that a campaign has reached, and those it has not.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::{Value, json};
use sidexit_ir::{Opcode, Type};

use crate::campaign::State;
use crate::coverage::{Bits, Boundaries, Sets, classes_in};

/// A short campaign on LLVM misses a hundred thousand pairs, which would make a page of megabytes.
const MOST_NAMES_FOR_A_TYPE: usize = 1500;

/// One kind of combination.
struct Tally {
    possible: usize,
    missed: Sets,
}

impl Tally {
    fn new(possible: &Sets, reached: &Sets) -> Tally {
        Tally { possible: possible.count(), missed: possible.without(reached) }
    }

    fn of_pairs(state: &State) -> Tally {
        Tally::new(&state.recipe.combinations.pairs, &state.totals.combinations.pairs)
    }

    fn of_boundaries(state: &State) -> Tally {
        Tally::new(&state.recipe.combinations.boundaries, &state.totals.combinations.boundaries)
    }

    fn reached(&self) -> usize {
        self.possible - self.missed.count()
    }
}

/// How many of each kind were reached, and how many the subject has.
pub(crate) fn combinations_json(state: &State) -> Value {
    let counts = |tally: Tally| json!({ "reached": tally.reached(), "possible": tally.possible });
    json!({
        "pairs": counts(Tally::of_pairs(state)),
        "boundaries": counts(Tally::of_boundaries(state)),
    })
}

fn consumers(_: Opcode, _: &str, set: Bits) -> Vec<String> {
    set.opcodes().map(|consumer| consumer.name().into()).collect()
}

/// Such as `(MIN, -1)`.
fn boundaries(opcode: Opcode, family: &str, set: Bits) -> Vec<String> {
    let lane = if family.starts_with(['f', 's']) { Type::F64 } else { Type::I64 };
    let describe = |pair| {
        let name = |(position, class): (usize, usize)| {
            Boundaries::of(opcode, position, lane).names().get(class).copied().unwrap_or("?")
        };
        format!("({})", classes_in(opcode, pair).map(name).collect::<Vec<_>>().join(", "))
    };
    set.numbers().map(describe).collect()
}

/// The missed ones, folded away by type.
fn missed(tally: &Tally, names: fn(Opcode, &str, Bits) -> Vec<String>) -> Markup {
    let mut by_family: BTreeMap<&str, Vec<(Opcode, Bits)>> = BTreeMap::new();
    for (opcode, family, set) in tally.missed.rows() {
        by_family.entry(family).or_default().push((opcode, set));
    }
    html! {
        @for (family, rows) in by_family {
            @let count: usize = rows.iter().map(|(_, set)| set.count()).sum();
            details {
                summary { (count) " missing on " (family) }
                table.ops {
                    @for (opcode, set) in rows {
                        tr {
                            th scope="row" { (opcode.name()) }
                            td {
                                @if count <= MOST_NAMES_FOR_A_TYPE {
                                    (names(opcode, family, set).join(" "))
                                } @else {
                                    (set.count()) " missing"
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn section(state: &State) -> Markup {
    let pairs = Tally::of_pairs(state);
    let bounds = Tally::of_boundaries(state);
    html! {
        @if pairs.possible > 0 {
            h2 { "Pairs of ops" }
            p {
                (pairs.reached()) " of " (pairs.possible) " reached. A pair is an op and one that "
                "reads its result. Each row has an op, and the readers that it has not had."
            }
            (missed(&pairs, consumers))
            h2 { "Boundary values" }
            p {
                (bounds.reached()) " of " (bounds.possible) " reached. Each row has an op, and the "
                "operands that it has not met; x is any value that is no boundary."
            }
            (missed(&bounds, boundaries))
        }
    }
}
