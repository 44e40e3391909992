//! The VM around compiled code: its heap, its helpers, and the outcome that it reads from them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Answer, Data, Helper, Run, Settings};
use sidexit_ir::layout::ITEMS_OFFSET;
use sidexit_ir::{Const, ExitId, GlobalId, Item, Layouts, Literal, Operand, Type};

use super::arena::{self, GuestMemory};
use super::{Activation, Collector, HelperCall, Image, POISON, Placement, context};
use crate::outcome::{Datum, Numbering, Outcome};
use crate::verdict::{Symptom, Trap};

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

    /// Objects may move only under code that has stack maps.
    pub fn reset(&mut self, settings: &Settings, may_move: bool) {
        self.memory.strayed.set(None);
        self.answers.clear();
        self.collector.reset(&mut self.memory, settings, may_move);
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

    /// Starts a run, and gives the number of words that its inputs take. Above the bits of each
    /// input lies poison, which the code must ignore.
    pub fn begin(&mut self, placement: &Placement, run: &Run, outcome: &mut Outcome) -> usize {
        outcome.clear();
        self.memory.set_context_word(context::EXCEPTION, 0);
        let mut position = 0;
        for &arg in &run.args {
            let input = match arg {
                Operand::Wide(literal) => literal,
                _ => Const::new(arg.ty(), placement.bits(arg)).into(),
            };
            let mut bits_left = arg.ty().bits();
            for &word in input.words() {
                let dirt = POISON & u64::MAX.unbounded_shl(bits_left);
                self.memory.set_context_word(context::word(position), word | dirt);
                position += 1;
                bits_left = bits_left.saturating_sub(64);
            }
        }
        position
    }

    pub fn check_addresses(&self) -> Result<(), Trap> {
        if self.memory.strayed.take().is_some() {
            let cause = "the runtime is led to an address outside the case's memory";
            return Err(Trap::new(Symptom::Crash, cause));
        }
        Ok(())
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

    /// A value as an outcome holds it.
    fn datum(&mut self, layouts: &Layouts, value: Const, identity: Identity) -> Datum {
        if value.ty != Type::Ref || value.bits == 0 {
            return Datum::Bits(value);
        }
        if value.bits & 1 == 1 && self.memory.region(&arena::STACK).contains(&value.bits) {
            return Datum::Token;
        }
        match (self.collector.object(&self.memory, layouts, value.bits), identity) {
            (None, _) => Datum::Dangling,
            (Some(_), Identity::Kept) => self.numbering.number(value.bits),
            (Some(object), Identity::Dropped) => Datum::SomeObject(object.class),
        }
    }

    fn exit_datum(
        &mut self,
        layouts: &Layouts,
        value: Option<Literal>,
        identity: Identity,
    ) -> Datum {
        let Some(literal) = value else { return Datum::Hole };
        match literal.to_const() {
            Some(constant) => self.datum(layouts, constant, identity),
            None => literal.into(),
        }
    }

    /// Runs a helper or an external function, and gives the word that it returns, with poison
    /// above a narrow result.
    pub fn call_helper(
        &mut self,
        image: &Image,
        call: &HelperCall,
        args: &[Const],
        frames: &mut dyn Activation,
        outcome: &mut Outcome,
    ) -> Result<u64, Trap> {
        let Image { layouts, placement, .. } = image;
        outcome.start_call(call.function);
        for &arg in args {
            outcome.arguments.push(self.datum(layouts, arg, Identity::Dropped));
        }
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
                for value in frames.force(&mut self.memory, args[0].bits)? {
                    outcome.arguments.push(self.exit_datum(layouts, value, Identity::Dropped));
                }
            }
            Helper::Raise | Helper::Force => {}
        }
        Ok(POISON)
    }

    /// Records how the run ended. A minor collection comes first, so that a missed barrier shows.
    pub fn end(
        &mut self,
        image: &Image,
        exit: ExitId,
        values: &[Option<Literal>],
        outcome: &mut Outcome,
    ) -> Result<(), Trap> {
        let Image { layouts, placement, .. } = image;
        let references = values.iter().flatten().filter(|value| value.ty() == Type::Ref);
        let mut roots: Vec<u64> = references.map(|root| root.words()[0]).collect();
        self.collector.collect_young(&mut self.memory, layouts, &mut roots)?;

        self.numbering.clear();
        for (_, place) in &placement.fixed {
            self.numbering.number(place.start);
        }
        outcome.exit = Some(exit);
        let mut roots = roots.into_iter();
        for &(mut value) in values {
            if value.is_some_and(|value| value.ty() == Type::Ref) {
                value = roots.next().map(|moved| Const::new(Type::Ref, moved).into());
            }
            outcome.values.push(self.exit_datum(layouts, value, Identity::Kept));
        }
        let exception = Const::new(Type::Ref, self.memory.context_word(context::EXCEPTION));
        outcome.exception = self.datum(layouts, exception, Identity::Kept);
        while let Some(address) = self.numbering.next() {
            self.record_object(layouts, address, outcome)?;
        }
        for buffer in &placement.buffers {
            outcome.buffers.extend_from_slice(self.memory.bytes(buffer.clone()));
        }
        self.check_addresses()
    }

    fn record_object(
        &mut self,
        layouts: &Layouts,
        address: u64,
        outcome: &mut Outcome,
    ) -> Result<(), Trap> {
        let Some(object) = self.collector.object(&self.memory, layouts, address) else {
            let cause = "the header of a fixed object is overwritten";
            return Err(Trap::new(Symptom::BadAccess, cause));
        };
        if let Some(item) = object.class.item().filter(|item| item.value_type() == Type::I64) {
            let start = address + u64::from(ITEMS_OFFSET);
            let end = start + object.len * u64::from(item.size());
            outcome.bytes.extend_from_slice(self.memory.bytes(start..end));
        } else {
            for (slot, item) in object.slots(layouts) {
                let value = extended(item, self.memory.read(slot));
                outcome.cells.push(self.datum(layouts, value, Identity::Kept));
            }
        }
        outcome.end_object(object.class);
        Ok(())
    }
}

/// Whether an outcome says which object a reference points to, or only its class.
#[derive(Clone, Copy)]
enum Identity {
    Kept,
    Dropped,
}

/// The item in the low bytes of `word`.
fn extended(item: Item, word: u64) -> Const {
    let spare = 64 - 8 * item.size();
    let top = word << spare;
    let bits = if item.is_signed() { (top as i64 >> spare) as u64 } else { top >> spare };
    Const::new(item.value_type(), bits)
}

fn weigh(call: &HelperCall, args: &[Const]) -> u64 {
    let truncated = |value: f64| if value.abs() < 2f64.powi(63) { value as i64 } else { i64::MIN };
    let weight = |arg: &Const| match arg.ty {
        Type::I64 | Type::I32 => arg.signed(),
        Type::F64 => truncated(f64::from_bits(arg.bits)),
        Type::F32 => truncated(f32::from_bits(arg.bits as u32).into()),
        Type::Ref => (arg.bits != 0).into(),
        Type::Wide(_) => unreachable!("no call passes a wide value"),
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
