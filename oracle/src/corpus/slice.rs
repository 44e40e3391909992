//! Cuts a few runs out of a file, with what they need and no more.

use std::collections::{BTreeSet, VecDeque};

use sidexit_ir::case::{Case, Data, Step};
use sidexit_ir::{GlobalId, Line, StructId};

use super::scope::declared_global;
use super::survey::Survey;
use crate::generate::Choices;
use crate::reduce::{for_each_struct, tidy};

/// A slice has one run whatever that needs, and takes in more only while it stays within so many
/// ops.
const BUDGET: usize = 400;
/// The most runs that one brings along. The nearest causes come first.
const MAX_RUNS: usize = 12;

/// The slice has its structs first and its globals next. Its runs may be invalid.
pub(super) fn draw(choose: &mut Choices<'_, '_>, survey: &Survey) -> Case {
    let steps = &survey.case.steps;
    let mut kept = BTreeSet::new();
    let offer = |kept: &mut BTreeSet<usize>, step: usize| {
        let grown = &*kept | &with_needs(survey, step);
        let ops: usize = grown
            .iter()
            .filter_map(|&step| steps[step].unit())
            .map(|(_, unit)| unit.ops.len())
            .sum();
        if kept.is_empty() || ops <= BUDGET {
            *kept = grown;
        }
    };
    if survey.tickets.is_empty() {
        let units = (0..steps.len()).filter(|&step| steps[step].unit().is_some());
        if let Some(step) = choose.among(units) {
            offer(&mut kept, step);
        }
    } else {
        for _ in 0..choose.pick(&[1, 2, 3, 6]) {
            offer(&mut kept, choose.pick(&survey.tickets));
        }
    }
    for (index, step) in steps.iter().enumerate() {
        match step {
            // An edit may make a guard fail that never did.
            Step::Bridge { .. }
                if survey.needs[index].iter().all(|unit| kept.contains(unit))
                    && choose.chance(30) =>
            {
                offer(&mut kept, index)
            }
            // Any later run may feel it.
            Step::Invalidate { .. } if kept.last() > Some(&index) => {
                kept.insert(index);
            }
            _ => {}
        }
    }
    let mut case = Case::default();
    case.settings = survey.case.settings.clone();
    case.steps.extend(kept.into_iter().map(|step| steps[step].clone()));
    declare_globals(&mut case, steps);
    tidy(&mut case).expect("each unit is valid");
    declare_structs(&mut case, steps);
    case
}

fn with_needs(survey: &Survey, step: usize) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    let mut waiting = VecDeque::from([step]);
    let mut runs = 0;
    while let Some(step) = waiting.pop_front() {
        let is_run = matches!(survey.case.steps[step], Step::Run(_));
        if (!is_run || runs < MAX_RUNS) && found.insert(step) {
            runs += usize::from(is_run);
            waiting.extend(survey.needs[step].iter().rev());
        }
    }
    found
}

/// Adds the data and the functions that `case` mentions. Renumbering goes by first mention, so if
/// the declarations come last, behind a marker, just those get a lower number than the marker.
fn declare_globals(case: &mut Case, source: &[Step]) {
    let marker = case.steps.len();
    case.steps.push(Step::Data {
        id: GlobalId(u32::MAX),
        data: Data::Buffer(0),
        line: Line::default(),
    });
    case.steps.extend(source.iter().filter(|step| declared_global(step).is_some()).cloned());
    case.renumber();

    let declarations = case.steps.split_off(marker);
    let first_unused = declared_global(&declarations[0]);
    let used = declarations.into_iter().filter(|step| declared_global(step) < first_unused);
    case.steps.splice(0..0, used);
}

/// Adds the structs that `case` mentions, and their ancestors.
fn declare_structs(case: &mut Case, source: &[Step]) {
    let structs: Vec<&Step> =
        source.iter().filter(|step| matches!(step, Step::Struct { .. })).collect();
    let parent = |id: &StructId| {
        if let Step::Struct { parent, .. } = structs[id.index()] { *parent } else { None }
    };
    let mut used = BTreeSet::new();
    for_each_struct(case, |id| used.extend(std::iter::successors(Some(*id), parent)));
    let used = Vec::from_iter(used);
    case.steps.splice(0..0, used.iter().map(|id| structs[id.index()].clone()));
    for_each_struct(case, |id| id.0 = used.partition_point(|other| other < id) as u32);
}
