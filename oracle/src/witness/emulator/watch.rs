//! The hooks that check each block and each access of emulated code.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sidexit_ir::Target;
use smallvec::SmallVec;
use unicorn_engine::{MemType, Unicorn};

use super::registers::RegisterIds;
use super::trace::Trace;
use crate::isa::{self, Isa};
use crate::machine::arena::PAGE;
use crate::machine::{CodeStyle, covers, in_one_of};
use crate::verdict::{Evidence, Symptom, Trap};

/// The most bytes that one instruction pushes: a pair of vector registers.
const WIDEST_PUSH: u64 = 32;

/// What the hooks know and find.
#[derive(Debug)]
pub(super) struct Watch {
    pub target: Target,
    pub registers: RegisterIds,
    pub code: Range<u64>,
    pub stack: Range<u64>,
    pub heap: [Range<u64>; 3],
    pub buffers: Vec<Range<u64>>,
    pub style: CodeStyle,
    /// The blocks of opaque code that have been decoded, each with the sizes of its pushes.
    pub vetted: FxHashMap<u64, SmallVec<[u64; 2]>>,
    /// An instruction of opaque code that Unicorn is not trusted with.
    pub unemulable: Option<String>,
    /// The address of the block that is running.
    block: u64,
    /// The lowest address of the stack that this run has touched.
    pub deepest: u64,
    /// Where the next interrupt goes on, if the harness raised it.
    pub start: Option<u64>,
    pub blocks_left: u64,
    /// How often each block has run, while that is counted.
    pub block_counts: Option<FxHashMap<Range<u64>, u64>>,
    pub trap: Option<Trap>,
    /// It stays empty unless steps are being recorded.
    pub trace: Trace,
}

impl Watch {
    pub fn new(target: Target, code: Range<u64>, stack: Range<u64>) -> Watch {
        Watch {
            target,
            registers: RegisterIds::new(&Isa::of(target).emulation),
            code,
            stack,
            heap: Default::default(),
            buffers: Vec::new(),
            style: CodeStyle::default(),
            vetted: FxHashMap::default(),
            unemulable: None,
            block: 0,
            deepest: 0,
            start: None,
            blocks_left: 0,
            block_counts: None,
            trap: None,
            trace: Trace::default(),
        }
    }

    /// Whether an instruction of the running block may be pushing `place`.
    fn pushes(&self, place: &Range<u64>, stack_pointer: u64) -> bool {
        self.vetted.get(&self.block).into_iter().flatten().any(|&size| {
            let start = stack_pointer.wrapping_sub(size);
            covers(&(start..start.wrapping_add(WIDEST_PUSH)), place)
        })
    }
}

fn stop(engine: &mut Unicorn<'_, Watch>, trap: Trap) {
    engine.get_data_mut().trap.get_or_insert(trap);
    _ = engine.emu_stop();
}

pub(super) fn on_interrupt(engine: &mut Unicorn<'_, Watch>, _number: u32) {
    match engine.get_data_mut().start.take() {
        Some(start) => _ = engine.set_pc(start),
        None => stop(engine, Trap::new(Symptom::Crash, "the code faults (EXCEPTION)")),
    }
}

pub(super) fn on_block(engine: &mut Unicorn<'_, Watch>, address: u64, size: u32) {
    let watch = engine.get_data_mut();
    watch.block = address;
    if let Some(counts) = &mut watch.block_counts {
        *counts.entry(address..address + u64::from(size)).or_default() += 1;
    }
    watch.blocks_left = watch.blocks_left.saturating_sub(1);
    if watch.blocks_left == 0 {
        stop(engine, Trap::hang());
    } else if matches!(watch.style, CodeStyle::Opaque) && !watch.vetted.contains_key(&address) {
        vet(engine, address..address + u64::from(size.max(1)));
    }
}

/// Decodes a block of opaque code before it first runs.
fn vet(engine: &mut Unicorn<'_, Watch>, block: Range<u64>) {
    let watch = engine.get_data();
    let target = watch.target;
    // Unicorn ends a block in the middle of an instruction that it does not know.
    let end = (block.end + Isa::of(target).longest_instruction as u64).min(watch.code.end);
    let code = engine.mem_read_as_vec(block.start, (end - block.start) as usize);
    let mut pushes = SmallVec::new();
    for instruction in isa::instructions(target, &code.unwrap_or_default(), block.start) {
        if instruction.address >= block.end {
            break;
        }
        if !instruction.is_emulable() {
            engine.get_data_mut().unemulable = Some(instruction.text());
            return stop(engine, Trap::new(Symptom::Crash, "the code cannot be emulated"));
        }
        pushes.extend(instruction.pushed_bytes());
    }
    engine.get_data_mut().vetted.insert(block.start, pushes);
}

/// What is wrong with an access.
struct Objection {
    symptom: Symptom,
    evidence: Evidence,
    /// Reads on from "the code reads 8 bytes".
    place: String,
}

impl Objection {
    fn bad_access(evidence: Evidence, place: impl Into<String>) -> Objection {
        Objection { symptom: Symptom::BadAccess, evidence, place: place.into() }
    }
}

pub(super) fn on_access(
    engine: &mut Unicorn<'_, Watch>,
    kind: MemType,
    address: u64,
    size: usize,
    value: i64,
) -> bool {
    let watch = engine.get_data();
    let place = address..address + size as u64;
    let stored = (kind == MemType::WRITE).then_some(value as u64);
    let checked = if covers(&watch.stack, &place) {
        let checked = check_stack_access(engine, &place, stored);
        engine.get_data_mut().deepest = watch.deepest.min(address);
        checked
    } else if watch.heap.iter().any(|space| covers(space, &place))
        || in_one_of(&watch.buffers, &place)
    {
        Ok(())
    } else {
        Err(Objection::bad_access(Evidence::Unspecific, "outside every object and buffer"))
    };
    if let Err(Objection { symptom, evidence, place }) = checked {
        let verb = if stored.is_some() { "writes" } else { "reads" };
        let cause = format!("the code {verb} {size} bytes {place}");
        stop(engine, Trap { symptom, evidence, cause });
    }
    true
}

/// Checks an access to the stack, which stores `stored` or else reads.
fn check_stack_access(
    engine: &Unicorn<'_, Watch>,
    place: &Range<u64>,
    stored: Option<u64>,
) -> Result<(), Objection> {
    let watch = engine.get_data();
    let convention = &Isa::of(watch.target).convention;
    let stack = watch.registers.read_int(engine, convention.stack_pointer);
    if convention.faults_on_misaligned_stack && !stack.is_multiple_of(convention.stack_step) {
        // The hardware faults here, and Unicorn does not.
        return Err(Objection {
            symptom: Symptom::Convention,
            evidence: Evidence::MisalignedStack,
            place: "of a stack that is not aligned to 16 bytes".into(),
        });
    }
    let outside_frame = |base: usize, value: u64| {
        let offset = place.start.wrapping_sub(value) as i64;
        let place = format!("at {}{offset:+}, outside its frame", convention.name(base));
        Err(Objection::bad_access(Evidence::OutsideFrame, place))
    };
    let CodeStyle::Described { stubs } = &watch.style else {
        if place.start + convention.red_zone >= stack || watch.pushes(place, stack) {
            return Ok(());
        }
        return outside_frame(convention.stack_pointer, stack);
    };

    let frame = watch.registers.read_int(engine, convention.frame_pointer);
    let moves_links = || match stored {
        Some(link) => {
            covers(&(stack.wrapping_sub(convention.pushed_links)..stack), place)
                && (link == frame || watch.code.contains(&link))
        }
        None => covers(&(frame..frame.wrapping_add(convention.pushed_links)), place),
    };
    if !(covers(&(stack..frame), place) || stubs.contains(&watch.block) || moves_links()) {
        return outside_frame(convention.frame_pointer, frame);
    }
    if place.start + PAGE < watch.deepest {
        let place =
            "so far below all that it has touched that it could miss the stack's guard page";
        return Err(Objection::bad_access(Evidence::PastGuardPage, place));
    }
    Ok(())
}
