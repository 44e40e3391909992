//! The failing step alone: the functions as they stand then, and the memory that earlier runs left.
//!
//! Compiled code holds the addresses of buffers and helpers as constants. The harness has them at
//! other addresses in each process, so the case is translated again, for fixed ones.

use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use sidexit_ir::case::{Case, Run, Step};
use sidexit_ir::{Const, Literal, Opcode, Operand, Target};

use super::needs_running;
use crate::machine::code::CodeMemory;
use crate::machine::{GATE_SIZE, Gate, HelperCall, Image, POISON, Placement, context};
use crate::outcome::Outcome;
use crate::subject::{Runtime, Source, Translation};
use crate::verdict::{Finding, Symptom};
use crate::witness::interpreter::{Interpreter, Limits};

/// Like the harness's addresses it needs more than 32 bits, and every target can map it.
const ARENA: u64 = 0x20_0000_0000;
/// The words that hold the loops' entries, for `call_assembler`.
const CELLS: u64 = ARENA + context::SIZE;
/// Where the functions' argument points. It is aligned as it is in the harness.
pub(super) const WORDS: u64 = ARENA + context::word(0);
/// Where the linker puts the ways into the helpers.
pub(super) const HELPERS: u64 = 0x400_0000;

pub(super) struct Scene {
    pub target: Target,
    pub source: Source,
    /// `None` if the compiler fails before there is code to run.
    pub run: Option<FailingRun>,
}

pub(super) struct FailingRun {
    /// The number of the function that is called.
    pub function: usize,
    pub inputs: Vec<Literal>,
    /// No exit and no call takes more words.
    pub word_count: usize,
    pub buffers: Vec<Range<u64>>,
    /// The bytes of the buffers before the run, one after the other.
    pub bytes_before: Vec<u8>,
    /// The address of each cell, and the number of the function that it holds.
    pub cells: Vec<(u64, usize)>,
    /// Each with the address at which the code calls it.
    pub helpers: Vec<(u64, HelperCall)>,
    /// The interpreter's.
    pub outcome: Outcome,
    /// Whether only a check of the registers shows the bug.
    pub breaks_convention: bool,
}

impl Scene {
    /// `case` ends with the step of `finding`, if that is known.
    pub fn new(case: &Case, finding: &Finding, max_steps: u64) -> Result<Scene> {
        let target = case.settings.options.target;
        let mut image = Image::new(CodeMemory::new()?, Placement::new(ARENA, HELPERS));
        image.reset(target);
        let mut translation = Translation::new(&case.settings, &mut Runtime::new(&mut image))?;
        let mut compiled = Vec::new();
        for step in &case.steps {
            declare(&mut image, step);
            if finding.symptom != Symptom::WorkerDied {
                compiled.clear();
            }
            compiled.extend(translation.step(step, &mut Runtime::new(&mut image))?);
        }
        let run = match case.steps.last() {
            Some(Step::Run(run)) if needs_running(finding) => run,
            _ => return Ok(Scene { target, source: translation.source(&compiled), run: None }),
        };

        let function = translation.newest[&run.target];
        let mut functions = vec![function];
        let mut cells = Vec::new();
        if case.ops().any(|op| op.opcode == Opcode::CallAssembler) {
            functions = translation.newest.values().copied().collect();
            for (id, &number) in &translation.newest {
                cells.push((image.functions.cells[id], number));
            }
        }
        let Replay { bytes_before, outcome } = replay(case, &image.placement, max_steps)?;
        let run = FailingRun {
            function,
            inputs: inputs(run, &image.placement),
            word_count: word_count(case),
            buffers: image.placement.buffers.clone(),
            bytes_before,
            cells,
            helpers: helpers(&image.placement),
            outcome,
            breaks_convention: finding.symptom == Symptom::Convention,
        };
        Ok(Scene { target, source: translation.source(&functions), run: Some(run) })
    }
}

impl FailingRun {
    /// The words on entry. As in the harness, all bits that mean nothing are poison.
    pub fn words(&self) -> Vec<u64> {
        let mut words = Vec::new();
        for input in &self.inputs {
            let mut bits_left = input.ty().bits();
            for &word in input.words() {
                words.push(word | (POISON & u64::MAX.unbounded_shl(bits_left)));
                bits_left = bits_left.saturating_sub(64);
            }
        }
        words.resize(self.word_count, POISON);
        words
    }

    /// The address and the value of each byte that is not zero, given those of all buffers.
    pub fn set_bytes<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = (u64, u8)> + 'a {
        let addresses = self.buffers.iter().cloned().flatten();
        addresses.zip(bytes.iter().copied()).filter(|&(_, byte)| byte != 0)
    }

    pub fn exit_number(&self) -> u32 {
        self.outcome.exit.expect("the interpreter has left").0
    }
}

fn declare(image: &mut Image, step: &Step) {
    match *step {
        Step::Struct { parent, ref fields, .. } => image.declare_struct(parent, fields),
        Step::Data { id, data, .. } => _ = image.place(id, data),
        Step::Loop { id, .. } => {
            image.functions.cells.insert(id, CELLS + 8 * u64::from(id.0));
        }
        _ => {}
    }
}

struct Replay {
    bytes_before: Vec<u8>,
    outcome: Outcome,
}

/// Interprets the case, whose last step is a run.
fn replay(case: &Case, placement: &Placement, max_steps: u64) -> Result<Replay> {
    let limits = Limits { max_steps, portable: false };
    let mut interpreter = Interpreter::default();
    let mut replay = Replay { bytes_before: Vec::new(), outcome: Outcome::default() };
    for (index, step) in case.steps.iter().enumerate() {
        let address = match *step {
            Step::Data { id, .. } => placement.address(id).context("a buffer has no address")?,
            _ => 0,
        };
        interpreter.declare(step, index, address);
        if let Step::Run(run) = step {
            replay.bytes_before = std::mem::take(&mut replay.outcome.buffers);
            interpreter
                .run(&case.steps, run, limits, &mut (), Some(&mut replay.outcome))
                .map_err(|invalid| anyhow!("with its buffers elsewhere, {}", invalid.cause))?;
        }
    }
    Ok(replay)
}

fn inputs(run: &Run, placement: &Placement) -> Vec<Literal> {
    let address = |arg: Operand| Const::new(arg.ty(), placement.bits(arg)).into();
    run.args.iter().map(|&arg| arg.literal().unwrap_or_else(|| address(arg))).collect()
}

fn word_count(case: &Case) -> usize {
    let inputs = case.units().map(|(_, unit)| &unit.inputs);
    let inputs = inputs.map(|inputs| inputs.iter().map(|input| input.ty().words()).sum::<usize>());
    let exits = case.ops().filter_map(|op| op.exit.as_deref());
    let exits = exits.map(|exit| exit.args.iter().flatten().map(|arg| arg.ty().words()).sum());
    inputs.chain(exits).max().unwrap_or(0)
}

fn helpers(placement: &Placement) -> Vec<(u64, HelperCall)> {
    let mut helpers = Vec::new();
    let mut address = HELPERS;
    while let Some(gate) = placement.gate_at(address) {
        if let Gate::Helper(call) = gate {
            helpers.push((address, call.clone()));
        }
        address += GATE_SIZE;
    }
    helpers
}
