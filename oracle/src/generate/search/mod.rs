//! Finds arguments that put each op of a unit on its boundaries, however deep the op lies.
//!
//! The ops that depend on inputs alone form a [circuit](circuit), which falls into groups that
//! share no input. Each group is searched on its own, so a run tests all of them at once. A
//! candidate [works back](backward) from a value that one op should meet, and those are kept that
//! [show](traits) the most that is new.

mod backward;
mod circuit;
mod conditions;
mod traits;

use sidexit_ir::{Type, Value};

use super::choices::Choices;
use crate::coverage::{Boundaries, CLASSES};
pub(super) use circuit::Circuit;
use circuit::Group;
pub(super) use conditions::Conditions;
use traits::Traits;

/// So many candidates are tried for each row that is kept.
const CANDIDATES_PER_ROW: usize = 2;
/// The first rows lie on no boundary, since most wrong code is wrong on ordinary values.
const ORDINARY_ROWS: usize = 3;

/// What every slot of a circuit holds, as far as one group decides it.
#[derive(Clone, Debug)]
struct Candidate {
    slots: Vec<u128>,
    is_ordinary: bool,
}

/// The rows that were found for one group. A row holds one lane of each slot.
#[derive(Debug)]
pub(super) struct Rows {
    group: Group,
    /// Those on which every guard passes. There is at least one.
    passing: Vec<Vec<u128>>,
    /// Those on which some guard just fails.
    failing: Vec<Vec<u128>>,
}

/// Which row a run takes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Row {
    Passing(usize),
    Failing(usize),
}

impl Rows {
    pub fn failing_count(&self) -> usize {
        self.failing.len()
    }

    pub fn passing_count(&self) -> usize {
        self.passing.len()
    }

    /// The group's inputs.
    pub fn inputs(&self) -> impl Iterator<Item = Value> {
        self.group.leaves.iter().map(|leaf| leaf.value)
    }

    /// One lane of `value`, if that is in the group.
    pub fn lane(&self, row: Row, value: Value) -> Option<u128> {
        let slots = match row {
            Row::Passing(number) => &self.passing[number % self.passing.len()],
            Row::Failing(number) => &self.failing[number],
        };
        Some(slots[self.group.slot_of(value)?])
    }
}

/// About `count` rows for each group of `circuit`. With `conditions`, they keep to those that can
/// be kept.
pub(super) fn search(
    choose: &mut Choices<'_, '_>,
    circuit: Circuit,
    count: usize,
    conditions: &mut Conditions<'_>,
) -> Vec<Rows> {
    let mut found = Vec::new();
    for group in circuit.groups {
        let mut candidates = candidates(choose, &group, count * CANDIDATES_PER_ROW);
        let failing = conditions.apply(choose, &group, &mut candidates);
        let passing = most_telling(choose, &group, candidates, count);
        found.push(Rows { group, passing, failing });
    }
    found
}

fn candidates(choose: &mut Choices<'_, '_>, group: &Group, count: usize) -> Vec<Candidate> {
    let count = if group.nodes.is_empty() { count / CANDIDATES_PER_ROW } else { count };
    let mut candidates = Vec::with_capacity(count);
    for number in 0..count {
        let is_ordinary = number < ORDINARY_ROWS.min(count / 2);
        let mut slots = drawn(choose, group, is_ordinary);
        // With many runs, each boundary of an input is worth one, whatever the ops make of it.
        let class = (number + 1).saturating_sub(ORDINARY_ROWS);
        let leaf = choose.pick(&group.leaves);
        let ty = leaf.value.ty().lane();
        let boundaries = Boundaries::of_type(ty);
        if count > 2 * CLASSES && (1..boundaries.names().len()).contains(&class) {
            backward::steer(choose, group, &mut slots, leaf.slot, boundaries.value(ty, class));
        } else if !is_ordinary && !group.nodes.is_empty() {
            backward::aim(choose, group, &mut slots, number % group.nodes.len());
        }
        candidates.push(Candidate { slots, is_ordinary });
    }
    candidates
}

/// A row in which each input is drawn on its own.
fn drawn(choose: &mut Choices<'_, '_>, group: &Group, is_ordinary: bool) -> Vec<u128> {
    let mut slots = group.constants.clone();
    for leaf in &group.leaves {
        let ty = leaf.value.ty().lane();
        let is_ordinary = is_ordinary || choose.chance(55);
        slots[leaf.slot] = if is_ordinary { ordinary(choose, ty) } else { choose.lane(ty) };
    }
    group.evaluate(&mut slots);
    slots
}

fn ordinary(choose: &mut Choices<'_, '_>, ty: Type) -> u128 {
    let bits = match choose.below(4) {
        _ if ty.is_float() => choose.ordinary_float(ty),
        0 => choose.of_any_magnitude(ty.bits()),
        _ => choose.wide_bits(),
    };
    bits & ty.lane_mask()
}

/// The ordinary candidates, and then each time the one with the most traits that none so far has.
fn most_telling(
    choose: &mut Choices<'_, '_>,
    group: &Group,
    mut candidates: Vec<Candidate>,
    count: usize,
) -> Vec<Vec<u128>> {
    if candidates.len() <= count {
        return candidates.into_iter().map(|candidate| candidate.slots).collect();
    }
    // Of equal candidates the last wins, so their order must favour no op.
    choose.shuffle(&mut candidates);
    let mut rest: Vec<(Traits, Candidate)> = candidates
        .into_iter()
        .map(|candidate| (Traits::of(group, &candidate.slots), candidate))
        .collect();
    let mut seen = Traits::none(group);
    let mut rows = Vec::with_capacity(count);
    while rows.len() < count {
        let may_be_ordinary = 3 * rows.len() < count;
        let worth = |&position: &usize| {
            let (traits, candidate) = &rest[position];
            (candidate.is_ordinary && may_be_ordinary, traits.count_without(&seen))
        };
        let best = (0..rest.len()).max_by_key(worth).expect("there are more than are kept");
        let (traits, candidate) = rest.swap_remove(best);
        seen.add(&traits);
        rows.push(candidate.slots);
    }
    rows
}

/// Some values that `value` takes, with its extremes among them if those come from extreme inputs.
pub(super) fn sample(choose: &mut Choices<'_, '_>, circuit: &Circuit, value: Value) -> Vec<u128> {
    let Some((group, slot)) = circuit.find(value) else { return Vec::new() };
    let mut values = Vec::new();
    for number in 0..8 {
        let mut slots = group.constants.clone();
        for leaf in &group.leaves {
            let ty = leaf.value.ty().lane();
            let greatest = ty.lane_mask() >> 1;
            let extremes = [0, ty.lane_mask(), greatest, greatest + 1];
            slots[leaf.slot] =
                extremes.get(number).copied().unwrap_or_else(|| choose.unrelated_lane(ty));
        }
        group.evaluate(&mut slots);
        values.push(slots[slot]);
    }
    values
}

/// Whether working back finds inputs for which `value` is from 0 to below `bound`.
pub(super) fn can_be_below(
    choose: &mut Choices<'_, '_>,
    circuit: &Circuit,
    value: Value,
    bound: usize,
) -> bool {
    let Some((group, slot)) = circuit.find(value) else { return false };
    let mut is_reached = || {
        let mut slots = drawn(choose, group, true);
        let wanted = choose.below(bound) as u128;
        backward::steer(choose, group, &mut slots, slot, wanted);
        slots[slot] < bound as u128
    };
    (0..4).filter(|_| is_reached()).count() >= 3
}
