//! Replays a case on the selected code, beside the interpreter. The heap and the helpers are the
//! machine's.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_backend::inspect::Inspected;
use sidexit_backend::mir::{Role, VReg};
use sidexit_backend::simulate::{Frames, Host, Simulator, Stop};
use sidexit_ir::case::{Case, Run, Step};
use sidexit_ir::{Const, Entry, ExitId, LoopId, Unit};

use super::{Investigator, MAX_TRACE};
use crate::machine::arena::{self, GuestMemory};
use crate::machine::{Activation, Gate, Image, UpdateRoots, Values, World, context, values_of};
use crate::outcome::Outcome;
use crate::verdict::Trap;
use crate::witness::interpreter::Limits;

/// The simulator about to run one instruction.
#[derive(Clone, Debug)]
pub(super) struct Visit {
    pub unit: usize,
    pub inst: usize,
    /// The values of this instruction's operands, in order.
    pub operands: Vec<u64>,
    /// What the instruction before it in the unit defined, if that ran last.
    pub previous_result: Option<u64>,
}

/// How the selected code parts from the interpreter.
#[derive(Debug)]
pub(super) enum Parting {
    Stops(Stop),
    /// It reaches its end with another outcome, which this describes.
    Differs(String),
}

impl fmt::Display for Parting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Parting::Stops(stop) => stop.fmt(f),
            Parting::Differs(difference) => f.write_str(difference),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Simulated {
    pub parting: Option<Parting>,
    /// The step of the last run simulated, and a window of its instructions.
    pub step: usize,
    pub visits: Vec<Visit>,
}

impl Simulated {
    /// Whether the run may go on behind the window.
    pub fn is_cut_short(&self) -> bool {
        self.visits.len() == MAX_TRACE
    }
}

impl Investigator {
    /// Compiles the case afresh, and runs its selected code until that first parts from the
    /// interpreter.
    pub(super) fn simulate(&mut self, case: &Case) -> Simulated {
        self.simulate_from(case, 0)
    }

    /// The same, with a window that starts at visit `first`.
    pub(super) fn simulate_from(&mut self, case: &Case, first: usize) -> Simulated {
        self.harness.reset(case).expect("the case has been checked");
        self.forget_units();
        let mut simulated = Simulated::default();
        let mut owners: FxHashMap<ExitId, LoopId> = FxHashMap::default();
        let mut valid_exits: FxHashMap<LoopId, Vec<ExitId>> = FxHashMap::default();
        let mut invalidated = FxHashSet::default();
        for (index, step) in case.steps.iter().enumerate() {
            let address = self.harness.declare(step).unwrap_or(0);
            self.harness.interpreter.declare(step, index, address);
            match step {
                Step::Invalidate { target, .. } => {
                    _ = self.harness.try_compile(case, step, &Unit::default());
                    invalidated.extend(valid_exits.remove(target).unwrap_or_default());
                }
                Step::Run(run) if simulated.parting.is_none() => {
                    let mut visits = Vec::new();
                    let parting = self.simulate_run(case, run, &invalidated, first, &mut visits);
                    simulated = Simulated { parting, step: index, visits };
                }
                Step::Loop { .. } | Step::Bridge { .. } | Step::Osr(_) => {
                    let Some(unit) = self.compile(case, index) else { break };
                    let owner = match unit.entry {
                        Entry::Loop(id) => id,
                        Entry::Bridge(guard) => owners[&guard],
                        Entry::Osr(_) => continue,
                    };
                    for exit in unit.unit.ops.iter().filter_map(|op| op.exit.as_ref()) {
                        owners.insert(exit.id, owner);
                        valid_exits.entry(owner).or_default().push(exit.id);
                    }
                }
                _ => {}
            }
        }
        simulated
    }

    fn simulate_run(
        &mut self,
        case: &Case,
        run: &Run,
        invalidated: &FxHashSet<ExitId>,
        skipped: usize,
        visits: &mut Vec<Visit>,
    ) -> Option<Parting> {
        let harness = &mut self.harness;
        let limits = Limits { max_steps: harness.config.max_steps, portable: false };
        let [reference, outcome, _] = &mut harness.outcomes;
        let interpreted =
            harness.interpreter.run(&case.steps, run, limits, &mut (), Some(reference));
        let (_, effort) = interpreted.ok()?;

        let image = &harness.image;
        let world = &mut harness.emulated.world;
        world.begin(&image.placement, run, outcome);
        let units = &self.units;
        let stack_top = world.memory.region(&arena::STACK).end;
        let mut simulator =
            Simulator::new(units, &image.layouts, invalidated, world.memory.context, stack_top);
        let steps_left = 1000 + 100 * effort.work;
        let mut bench = Bench { image, world, outcome, units, skipped, visits, steps_left };
        let ended = simulator.run(run.target, &mut bench).and_then(|left| {
            world.end(image, left.exit, &values_of(&left.values), outcome).map_err(refused)
        });
        match ended {
            Ok(()) => reference.difference(outcome, &case.names).map(Parting::Differs),
            Err(stop) => Some(Parting::Stops(stop)),
        }
    }
}

fn refused(trap: Trap) -> Stop {
    Stop::Refused(trap.cause)
}

impl Activation for Frames<'_> {
    fn update_roots(
        &mut self,
        memory: &mut GuestMemory,
        update: &mut UpdateRoots<'_>,
    ) -> Result<(), Trap> {
        let mut roots: Vec<u64> = self.roots().map(|root| *root).collect();
        update(memory, &mut roots)?;
        for (root, moved) in self.roots().zip(roots) {
            *root = moved;
        }
        Ok(())
    }

    fn force(&mut self, _: &mut GuestMemory, _: u64) -> Result<Values, Trap> {
        Ok(values_of(&Frames::force(self)))
    }
}

/// The world around one simulated run.
struct Bench<'a> {
    image: &'a Image,
    world: &'a mut World,
    outcome: &'a mut Outcome,
    units: &'a [Inspected],
    /// How many more visits come before the window.
    skipped: usize,
    visits: &'a mut Vec<Visit>,
    steps_left: u64,
}

impl Bench<'_> {
    fn bytes(&mut self, address: u64, size: u32) -> Result<&mut [u8], Stop> {
        let place = address..address.saturating_add(size.into());
        if self.world.collector.holds(&place) || self.image.placement.in_buffer(&place) {
            Ok(self.world.memory.bytes_mut(place))
        } else {
            Err(Stop::StrayAccess)
        }
    }

    fn is_context(&self, address: u64) -> bool {
        address.wrapping_sub(self.world.memory.context) < context::SIZE
    }
}

impl Host for Bench<'_> {
    fn load(&mut self, address: u64, size: u32) -> Result<u64, Stop> {
        if self.is_context(address) {
            return Ok(self.world.memory.read(address) & u64::MAX >> (64 - 8 * size));
        }
        let mut word = [0; 8];
        word[..size as usize].copy_from_slice(self.bytes(address, size)?);
        Ok(u64::from_le_bytes(word))
    }

    fn store(&mut self, address: u64, size: u32, bits: u64) -> Result<(), Stop> {
        if self.is_context(address) {
            self.world.memory.write(address, bits);
        } else {
            self.bytes(address, size)?.copy_from_slice(&bits.to_le_bytes()[..size as usize]);
        }
        Ok(())
    }

    fn call(&mut self, address: u64, args: &[Const], frames: &mut Frames<'_>) -> Result<u64, Stop> {
        match self.image.placement.gate_at(address) {
            Some(Gate::Helper(call)) if call.args.len() == args.len() => self
                .world
                .call_helper(self.image, call, args, frames, self.outcome)
                .map_err(refused),
            _ => Err(Stop::StrayCall),
        }
    }

    fn allocate(&mut self, size: u64, frames: &mut Frames<'_>) -> Result<u64, Stop> {
        self.world.allocate(&self.image.layouts, size, frames).map_err(refused)
    }

    fn write_barrier(&mut self, object: u64) -> Result<(), Stop> {
        self.world.write_barrier(&self.image.layouts, object).map_err(refused)
    }

    fn reaches(&mut self, unit: usize, inst: usize, values: &[u64]) -> Result<(), Stop> {
        self.steps_left = self.steps_left.checked_sub(1).ok_or(Stop::Endless)?;
        if self.skipped > 0 || self.visits.len() == MAX_TRACE {
            self.skipped = self.skipped.saturating_sub(1);
            return Ok(());
        }
        let code = &self.units[unit].code;
        let value = |vreg: VReg| {
            let info = code.vregs.get(vreg.index());
            info.map_or(0, |info| info.constant.unwrap_or(values[vreg.index()]))
        };
        let operands = code.operands_of(inst).iter().map(|operand| value(operand.vreg)).collect();
        let previous = inst.checked_sub(1).map_or(&[][..], |before| code.operands_of(before));
        let result = previous.iter().find(|operand| operand.role == Role::Def);
        let previous_result = result.map(|operand| value(operand.vreg));
        self.visits.push(Visit { unit, inst, operands, previous_result });
        Ok(())
    }
}
