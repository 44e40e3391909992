//! How large a case is. The reducer keeps only edits that make it smaller, so reduction ends.

use sidexit_ir::case::{Answer, Case, Settings, Step};
use sidexit_ir::{Operand, Unit};

/// Sizes compare by their fields, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size {
    ops: usize,
    steps: usize,
    /// Operands, definitions, edges, fields and the like.
    parts: usize,
    settings: usize,
    constant_bits: u32,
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
        self.parts += unit.inputs.len();
        for op in &unit.ops {
            op.for_each_use(|operand| self.add_operand(operand));
            self.parts += op.defs().count() + op.edges().len();
            if let Some(exit) = &op.exit {
                self.parts += exit.args.len() + exit.frames.len();
            }
        }
    }

    fn add_operand(&mut self, operand: Operand) {
        self.parts += 1;
        if let Some(constant) = operand.constant() {
            self.constant_bits += u64::BITS - constant.signed().unsigned_abs().leading_zeros();
        }
    }
}

/// How many settings are not at their default.
fn unusual_settings(settings: &Settings) -> usize {
    let options = &settings.options;
    let switches = [
        options.features != Default::default(),
        options.jump_span != 0,
        options.reserved_slots != 0,
        options.frame_padding != 0,
        options.counters,
        settings.nursery.is_some(),
    ];
    let switched_on = switches.into_iter().filter(|&on| on).count();
    switched_on + options.disabled.len() + options.registers.len() + settings.choices.len()
}
