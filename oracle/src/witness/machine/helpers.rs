//! The VM around compiled code: its heap, its helpers, and the outcome that it reads from them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sidexit_backend::{Jit, Memory, context};
use sidexit_ir::case::{Answer, Data, Helper, Run, Settings};
use sidexit_ir::layout::ITEMS_OFFSET;
use sidexit_ir::{Const, ExitId, GlobalId, Item, Layouts, Operand, Type};

use super::convention::POISON;
use super::linker::HelperCall;
use super::{Collector, Placement, Trap, argument_word};
use crate::outcome::{Datum, Numbering, Outcome};
use crate::verdict::Symptom;
use crate::witness::arena::GuestMemory;

pub(crate) type UpdateRoots<'a> = dyn FnMut(&mut GuestMemory, &mut [u64]) -> Result<(), Trap> + 'a;

/// The frames of the code that has called out.
pub(crate) trait Activation {
    /// Lets `update` change every live reference.
    fn update_roots(
        &mut self,
        memory: &mut GuestMemory,
        update: &mut UpdateRoots<'_>,
    ) -> Result<(), Trap>;
    /// Forces the frame of `token`, and gives the values that it read there.
    fn force(&mut self, memory: &mut GuestMemory, token: u64) -> Result<Vec<Option<Const>>, Trap>;
}

#[derive(Debug)]
pub(crate) struct World {
    pub memory: GuestMemory,
    pub collector: Collector,
    numbering: Numbering,
    /// Each external function's answers, and how many calls it has had since it got them.
    answers: FxHashMap<GlobalId, (Vec<Answer>, usize)>,
}

impl World {
    pub fn new(memory: GuestMemory) -> World {
        World {
            memory,
            collector: Collector::default(),
            numbering: Numbering::default(),
            answers: FxHashMap::default(),
        }
    }

    pub fn reset(&mut self, settings: &Settings) {
        self.memory.strayed.set(None);
        self.answers.clear();
        self.collector.reset(&mut self.memory, settings);
    }

    pub fn add_data(&mut self, place: Range<u64>, data: Data) {
        match data.object() {
            None => self.memory.bytes_mut(place).fill(0),
            Some((class, len)) => self.collector.add_fixed(&mut self.memory, place, class, len),
        }
    }

    pub fn set_answers(&mut self, function: GlobalId, answers: &[Answer]) {
        self.answers.insert(function, (answers.to_vec(), 0));
    }

    /// Plays an external function, and gives the bits of its result.
    fn answer(&mut self, placement: &Placement, function: GlobalId) -> u64 {
        let Some((answers, calls)) = self.answers.get_mut(&function) else { return 0 };
        *calls += 1;
        match answers.get(*calls - 1).or(answers.last()) {
            None => 0,
            Some(&Answer::Give(constant)) => placement.bits(constant),
            Some(&Answer::Raise(exception)) => {
                self.memory.set_context_word(
                    context::EXCEPTION,
                    placement.bits(Operand::Global(exception, Type::Ref)),
                );
                0
            }
        }
    }

    pub fn begin(&mut self, placement: &Placement, run: &Run, outcome: &mut Outcome) {
        outcome.clear();
        self.memory.set_context_word(context::EXCEPTION, 0);
        self.memory.set_context_word(context::FRAME, 0);
        for (position, &arg) in run.args.iter().enumerate() {
            self.memory
                .set_context_word(context::argument(position), argument_word(placement, arg));
        }
    }

    pub fn check_addresses(&self) -> Result<(), Trap> {
        self.memory.strayed.take().map_or(Ok(()), |_| {
            Err(Trap::new(
                Symptom::Crash,
                "the runtime is led to an address outside the case's memory",
            ))
        })
    }

    pub fn allocate(
        &mut self,
        layouts: &Layouts,
        size: u64,
        frames: &mut dyn Activation,
    ) -> Result<u64, Trap> {
        let mut object = 0;
        frames.update_roots(&mut self.memory, &mut |memory, roots| {
            self.collector.allocate(memory, layouts, roots, size).map(|address| object = address)
        })?;
        Ok(object)
    }

    pub fn write_barrier(&mut self, layouts: &Layouts, object: u64) -> Result<(), Trap> {
        self.collector.remember(&mut self.memory, layouts, object)
    }

    /// A value as an outcome holds it. Only `numbered` references keep their identity.
    fn datum(&mut self, layouts: &Layouts, value: Option<Const>, numbered: bool) -> Datum {
        match value {
            None => Datum::Hole,
            Some(value) if value.ty != Type::Ref || value.bits == 0 => Datum::Bits(value),
            Some(value)
                if value.bits & 1 == 1
                    && self.memory.region(&crate::witness::arena::STACK).contains(&value.bits) =>
            {
                Datum::Token
            }
            Some(value) => match self.collector.object(&self.memory, layouts, value.bits) {
                None => Datum::Dangling,
                Some(_) if numbered => self.numbering.number(value.bits),
                Some(object) => Datum::SomeObject(object.class),
            },
        }
    }

    /// Runs a helper or an external function, and gives the word that it returns, with poison above a narrow result.
    pub fn call_helper(
        &mut self,
        jit: &Jit<Placement>,
        call: &HelperCall,
        args: &[Const],
        frames: &mut dyn Activation,
        outcome: &mut Outcome,
    ) -> Result<u64, Trap> {
        let (layouts, placement) = (jit.layouts(), jit.linker());
        outcome.start_call(call.function);
        outcome.arguments.extend(args.iter().map(|&arg| self.datum(layouts, Some(arg), false)));
        let Some(helper) = Helper::ALL.get(call.function.index()) else {
            frames.update_roots(&mut self.memory, &mut |memory, roots| {
                self.collector.collect_young(memory, layouts, roots)
            })?;
            return Ok(with_dirt(call, self.answer(placement, call.function)));
        };
        match helper {
            Helper::Weigh => return Ok(with_dirt(call, weigh(call, args))),
            Helper::Poke => {
                let place = args[0].bits..args[0].bits.wrapping_add(8);
                if !placement.in_buffer(&place) {
                    return Err(Trap::new(
                        Symptom::BadAccess,
                        "@poke is given an address outside every buffer",
                    ));
                }
                self.memory.bytes_mut(place).copy_from_slice(&args[1].bits.to_le_bytes());
            }
            Helper::Raise if args[0].bits != 0 => {
                self.memory.set_context_word(context::EXCEPTION, args[0].bits)
            }
            Helper::Collect => {
                let fixed = || placement.fixed.iter().map(|(_, place)| place.start);
                frames.update_roots(&mut self.memory, &mut |memory, roots| {
                    self.collector.collect_all(memory, layouts, roots, fixed())
                })?;
            }
            Helper::Force if args[1].bits != 0 => {
                let read = frames.force(&mut self.memory, args[0].bits)?;
                outcome
                    .arguments
                    .extend(read.into_iter().map(|value| self.datum(layouts, value, false)));
            }
            Helper::Raise | Helper::Force => {}
        }
        Ok(POISON)
    }

    /// Records how the run ended. A minor collection comes first, so that a missed barrier shows.
    pub fn end(
        &mut self,
        jit: &Jit<Placement>,
        exit: ExitId,
        values: &[Option<Const>],
        outcome: &mut Outcome,
    ) -> Result<(), Trap> {
        let (layouts, placement) = (jit.layouts(), jit.linker());
        let is_reference = |value: &Const| value.ty == Type::Ref;
        let mut roots: Vec<u64> =
            values.iter().flatten().copied().filter(is_reference).map(|root| root.bits).collect();
        self.collector.collect_young(&mut self.memory, layouts, &mut roots)?;
        let mut roots = roots.into_iter();

        self.numbering.clear();
        placement.fixed.iter().for_each(|(_, place)| _ = self.numbering.number(place.start));
        outcome.exit = Some(exit);
        for value in values {
            let moved = value.map(|value| {
                if is_reference(&value) {
                    Const { bits: roots.next().unwrap_or(0), ..value }
                } else {
                    value
                }
            });
            outcome.values.push(self.datum(layouts, moved, true));
        }
        outcome.exception = self.datum(
            layouts,
            Some(Const::new(Type::Ref, self.memory.context_word(context::EXCEPTION))),
            true,
        );
        while let Some(address) = self.numbering.next() {
            let object =
                self.collector.object(&self.memory, layouts, address).ok_or_else(|| {
                    Trap::new(Symptom::BadAccess, "the header of a fixed object is overwritten")
                })?;
            if let Some(item) = object.class.item().filter(|item| item.value_type() == Type::I64) {
                let items = address + u64::from(ITEMS_OFFSET);
                outcome.bytes.extend_from_slice(
                    self.memory.bytes(items..items + object.len * u64::from(item.size())),
                );
            } else {
                outcome.cells.extend(object.slots(layouts).map(|(slot, item)| {
                    self.datum(layouts, Some(extended(item, self.memory.read(slot))), true)
                }));
            }
            outcome.end_object(object.class);
        }
        placement.buffers.iter().for_each(|buffer| {
            outcome.buffers.extend_from_slice(self.memory.bytes(buffer.clone()))
        });
        self.check_addresses()
    }
}

/// The item in the low bytes of `word`.
fn extended(item: Item, word: u64) -> Const {
    let spare = 64 - 8 * item.size();
    Const::new(
        item.value_type(),
        if item.is_signed() {
            ((word << spare) as i64 >> spare) as u64
        } else {
            word << spare >> spare
        },
    )
}

fn weigh(call: &HelperCall, args: &[Const]) -> u64 {
    let truncated = |value: f64| if value.abs() < 2f64.powi(63) { value as i64 } else { i64::MIN };
    let weight = |arg: &Const| match arg.ty {
        Type::I64 | Type::I32 | Type::Wide(_) => arg.signed(),
        Type::F64 => truncated(f64::from_bits(arg.bits)),
        Type::F32 => truncated(f32::from_bits(arg.bits as u32).into()),
        Type::Ref => (arg.bits != 0).into(),
    };
    let sum = args
        .iter()
        .map(weight)
        .zip(1..)
        .fold(0i64, |sum, (weight, position)| sum.wrapping_add(weight.wrapping_mul(position)));
    match call.result {
        Some(Type::F64) => (sum as f64).to_bits(),
        Some(Type::F32) => (sum as f64 as f32).to_bits().into(),
        _ => sum as u64,
    }
}

/// Puts poison above the bits that the call's result has.
fn with_dirt(call: &HelperCall, bits: u64) -> u64 {
    let mask = call
        .ret
        .map_or(call.result.map_or(0, Type::mask), |item| u64::MAX >> (64 - 8 * item.size()));
    bits & mask | POISON & !mask
}
