//! The hooks that check each block and each access of emulated code.

use std::ops::Range;

use rustc_hash::FxHashSet;
use sidexit_backend::{AddressSpace, Target};
use unicorn_engine::{MemType, Unicorn};

use super::cpu::Model;
use crate::verdict::Symptom;
use crate::witness::arena::PAGE;
use crate::witness::decode;
use crate::witness::machine::{Convention, Registers, Trap};

/// What the x86-64 System V convention lets a function use below its stack pointer.
const RED_ZONE: u64 = 128;

/// What the hooks know and find.
#[derive(Debug)]
pub(super) struct Watch {
    pub model: Model,
    pub space: AddressSpace,
    pub stack: Range<u64>,
    pub heap: [Range<u64>; 3],
    pub buffers: Vec<Range<u64>>,
    /// Another compiler's code has frames of its own design, and data among its instructions.
    pub is_foreign: bool,
    /// The blocks of such code that Unicorn may run, and an instruction of it that it may not.
    pub vetted: FxHashSet<u64>,
    pub unemulable: Option<String>,
    /// The lowest address of the stack that this run has touched.
    pub deepest: u64,
    /// Where the next interrupt goes on, if the harness raised it.
    pub start: Option<u64>,
    pub in_stubs: bool,
    pub blocks_left: u64,
    pub trap: Option<Trap>,
    /// The registers before each instruction, if they are being recorded.
    pub steps: Vec<Registers>,
}

impl Watch {
    pub fn new(model: Model, space: AddressSpace, stack: Range<u64>) -> Watch {
        let (heap, buffers, is_foreign, vetted, unemulable) = Default::default();
        let (deepest, start, in_stubs, blocks_left, trap, steps) = Default::default();
        Watch {
            model,
            space,
            stack,
            heap,
            buffers,
            is_foreign,
            vetted,
            unemulable,
            deepest,
            start,
            in_stubs,
            blocks_left,
            trap,
            steps,
        }
    }
}

fn stop(engine: &mut Unicorn<'_, Watch>, symptom: Symptom, cause: String) {
    engine.get_data_mut().trap.get_or_insert(Trap { symptom, cause });
    _ = engine.emu_stop();
}

pub(super) fn on_interrupt(engine: &mut Unicorn<'_, Watch>, _number: u32) {
    match engine.get_data_mut().start.take() {
        Some(start) => _ = engine.set_pc(start),
        None => stop(engine, Symptom::Crash, "the code faults (EXCEPTION)".into()),
    }
}

pub(super) fn on_block(engine: &mut Unicorn<'_, Watch>, address: u64, size: u32) {
    let watch = engine.get_data_mut();
    watch.in_stubs = watch.space.stubs.contains(&address);
    watch.blocks_left = watch.blocks_left.saturating_sub(1);
    if watch.blocks_left == 0 {
        stop(engine, Symptom::Hang, "the code does not stop".into());
    } else if watch.is_foreign && watch.vetted.insert(address) {
        let (target, code) = (
            watch.model.target,
            engine.mem_read_as_vec(address, size as usize).unwrap_or_default(),
        );
        let unlisted = decode::instructions(target, &code, address)
            .find(|instruction| !instruction.is_emulable());
        if let Some(instruction) = unlisted {
            engine.get_data_mut().unemulable = Some(instruction.text());
        }
    }
}

pub(super) fn on_access(
    engine: &mut Unicorn<'_, Watch>,
    kind: MemType,
    address: u64,
    size: usize,
    value: i64,
) -> bool {
    let (watch, place, writes) =
        (engine.get_data(), address..address + size as u64, kind == MemType::WRITE);
    let objection = if covers(&watch.stack, &place) {
        let objection = stack_objection(engine, &place, writes.then_some(value as u64));
        engine.get_data_mut().deepest = watch.deepest.min(address);
        objection
    } else {
        let buffer =
            watch.buffers[..watch.buffers.partition_point(|buffer| buffer.start <= address)].last();
        let is_owned = watch.heap.iter().chain(buffer).any(|region| covers(region, &place));
        (!is_owned).then(|| (Symptom::BadAccess, "outside every object and buffer".into()))
    };
    if let Some((symptom, place)) = objection {
        stop(
            engine,
            symptom,
            format!("the code {} {size} bytes {place}", if writes { "writes" } else { "reads" }),
        );
    }
    true
}

fn covers(region: &Range<u64>, place: &Range<u64>) -> bool {
    region.start <= place.start && place.end <= region.end
}

/// What is wrong with an access to the stack, which stores `stored` or else reads.
fn stack_objection(
    engine: &Unicorn<'_, Watch>,
    place: &Range<u64>,
    stored: Option<u64>,
) -> Option<(Symptom, String)> {
    let (watch, convention) = (engine.get_data(), Convention::of(engine.get_data().model.target));
    let [stack, frame] = [convention.stack_pointer, convention.frame_pointer]
        .map(|reg| watch.model.read(engine, reg));
    // x86-64 pushes and pops the two links one by one, and AArch64 as a pair.
    let is_paired = watch.model.target == Target::Aarch64;
    let links = if is_paired { 16 } else { 8 };
    let is_allowed = match stored {
        _ if watch.is_foreign => place.start + if is_paired { 512 } else { RED_ZONE } >= stack,
        _ if watch.in_stubs || covers(&(stack..frame), place) => true,
        Some(link) => {
            covers(&(stack.wrapping_sub(links)..stack), place)
                && (link == frame || watch.space.code.contains(&link))
        }
        None => covers(&(frame..frame.wrapping_add(links)), place),
    };
    if is_paired && !stack.is_multiple_of(16) {
        // The hardware faults here, and Unicorn does not.
        Some((Symptom::Convention, "of a stack that is not aligned to 16 bytes".into()))
    } else if !is_allowed {
        let (base, offset) =
            (convention.name(convention.frame_pointer), place.start.wrapping_sub(frame) as i64);
        Some((Symptom::BadAccess, format!("at {base}{offset:+}, outside its frame")))
    } else {
        let place_text =
            "so far below all that it has touched that it could miss the stack's guard page";
        (place.start + PAGE < watch.deepest && !watch.is_foreign)
            .then(|| (Symptom::BadAccess, place_text.into()))
    }
}
