//! Works out from a greeting which of the IR's ops an adapter can be given.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use sidexit_ir::{Abi, Effect, Opcode, Promises, Signature, Target, Type};

use super::function::{checked_name, is_core_of_functions, name_of};
use super::greeting::{Entry, Greeting, Listed, Mode, Named, admits};
use crate::subject::Support;
use crate::subject::function::{Dialect, Operation, SPELLING, Spellings};

/// What the translator makes of objects, besides the core.
pub(super) const NEEDED_FOR_OBJECTS: [&str; 5] =
    ["call", "int_mul", "int_and", "int_lshift", "int_zext"];

/// What an adapter has on one target.
pub(super) struct Repertoire {
    mode: Mode,
    types: Vec<Type>,
    entries: FxHashMap<String, Vec<Entry>>,
}

impl Repertoire {
    pub fn new(greeting: &Greeting, target: Target) -> Repertoire {
        let mut entries: FxHashMap<String, Vec<Entry>> = FxHashMap::default();
        for Listed(entry) in &greeting.ops {
            if admits(&entry.targets, target) {
                entries.entry(entry.op.clone()).or_default().push(entry.clone());
            }
        }
        let types = greeting.types.iter().map(|named| named.0).collect();
        Repertoire { mode: greeting.mode, types, entries }
    }

    /// The promises that the op of this name requires on `types`, if the adapter has it there.
    fn listed(&self, name: &str, is_core: bool, types: &[Type]) -> Option<Promises> {
        if !types.iter().all(|ty| self.types.contains(ty)) {
            return None;
        }
        let entries = self.entries.get(name).map_or(&[][..], Vec::as_slice);
        if is_core && (entries.is_empty() || !types.iter().any(|ty| ty.is_wide())) {
            return Some(Promises::NONE);
        }
        let fits = |entry: &&Entry| types.iter().all(|&ty| admits(&entry.types, ty));
        entries.iter().filter(fits).map(Entry::requires).min()
    }

    /// For the mode `function`.
    fn has(&self, name: &str, types: &[Type]) -> bool {
        self.listed(name, is_core_of_functions(name), types).is_some()
    }

    fn has_operation(&self, operation: Operation, args: &[Type], result: Type) -> bool {
        let values = match operation {
            Operation::Truth | Operation::Select => &args[1..],
            Operation::Shuffle => &args[..2],
            _ => args,
        };
        let mut types = [result; 4];
        types[..values.len()].copy_from_slice(values);
        self.has(name_of(operation), &types[..=values.len()])
    }

    pub fn with_dialect<T>(&self, spellings: Spellings, work: impl FnOnce(&Dialect<'_>) -> T) -> T {
        work(&Dialect {
            spellings,
            has: &|operation, args, result| self.has_operation(operation, args, result),
            has_checked: &|operation, sign, ty| self.has(checked_name(operation, sign), &[ty]),
        })
    }

    pub fn has_objects(&self) -> bool {
        let types = |name| if name == "int_zext" { [Type::I32, Type::I64] } else { [Type::I64; 2] };
        NEEDED_FOR_OBJECTS.into_iter().all(|name| self.has(name, &types(name)))
    }

    fn can_compute(&self, signature: Signature) -> bool {
        self.with_dialect(Spellings::default(), |dialect| dialect.can_compute(signature))
    }

    /// Whether the translator can say the op in what the adapter has.
    fn can_translate(&self, signature: Signature) -> bool {
        use Opcode::*;
        let tested = signature.operands().first().copied().unwrap_or(Type::I64);
        let can_call = self.has("call", &[]);
        let has_slot = self.has("slot_address", &[]);
        match signature.opcode {
            ForceToken | GuardNotForced => has_slot,
            CallMayForce | CallReleaseGil => can_call && has_slot,
            CallAssembler => can_call && self.types.contains(&Type::I32),
            Switch => self.has("switch", &[tested]),
            GuardValue if tested.is_float() => {
                Type::int(tested.bits()).is_some_and(|bits| self.has("bitcast", &[tested, bits]))
            }
            GuardValue if tested.is_wide() => self.has("int_eq", &[tested]),
            GuardTrue | GuardFalse | Branch if tested.is_wide() => {
                self.has("int_is_true", &[tested]) || self.has("int_ne", &[tested])
            }
            opcode if opcode.name().starts_with("atomic_") => {
                self.has(opcode.name(), &signature.types().collect::<Vec<_>>())
            }
            opcode => match opcode.effect() {
                Effect::Pure | Effect::Overflow | Effect::Hint => self.can_compute(signature),
                Effect::Call => can_call,
                _ => true,
            },
        }
    }

    fn takes(&self, signature: Signature) -> Option<Promises> {
        if self.mode == Mode::Function {
            return self.can_translate(signature).then_some(Promises::NONE);
        }
        let opcode = signature.opcode;
        let types: Vec<Type> = signature.types().collect();
        self.listed(opcode.name(), Support::CORE.contains(&opcode), &types)
    }

    pub fn support(self: &Arc<Self>, greeting: &'static Greeting, target: Target) -> Support {
        let mut support = Support::core(target);
        support.targets = greeting.targets.iter().map(|named| named.0).collect();
        support.types = Type::ALL.into_iter().filter(|ty| self.types.contains(ty)).collect();
        support.conventions = Abi::ALL.into();
        support.conventions.retain(|&abi| {
            greeting.conventions.contains(&Named(abi))
                && (abi != Abi::Win64 || target == Target::X86_64)
        });
        for &opcode in Opcode::VERSION_1 {
            let mut forms = opcode.signatures(&support.types);
            forms.retain(|signature| signature.is_version_1());
            let is_taken = |&signature: &Signature| self.takes(signature) == Some(Promises::NONE);
            if !forms.is_empty() && forms.iter().all(is_taken) {
                support.ops.push(opcode);
            }
        }
        support.options = greeting.options.iter().map(|option| option.choice(target)).collect();
        if self.mode == Mode::Function {
            support.options.push(SPELLING);
        }
        support.capabilities.compiles_slowly = greeting.slow;
        support.capabilities.runs_its_code = self.mode == Mode::Run;
        support.capabilities.narrows_version_1 = true;

        let repertoire = self.clone();
        // Each answer may take a trial translation, and every op of every case is asked about.
        let answers: Mutex<FxHashMap<Signature, Option<Promises>>> = Mutex::default();
        support.with_version_2(
            |ty| greeting.holds(ty),
            move |signature| {
                let mut answers = answers.lock().ok()?;
                *answers.entry(signature).or_insert_with(|| repertoire.takes(signature))
            },
        )
    }
}
