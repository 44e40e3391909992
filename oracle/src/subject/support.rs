//! What a subject can compile.
//!
//! Two lists state its part of version 1 of the IR. Version 2 has too many signatures to list, so
//! a subject that takes any of it answers questions about types and signatures instead.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use sidexit_ir::case::{Case, Settings, Step};
use sidexit_ir::{Abi, Descr, Line, Op, Opcode, Promises, Signature, Target, Type, Unit};

use super::Capabilities;
use crate::coverage::{Combinations, Repertoire, Supported, palette};
use crate::witness::interpreter::Invalid;

/// What a subject can compile. The generator keeps to it, and a case that does not is invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Support {
    /// Those of version 1 besides [`Support::CORE`], in their forms of that version. A guard that
    /// has an opposite is generated only along with that.
    pub ops: Vec<Opcode>,
    /// Those of [`Type::ALL`]. It always holds [`Type::I64`].
    pub types: Vec<Type>,
    pub conventions: Vec<Abi>,
    pub targets: Vec<Target>,
    pub options: Vec<Choice>,
    /// Whether it has [`Subject::compile_osr`](super::Subject::compile_osr).
    pub osr: bool,
    pub(crate) capabilities: Capabilities,
    pub(crate) version_2: Option<Version2>,
    /// What the user keeps out of generated cases, though the subject may have it.
    pub(crate) excluded_ops: Vec<Opcode>,
    pub(crate) excluded_types: Vec<Type>,
}

type Question<T, Answer> = Arc<dyn Fn(T) -> Answer + Send + Sync + RefUnwindSafe>;

/// The arguments of [`Support::with_version_2`].
#[derive(Clone)]
pub(crate) struct Version2 {
    holds: Question<Type, bool>,
    takes: Question<Signature, Option<Promises>>,
}

/// Functions cannot be compared, so only clones are equal.
impl PartialEq for Version2 {
    fn eq(&self, other: &Version2) -> bool {
        Arc::ptr_eq(&self.takes, &other.takes)
    }
}

impl Eq for Version2 {}

impl fmt::Debug for Version2 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Version2").finish_non_exhaustive()
    }
}

/// An option of a subject, which is drawn anew for each case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub name: &'static str,
    /// Each value with its weight in the draw. The first is the default.
    pub values: &'static [(&'static str, usize)],
}

impl Choice {
    /// The default of the option with this name depends on what is installed, so a generated or
    /// minimized case always states it.
    pub(crate) const VERSION: &str = "version";

    /// The value that `settings` give it.
    pub fn value_in(self, settings: &Settings) -> &str {
        settings.choices.get(self.name).map_or(self.values[0].0, String::as_str)
    }
}

fn unsupported(line: Line, what: &str) -> Invalid {
    Invalid { line, cause: format!("does not support {what}") }
}

fn describe(ty: Type) -> String {
    if ty.is_wide() { format!("the type {}", ty.name()) } else { ty.to_string() }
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
            osr: false,
            capabilities: Capabilities::default(),
            version_2: None,
            excluded_ops: Vec::new(),
            excluded_types: Vec::new(),
        }
    }

    /// Every op, type and convention of version 1, for one target.
    pub fn everything(target: Target) -> Support {
        Support {
            ops: Opcode::VERSION_1.into(),
            types: Type::ALL.into(),
            conventions: Abi::ALL.into(),
            ..Support::core(target)
        }
    }

    /// All of the IR, for one target.
    pub fn version_2(target: Target) -> Support {
        Support::everything(target).with_version_2(|_| true, |_| Some(Promises::NONE))
    }

    /// Adds a part of version 2. The subject must then accept any promise, which it may ignore.
    ///
    /// `holds` says of a wide type whether a value may have it. `takes` is asked about each new
    /// signature on such types, new forms of old ops included. It gives the promises that the op
    /// must carry, or `None` if the subject lacks it.
    ///
    /// To require a promise of a signature of version 1, leave its op out of [`Support::ops`] and
    /// have `takes` name the promise.
    pub fn with_version_2(
        mut self,
        holds: impl Fn(Type) -> bool + Send + Sync + RefUnwindSafe + 'static,
        takes: impl Fn(Signature) -> Option<Promises> + Send + Sync + RefUnwindSafe + 'static,
    ) -> Support {
        self.version_2 = Some(Version2 { holds: Arc::new(holds), takes: Arc::new(takes) });
        self
    }

    /// Its part of version 1 alone.
    pub(crate) fn in_version_1(self) -> Support {
        Support { version_2: None, ..self }
    }

    /// Whether it takes nothing of version 2.
    pub fn is_version_1(&self) -> bool {
        self.version_2.is_none()
    }

    /// Whether a value may have this type.
    pub fn holds(&self, ty: Type) -> bool {
        if self.excluded_types.contains(&ty) {
            false
        } else if ty.is_wide() {
            self.version_2.as_ref().is_some_and(|version_2| (version_2.holds)(ty))
        } else {
            self.types.contains(&ty)
        }
    }

    /// The wide types that it holds.
    pub fn wide_types(&self) -> Vec<Type> {
        Type::every().filter(|&ty| ty.is_wide() && self.holds(ty)).collect()
    }

    /// The promises that an op of this signature must carry, or `None` if the subject lacks it.
    pub fn requires(&self, signature: Signature) -> Option<Promises> {
        if !signature.types().all(|ty| self.holds(ty))
            || self.excluded_ops.contains(&signature.opcode)
        {
            return None;
        }
        let is_old = signature.is_version_1();
        if is_old && self.has(signature.opcode) {
            return Some(Promises::NONE);
        }
        let version_2 = self.version_2.as_ref().filter(|_| signature.is_valid())?;
        let required = (version_2.takes)(signature)?;
        let can_be_kept = signature.opcode.info().promises.contains(required);
        let is_left_out = is_old && required.is_empty() && !self.capabilities.narrows_version_1;
        (can_be_kept && !is_left_out).then_some(required)
    }

    /// Each signature of `opcode` over `palette` that it takes, with the promises that it requires.
    pub fn signatures(&self, opcode: Opcode, palette: &[Type]) -> Vec<(Signature, Promises)> {
        let signatures = opcode.signatures(palette).into_iter();
        signatures.filter_map(|signature| Some((signature, self.requires(signature)?))).collect()
    }

    /// Whether it takes the op's forms of version 1, with no promise.
    pub(crate) fn has(&self, opcode: Opcode) -> bool {
        let is_in_its_place = self.ops.get(opcode as usize) == Some(&opcode);
        opcode.is_version_1()
            && !self.excluded_ops.contains(&opcode)
            && (is_in_its_place || Support::CORE.contains(&opcode) || self.ops.contains(&opcode))
    }

    pub(crate) fn has_all_of_version_1(&self) -> bool {
        Opcode::VERSION_1.iter().all(|&opcode| self.has(opcode))
            && Type::ALL.iter().all(|&ty| self.holds(ty))
            && Abi::ALL.iter().all(|abi| self.conventions.contains(abi))
    }

    /// The ops, families of types and promises that it takes, for a report.
    pub(crate) fn summary(&self) -> Supported {
        let takes = |signature| self.requires(signature).is_some();
        Supported::new(&palette(|ty| self.holds(ty)), takes, !self.is_version_1())
    }

    /// The pairs of ops and of boundary values that its cases can have, for a report.
    pub(crate) fn combinations(&self) -> Combinations {
        Repertoire::new(&palette(|ty| self.holds(ty)), |signature| self.requires(signature))
            .combinations()
    }

    /// What it lacks for `op`.
    pub(crate) fn lack(&self, op: &Op) -> Option<String> {
        let mut lacking = op.defs().map(|value| value.ty()).find(|&ty| !self.holds(ty));
        op.for_each_use(|operand| {
            if lacking.is_none() && !self.holds(operand.ty()) {
                lacking = Some(operand.ty());
            }
        });
        if self.is_version_1() && !self.has(op.opcode) {
            return Some(op.opcode.name().into());
        }
        if let Descr::Call { abi, .. } = op.descr
            && !self.conventions.contains(&abi)
        {
            return Some(format!("abi={}", abi.name()));
        }
        let words = op.exit_args().iter().map(|arg| arg.map_or(1, |arg| arg.ty().words()));
        if !self.capabilities.exit_tables && words.sum::<usize>() > Unit::MAX_INPUTS {
            return Some(format!("an exit of over {} values", Unit::MAX_INPUTS));
        }
        match lacking {
            Some(ty) => Some(describe(ty)),
            None => self.lack_of_form(op),
        }
    }

    /// What it lacks for the signature and the promises of an op whose types it holds.
    fn lack_of_form(&self, op: &Op) -> Option<String> {
        if self.is_version_1() && !op.promises.is_empty() {
            return Some(format!("assume={}", op.promises));
        }
        let signature = op.signature();
        match self.requires(signature) {
            None if signature.is_version_1() && !self.capabilities.narrows_version_1 => {
                Some(op.opcode.name().into())
            }
            None => Some(signature.to_string()),
            Some(required) if op.promises.contains(required) => None,
            Some(required) => Some(format!("{signature} without assume={required}")),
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

    /// The error reads on from the subject's name.
    pub(crate) fn check_steps(&self, case: &Case) -> Result<(), Invalid> {
        for step in &case.steps {
            if matches!(step, Step::Osr(_)) && !self.osr {
                return Err(unsupported(step.line(), "on-stack replacement"));
            }
            if let Some((_, unit)) = step.unit()
                && self.check_unit(unit).is_err()
            {
                // A block that nothing reaches may hold anything, and is never compiled.
                let mut reached = unit.clone();
                _ = reached.drop_unreachable_blocks();
                self.check_unit(&reached)?;
            }
        }
        Ok(())
    }

    fn check_unit(&self, unit: &Unit) -> Result<(), Invalid> {
        if let Some(input) = unit.inputs.iter().find(|input| !self.holds(input.ty())) {
            return Err(unsupported(unit.line, &describe(input.ty())));
        }
        for op in &unit.ops {
            if let Some(what) = self.lack(op) {
                return Err(unsupported(op.line, &what));
            }
        }
        Ok(())
    }
}
