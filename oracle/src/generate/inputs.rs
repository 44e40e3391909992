//! The arguments of a loop's runs.
//!
//! In a case with a [palette](super::palette), each lane is drawn on its own: a boundary of its
//! width, a neighbour of a constant in the code, or what another argument has there. Some inputs
//! stay within a range on all runs, which lets [promises](super::promises) hold.

use sidexit_ir::{Const, Literal, Operand, Type, Unit};

use super::choices::Choices;
use super::plan::{Plan, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    Varying(Shape),
    /// The same on every run.
    Fixed(Operand),
}

/// Where an input's lanes lie on every run.
#[derive(Clone, Copy, Debug)]
enum Range {
    Anywhere,
    /// From 1 to below the width.
    Small,
    /// Not negative, and within half of the width.
    Modest,
    /// With the lower half of the bits clear.
    Round,
}

pub(super) struct Arguments<'p> {
    plan: &'p Plan,
    inputs: Vec<(Input, Range)>,
    /// Those that the unit's ops compute with.
    constants: Vec<Literal>,
}

impl<'p> Arguments<'p> {
    pub fn new(
        choose: &mut Choices<'_, '_>,
        plan: &'p Plan,
        inputs: &[Input],
        unit: &Unit,
    ) -> Self {
        if plan.palette.is_none() {
            let inputs = inputs.iter().map(|&input| (input, Range::Anywhere)).collect();
            return Arguments { plan, inputs, constants: Vec::new() };
        }
        let bounded_rate = if plan.promise_rate > 0 { 45 } else { 8 };
        let mut ranged = Vec::with_capacity(inputs.len());
        for &input in inputs {
            let range = if choose.chance(bounded_rate) {
                choose.pick(&[Range::Small, Range::Modest, Range::Modest, Range::Round])
            } else {
                Range::Anywhere
            };
            ranged.push((input, range));
        }
        let operands = unit.ops.iter().flat_map(|op| &op.args);
        let constants = operands.filter_map(|operand| operand.literal()).collect();
        Arguments { plan, inputs: ranged, constants }
    }

    /// The arguments of one run.
    pub fn draw(&self, choose: &mut Choices<'_, '_>) -> Vec<Operand> {
        let mut args = Vec::with_capacity(self.inputs.len());
        for &(input, range) in &self.inputs {
            let arg = match input {
                Input::Fixed(constant) => constant,
                Input::Varying(Shape::Number(ty) | Shape::Exact(ty))
                    if self.plan.palette.is_some() =>
                {
                    self.number(choose, ty, range, &args).into()
                }
                Input::Varying(shape) => self.plan.argument(choose, shape),
            };
            args.push(arg);
        }
        args
    }

    fn number(
        &self,
        choose: &mut Choices<'_, '_>,
        ty: Type,
        range: Range,
        earlier: &[Operand],
    ) -> Literal {
        let peers = earlier.iter().filter(|arg| arg.ty() == ty).filter_map(|arg| arg.literal());
        let peer = choose.sometimes_among(25, peers);
        let is_alike = |constant: &&Literal| constant.ty().lane().is_int() == ty.lane().is_int();
        let constant = choose.sometimes_among(35, self.constants.iter().filter(is_alike));
        let model = peer.or(constant.copied());
        let is_splat = ty.is_vector() && choose.chance(10);
        let lane = |index: u32| {
            let bits = match model {
                Some(model) if !choose.chance(25) => {
                    near(choose, model.signed_lane(index % model.ty().lanes()) as u128)
                }
                _ => choose.lane(ty.lane()),
            };
            within(range, ty.lane(), bits)
        };
        let mut lanes = (0..ty.lanes()).map(lane);
        if is_splat {
            Literal::splat(ty, lanes.next().expect("every type has a lane"))
        } else {
            Literal::from_lanes(ty, lanes)
        }
    }
}

/// A value at which a comparison with `other`, or a sum with it, tips over.
fn near(choose: &mut Choices<'_, '_>, other: u128) -> u128 {
    let center = if choose.chance(25) { other.wrapping_neg() } else { other };
    center.wrapping_add_signed(choose.pick(&[0, 0, 0, 1, -1]))
}

fn within(range: Range, ty: Type, bits: u128) -> u128 {
    let width = ty.bits();
    let lower_half = (1 << (width / 2)) - 1;
    match range {
        Range::Anywhere => bits,
        _ if ty == Type::F32 => Const::from(f32::from(bits as u8) / 4.0).bits.into(),
        _ if ty == Type::F64 => Const::from(f64::from(bits as u8) / 4.0).bits.into(),
        Range::Small => (bits % u128::from(width)).max(1),
        Range::Modest => bits & lower_half,
        Range::Round => bits << (width / 2),
    }
}
