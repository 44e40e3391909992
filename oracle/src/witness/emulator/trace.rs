//! A record of the instructions that a run executes, for blame to read.
//!
//! A step takes most of a kilobyte, so only a window of a long run is kept. Runs repeat exactly,
//! and another window is had by running again.

use std::ops::Range;

use unicorn_engine::{HookType, MemType, Unicorn};

use super::Engine;
use super::watch::Watch;
use crate::isa::{Isa, Registers};

/// A run with more steps gets room for its whole window at once.
const SHORT_RUN: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct Trace {
    /// The registers before each instruction of the window.
    pub steps: Vec<Registers>,
    /// The condition flags before each.
    pub flags: Vec<u64>,
    /// In the order of their steps.
    pub accesses: Vec<DataAccess>,
    /// How many instructions came before the window.
    pub skipped: usize,
    /// How many the whole run has.
    pub length: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct DataAccess {
    /// A position in [`Trace::steps`].
    pub step: usize,
    pub place: Range<u64>,
    pub is_store: bool,
}

impl Trace {
    /// Whether the run goes on behind the window.
    pub fn is_cut_short(&self) -> bool {
        self.skipped + self.steps.len() < self.length
    }

    pub fn accesses_of(&self, step: usize) -> &[DataAccess] {
        let start = self.accesses.partition_point(|access| access.step < step);
        let end = self.accesses.partition_point(|access| access.step <= step);
        &self.accesses[start..end]
    }

    /// Starts a run, with the window where it was.
    pub(super) fn restart(&mut self) {
        *self = Trace { skipped: self.skipped, ..Trace::default() };
    }
}

/// Adds the hooks that keep a window of up to `limit` steps.
pub(super) fn record(engine: &mut Engine, limit: usize) {
    let on_instruction = move |engine: &mut Unicorn<'_, Watch>, pc: u64, _| {
        let trace = &mut engine.get_data_mut().trace;
        trace.length += 1;
        if trace.length <= trace.skipped || trace.steps.len() == limit {
            return;
        }
        let mut registers = Registers { pc, ..Registers::default() };
        engine.get_data().registers.read_all(engine, &mut registers);
        let flags_id = Isa::of(engine.get_data().target).emulation.flags_id;
        let flags = flags_id.and_then(|id| engine.reg_read(id).ok()).unwrap_or(0);
        let trace = &mut engine.get_data_mut().trace;
        if trace.steps.len() == SHORT_RUN {
            // Growing by doubles would leave twice the window behind, and pass a worker's cap.
            trace.steps.reserve_exact(limit - SHORT_RUN);
        }
        trace.steps.push(registers);
        trace.flags.push(flags);
    };
    let on_access = |engine: &mut Unicorn<'_, Watch>, kind, address: u64, size: usize, _| {
        let trace = &mut engine.get_data_mut().trace;
        if !trace.steps.is_empty() && !trace.is_cut_short() {
            let place = address..address.saturating_add(size as u64);
            let step = trace.steps.len() - 1;
            trace.accesses.push(DataAccess { step, place, is_store: kind == MemType::WRITE });
        }
        true
    };
    let code = engine.get_data().code.clone();
    engine.add_code_hook(code.start, code.end, on_instruction).expect("the hook is valid");
    let accesses = HookType::MEM_READ | HookType::MEM_WRITE;
    engine.add_mem_hook(accesses, 0, u64::MAX, on_access).expect("the hook is valid");
}
