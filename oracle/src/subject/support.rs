//! What a subject can compile.

use sidexit_ir::Target;
use sidexit_ir::case::{Case, Settings, Step};
use sidexit_ir::{Abi, Descr, Op, Opcode, Type, Unit};

use crate::witness::interpreter::Invalid;

/// What a subject can compile. The generator keeps to it, and a case that does not is invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Support {
    /// Those besides [`Support::CORE`]. A guard that has an opposite is generated only along with that.
    pub ops: Vec<Opcode>,
    /// It always holds [`Type::I64`].
    pub types: Vec<Type>,
    pub conventions: Vec<Abi>,
    pub targets: Vec<Target>,
    pub options: Vec<Choice>,
}

/// An option of a subject, which is drawn anew for each case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub name: &'static str,
    /// Each value with its weight in the draw. The first is the default.
    pub values: &'static [(&'static str, usize)],
}

impl Choice {
    /// The value that `settings` give it.
    pub fn value_in(self, settings: &Settings) -> &str {
        settings.choices.get(self.name).map_or(self.values[0].0, String::as_str)
    }
}

impl Support {
    /// What every subject must take, since every loop counts down with these.
    #[rustfmt::skip]
    pub const CORE: &[Opcode] = {
        use Opcode::*;
        &[
            Label, Jump, Finish, GuardTrue, GuardFalse, IntAdd, IntSub,
            IntLt, IntLe, IntEq, IntNe, IntGt, IntGe, UintLt, UintLe, UintGt, UintGe,
        ]
    };

    /// The core on 64-bit integers, for one target.
    pub fn core(target: Target) -> Support {
        Support {
            ops: Vec::new(),
            types: vec![Type::I64],
            conventions: vec![Abi::SysV],
            targets: vec![target],
            options: Vec::new(),
        }
    }

    /// Every op, type and convention, for one target.
    pub fn everything(target: Target) -> Support {
        Support {
            ops: Opcode::ALL.into(),
            types: Type::ALL.into(),
            conventions: Abi::ALL.into(),
            ..Support::core(target)
        }
    }

    pub(crate) fn has(&self, opcode: Opcode) -> bool {
        self.ops.get(opcode as usize) == Some(&opcode)
            || Support::CORE.contains(&opcode)
            || self.ops.contains(&opcode)
    }

    /// The names of the ops and the letters of the types that it does not have.
    pub(crate) fn lacking(&self) -> Vec<String> {
        let ops = Opcode::ALL
            .iter()
            .filter(|&&opcode| !self.has(opcode))
            .map(|opcode| opcode.name().into());
        ops.chain(
            Type::ALL.iter().filter(|ty| !self.types.contains(ty)).map(|ty| ty.letter().into()),
        )
        .collect()
    }

    /// What it lacks for `op`.
    pub(crate) fn lack(&self, op: &Op) -> Option<String> {
        let mut lacking = op.defs().map(|value| value.ty()).find(|ty| !self.types.contains(ty));
        op.for_each_use(|operand| {
            lacking = lacking.or(Some(operand.ty()).filter(|ty| !self.types.contains(ty)))
        });
        match op.descr {
            _ if !self.has(op.opcode) => Some(op.opcode.name().into()),
            Descr::Call { abi, .. } if !self.conventions.contains(&abi) => {
                Some(format!("abi={}", abi.name()))
            }
            _ if op.exit_args().len() > Unit::MAX_INPUTS => {
                Some(format!("an exit of over {} values", Unit::MAX_INPUTS))
            }
            _ => lacking.map(|ty| ty.to_string()),
        }
    }

    /// The error reads on from the subject's name.
    pub(crate) fn check_settings(&self, settings: &Settings) -> Result<(), String> {
        if !self.targets.contains(&settings.options.target) {
            return Err(format!("does not compile for {}", settings.options.target));
        }
        for (name, value) in &settings.choices {
            let Some(choice) = self.options.iter().find(|choice| choice.name == name) else {
                let names: Vec<&str> = self.options.iter().map(|choice| choice.name).collect();
                return Err(format!(
                    "has no option {name}; its options are [{}]",
                    names.join(", ")
                ));
            };
            if choice.values.iter().all(|known| known.0 != value) {
                let values: Vec<&str> = choice.values.iter().map(|known| known.0).collect();
                return Err(format!("has no {name} {value}; there are {}", values.join(", ")));
            }
        }
        Ok(())
    }

    /// For a subject other than our own. The error reads on from its name.
    pub(crate) fn check_steps(&self, case: &Case) -> Result<(), Invalid> {
        let lack = |step: &Step| match (step, step.unit()) {
            (Step::Osr(_), _) => Some((step.line(), "on-stack replacement".into())),
            (_, None) => None,
            (_, Some((_, unit))) => {
                let input = unit.inputs.iter().find(|input| !self.types.contains(&input.ty()));
                let in_op = || unit.ops.iter().find_map(|op| Some((op.line, self.lack(op)?)));
                input.map(|input| (unit.line, input.ty().to_string())).or_else(in_op)
            }
        };
        case.steps.iter().find_map(lack).map_or(Ok(()), |(line, what)| {
            Err(Invalid { line, cause: format!("does not support {what}") })
        })
    }
}
