//! The arguments of a loop's runs.
//!
//! A further run costs far less than a compile, so a loop gets many. Its numbers come from a
//! [search](super::search), which puts the ops that depend on them on their boundaries.

use sidexit_ir::{Literal, Operand, Type, Value};

use super::choices::Choices;
use super::plan::Plan;
use super::search::{Circuit, Conditions, Row, Rows, search};
use super::shape::Shape;
use crate::coverage::Boundaries;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    Varying(Shape),
    /// The same on every run.
    Fixed(Operand),
    /// On each boundary in turn.
    Cycling(Type, Boundaries),
    /// What must be added to `term` to give `sum`, which lets any value be a part of an address.
    Balancing {
        term: Value,
        sum: i64,
    },
}

impl Input {
    pub fn ty(self) -> Type {
        match self {
            Input::Varying(shape) => shape.ty(),
            Input::Fixed(constant) => constant.ty(),
            Input::Cycling(ty, _) => ty,
            Input::Balancing { .. } => Type::I64,
        }
    }
}

/// The arguments of `count` runs on which the guards among `conditions` pass, and of some more on
/// which one of them fails.
pub(super) fn arguments(
    choose: &mut Choices<'_, '_>,
    plan: &Plan,
    inputs: &[Input],
    count: usize,
    conditions: &mut Conditions<'_>,
) -> Vec<Vec<Operand>> {
    let values = conditions.unit.inputs.clone();
    let mut searched = Vec::new();
    for (&value, input) in values.iter().zip(inputs) {
        if matches!(input, Input::Varying(Shape::Number(_) | Shape::Exact(_))) {
            searched.push(value);
        }
    }
    let choose = &mut choose.fork();
    let groups = search(choose, Circuit::of(conditions.unit, &searched), count, conditions);

    let mut failures = Vec::new();
    for (group, rows) in groups.iter().enumerate() {
        failures.extend((0..rows.failing_count()).map(|row| Failure { group, row }));
    }
    choose.shuffle(&mut failures);
    let failures = failures.into_iter().take(2 * count).map(Some);
    let found = Found::new(plan, &groups, &values);
    let mut runs = Vec::new();
    for (number, failure) in std::iter::repeat_n(None, count).chain(failures).enumerate() {
        let run = RunNumber { number, failure };
        let typed = values.iter().zip(inputs);
        runs.push(
            typed.map(|(&value, &input)| found.argument(choose, run, value, input)).collect(),
        );
    }
    runs
}

/// A row on which a guard fails.
#[derive(Clone, Copy, Debug)]
struct Failure {
    group: usize,
    row: usize,
}

#[derive(Clone, Copy, Debug)]
struct RunNumber {
    number: usize,
    failure: Option<Failure>,
}

impl RunNumber {
    fn row_in(self, group: usize) -> Row {
        match self.failure {
            Some(failure) if failure.group == group => Row::Failing(failure.row),
            _ => Row::Passing(self.number),
        }
    }
}

/// What a search found.
struct Found<'a> {
    plan: &'a Plan,
    groups: &'a [Rows],
    /// By the index of an input's value.
    group_of: Vec<usize>,
}

impl<'a> Found<'a> {
    fn new(plan: &'a Plan, groups: &'a [Rows], inputs: &[Value]) -> Self {
        let mut group_of = vec![0; inputs.last().map_or(0, |last| last.index() + 1)];
        for (group, rows) in groups.iter().enumerate() {
            for input in rows.inputs() {
                group_of[input.index()] = group;
            }
        }
        Found { plan, groups, group_of }
    }

    fn argument(
        &self,
        choose: &mut Choices<'_, '_>,
        run: RunNumber,
        value: Value,
        input: Input,
    ) -> Operand {
        match input {
            Input::Fixed(constant) => constant,
            Input::Varying(Shape::Number(_) | Shape::Exact(_)) => self.number(run, value).into(),
            Input::Varying(shape) => self.plan.argument(choose, shape),
            Input::Cycling(ty, boundaries) => cycled(choose, ty, boundaries, run.number).into(),
            Input::Balancing { term, sum } => {
                let mut groups = self.groups.iter().enumerate();
                let term = groups.find_map(|(group, rows)| rows.lane(run.row_in(group), term));
                // A term that is not known was taken back, along with its access.
                sum.wrapping_sub(term.unwrap_or(0) as i64).into()
            }
        }
    }

    /// The lanes of a vector come from different rows, and now and then all from one.
    fn number(&self, run: RunNumber, input: Value) -> Literal {
        let group = self.group_of[input.index()];
        let rows = &self.groups[group];
        let lane = |index: u32| {
            let row = match run.row_in(group) {
                Row::Passing(number) => {
                    let stride = (number + 1) % rows.passing_count().min(8);
                    Row::Passing(number + stride * index as usize)
                }
                failing => failing,
            };
            rows.lane(row, input).expect("the input is in its group")
        };
        Literal::from_lanes(input.ty(), (0..input.ty().lanes()).map(lane))
    }
}

fn cycled(choose: &mut Choices<'_, '_>, ty: Type, boundaries: Boundaries, run: usize) -> Literal {
    match run % boundaries.names().len() {
        0 => choose.off_boundaries(ty, boundaries),
        class => Literal::splat(ty, boundaries.value(ty.lane(), class)),
    }
}

impl Choices<'_, '_> {
    /// A constant that is on none of the boundaries.
    pub(super) fn off_boundaries(&mut self, ty: Type, boundaries: Boundaries) -> Literal {
        let lane = ty.lane();
        let drawn =
            if boundaries == Boundaries::Count { self.count(lane) } else { self.lane(lane) };
        let plain = if lane.is_float() { self.ordinary_float(lane) } else { 2 };
        Literal::splat(ty, if boundaries.class(lane, drawn) == 0 { drawn } else { plain })
    }
}
