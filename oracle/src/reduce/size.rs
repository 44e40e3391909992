//! How large a case is. The reducer keeps only edits that make it smaller, so reduction ends.

use sidexit_ir::case::{Answer, Case, Settings, Step};
use sidexit_ir::{Operand, Type, Unit};

/// Sizes compare by their fields, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size {
    ops: usize,
    steps: usize,
    /// Operands, definitions, edges, fields and the like.
    parts: usize,
    /// Summed over all operands and definitions.
    lanes: usize,
    type_bits: usize,
    promises: usize,
    settings: usize,
    constant_bits: usize,
}

impl Size {
    pub fn of(case: &Case) -> Size {
        let mut size = Size {
            ops: case.op_count(),
            steps: case.steps.len(),
            settings: unusual_settings(&case.settings),
            ..Size::default()
        };
        for step in &case.steps {
            size.add_step(step);
        }
        size
    }

    /// All ops, steps and parts, which is about what a check costs.
    pub fn total(self) -> usize {
        self.ops + self.steps + self.parts
    }

    fn add_step(&mut self, step: &Step) {
        match step {
            Step::Loop { unit, .. } | Step::Bridge { unit, .. } => self.add_unit(unit),
            Step::Run(run) => {
                for &arg in &run.args {
                    self.add_operand(arg);
                }
            }
            Step::Osr(osr) => {
                for &(value, fixed) in &osr.values {
                    self.add_operand(fixed.unwrap_or(value.into()));
                }
            }
            Step::Answers { answers, .. } => {
                for &answer in answers {
                    match answer {
                        Answer::Give(constant) => self.add_operand(constant),
                        Answer::Raise(_) => self.parts += 1,
                    }
                }
            }
            Step::Struct { fields, .. } => self.parts += fields.len(),
            Step::Data { .. } | Step::Function { .. } | Step::Invalidate { .. } => {}
        }
    }

    fn add_unit(&mut self, unit: &Unit) {
        for input in &unit.inputs {
            self.add_typed_part(input.ty());
        }
        for op in &unit.ops {
            op.for_each_use(|operand| self.add_operand(operand));
            for value in op.defs() {
                self.add_typed_part(value.ty());
            }
            self.promises += op.promises.iter().count();
            self.parts += op.edges().len();
            if let Some(exit) = &op.exit {
                self.parts += exit.args.len() + exit.frames.len();
            }
        }
    }

    fn add_operand(&mut self, operand: Operand) {
        self.add_typed_part(operand.ty());
        let Some(literal) = operand.literal() else { return };
        for lane in 0..literal.ty().lanes() {
            let magnitude = literal.signed_lane(lane).unsigned_abs();
            self.constant_bits += (u128::BITS - magnitude.leading_zeros()) as usize;
        }
    }

    fn add_typed_part(&mut self, ty: Type) {
        self.parts += 1;
        self.lanes += ty.lanes() as usize;
        self.type_bits += ty.bits() as usize;
    }
}

/// How many settings are not at their default.
fn unusual_settings(settings: &Settings) -> usize {
    let options = &settings.options;
    let switches = [
        options.jump_span != 0,
        options.reserved_slots != 0,
        options.frame_padding != 0,
        options.counters,
        settings.nursery.is_some(),
    ];
    let switched_on = switches.into_iter().filter(|&on| on).count();
    let listed = options.disabled.len() + options.registers.len() + settings.choices.len();
    switched_on + options.features.names().count() + listed
}
