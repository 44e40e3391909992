//! Units that are nothing but [trees](super::trees): inputs, arithmetic and one `finish`.
//!
//! They are the cheapest way into an instruction selector. Such a unit takes its inputs as its
//! leaves ask for them, so none is idle.

use sidexit_ir::{Opcode, Operand, Type};

use super::inputs::Input;
use super::plan::Shape;
use super::writer::{Var, Writer};

impl Writer<'_, '_, '_> {
    /// Writes a whole unit of about `ops` ops, and gives the inputs that it came to have.
    pub fn straight_unit(&mut self, ops: usize) -> Vec<Input> {
        self.open_inputs = Some(Vec::new());
        // The subject may lack all that a tree tries, so there is an end to trying.
        for _ in 0..4 * ops {
            if self.op_count() + 1 >= ops {
                break;
            }
            self.within_support(Self::tree_statement);
        }
        // Buffers start as zeros. What one run stores here, the next one loads.
        for (address, ty) in std::mem::take(&mut self.loads) {
            if self.choose.chance(75) {
                let value = self.new_input(Input::Varying(Shape::exact(ty)));
                self.store(address, value);
            }
        }
        let inputs = &self.builder.unit_mut().inputs;
        let mut results = Vec::new();
        for var in &self.scope {
            let is_result =
                !inputs.contains(&var.value) && !matches!(var.shape, Shape::Address { .. });
            if is_result && (!var.consumed || self.choose.chance(60)) {
                results.push(var.value.into());
            }
        }
        self.finish_with(results);
        self.open_inputs.take().expect("the list was made above")
    }

    /// A new input, if the unit may take one: surely for the first of its type, then less and less.
    pub fn maybe_new_input(&mut self, ty: Type) -> Option<Operand> {
        let input = Input::Varying(Shape::exact(ty));
        let alike = self.open_inputs.as_ref()?.iter().filter(|&&other| other == input).count();
        let percent = [100, 60, 35, 20].get(alike).copied().unwrap_or(5);
        self.choose.chance(percent).then(|| self.new_input(input))
    }

    pub fn new_input(&mut self, input: Input) -> Operand {
        self.open_inputs.as_mut().expect("the unit may take inputs").push(input);
        match input {
            Input::Fixed(constant) => self.builder.input(constant.ty()).into(),
            Input::Varying(shape) => {
                let value = self.builder.input(shape.ty());
                self.scope.push(Var { value, shape, consumed: true });
                value.into()
            }
        }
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
