//! Units with no label: inputs, [fragments](super::fragments) and one `finish`.
//!
//! They are the cheapest way into an optimizer and an instruction selector. Each fragment has
//! inputs of its own, so that a [search](super::search) can choose them for it alone. Its root goes
//! to the exit, so a wrong part of it shows without a second use, which would switch folding off.

use sidexit_ir::{Literal, Opcode, Operand};

use super::inputs::Input;
use super::schedule::{Task, boundaries_at};
use super::shape::Shape;
use super::sinks::SinkRates;
use super::writer::{Var, Writer};
use crate::coverage::{Form, Role, bounded_operands};

impl Writer<'_, '_, '_> {
    /// Writes a whole unit of about `ops` ops, and gives the inputs that it came to have. With the
    /// plan's tasks it may have more.
    pub fn straight_unit(&mut self, ops: usize) -> Vec<Input> {
        self.open_inputs = Some(Vec::new());
        for &task in &self.plan.tasks {
            self.within_support(|this| this.task(task));
        }
        let rates = SinkRates::draw(self.choose);
        // The subject may lack all that a tree tries, so there is an end to trying.
        for _ in 0..4 * ops {
            if self.op_count() + 1 >= ops {
                break;
            }
            self.within_support(|this| this.fragment_and_sink(rates));
        }
        // Buffers start as zeros. What one run stores here, the next one loads.
        for (address, ty) in std::mem::take(&mut self.loads) {
            if self.choose.chance(85) {
                let value = self.new_input(Input::Varying(Shape::exact(ty)));
                self.within_support(|this| this.store(address, value));
            }
        }
        let mut results = Vec::new();
        for var in &self.scope {
            if !var.consumed && !matches!(var.shape, Shape::Address { .. }) {
                results.push(var.value.into());
            }
        }
        self.finish_with(results);
        self.open_inputs.take().expect("the list was made above")
    }

    fn task(&mut self, task: Task) {
        self.begin_tree();
        let root = match task {
            Task::Pair { producer, consumer } => {
                self.growth.constant_rates[0] = 0;
                self.chain_of(&[consumer, producer])
            }
            Task::Boundaries { form, class } => Some(self.on_boundaries(form, class)),
        };
        if let Some(root) = root {
            self.keep(root);
        }
    }

    /// Writes `form` with its last bounded operand on each boundary in turn, and with the one
    /// before that, if there is one, of this class.
    fn on_boundaries(&mut self, form: Form, class: usize) -> Operand {
        let opcode = form.signature.opcode;
        let last = bounded_operands(opcode).end - 1;
        let mut args = Vec::new();
        for (position, &ty) in form.signature.operands().iter().enumerate() {
            args.push(match boundaries_at(form, position) {
                Some(boundaries) if position == last => {
                    self.new_input(Input::Cycling(ty, boundaries))
                }
                Some(boundaries) if class == 0 => {
                    let constant = self.choose.off_boundaries(ty, boundaries);
                    self.opaque(constant.into())
                }
                Some(boundaries) => {
                    self.opaque(Literal::splat(ty, boundaries.value(ty.lane(), class)).into())
                }
                None if Role::of(opcode, position) == Role::ByteCount => {
                    self.constant_in_role(Role::ByteCount, ty, None)
                }
                None => self.stranger(Shape::exact(ty)),
            });
        }
        self.emit(form, &args)
    }

    pub fn new_input(&mut self, input: Input) -> Operand {
        self.open_inputs.as_mut().expect("the unit may take inputs").push(input);
        let value = self.builder.input(input.ty());
        if let Input::Varying(shape) = input {
            self.scope.push(Var { value, shape, consumed: true });
        }
        value.into()
    }

    /// A value that is always `constant`. Where it can be an input, no compiler can tell.
    pub fn opaque(&mut self, constant: Operand) -> Operand {
        if self.open_inputs.is_some() {
            return self.new_input(Input::Fixed(constant));
        }
        match self.form(Opcode::SameAs, &[constant.ty()], constant.ty()) {
            Some(copy) => self.emit(copy, &[constant]),
            None => constant,
        }
    }
}
