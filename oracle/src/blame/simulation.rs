//! Replays a case on the selected code and on the transformed IR, beside the interpreter.

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_backend::inspect::{Frames, Host, Simulator};
use sidexit_backend::mir::Role;
use sidexit_backend::{Jit, Memory, context};
use sidexit_ir::case::{Case, Run, Step};
use sidexit_ir::{Const, Effect, Entry, ExitId, LoopId, Op, Opcode, Type, Value};

use super::{Investigator, Lead, MAX_TRACE, Stage};
use crate::outcome::Outcome;
use crate::witness::arena::{self, GuestMemory};
use crate::witness::interpreter::{Interpreter, Limits, Mark, Observer, Position, Val};
use crate::witness::machine::{Activation, Gate, Placement, Trap, UpdateRoots, World};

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

#[derive(Debug, Default)]
pub(super) struct Simulated {
    /// How the selected code parts from the interpreter, if it does.
    pub wrong: Option<String>,
    /// The step of the last run simulated, and its instructions.
    pub step: usize,
    pub visits: Vec<Visit>,
}

struct Bench<'a> {
    jit: &'a Jit<Placement>,
    world: &'a mut World,
    outcome: &'a mut Outcome,
    units: &'a [sidexit_backend::inspect::Inspected],
    visits: &'a mut Vec<Visit>,
    steps_left: u64,
}

impl Activation for Frames<'_> {
    fn update_roots(
        &mut self,
        memory: &mut GuestMemory,
        update: &mut UpdateRoots<'_>,
    ) -> Result<(), Trap> {
        let mut roots: Vec<u64> = self.roots().map(|root| *root).collect();
        update(memory, &mut roots)?;
        self.roots().zip(roots).for_each(|(root, moved)| *root = moved);
        Ok(())
    }

    fn force(&mut self, _: &mut GuestMemory, _: u64) -> Result<Vec<Option<Const>>, Trap> {
        Ok(Frames::force(self))
    }
}

impl Bench<'_> {
    fn bytes(&mut self, address: u64, size: u32) -> Result<&mut [u8], String> {
        let place = address..address.saturating_add(size.into());
        let in_heap = self
            .world
            .collector
            .in_use()
            .iter()
            .any(|space| space.start <= place.start && place.end <= space.end);
        if in_heap || self.jit.linker().in_buffer(&place) {
            Ok(self.world.memory.bytes_mut(place))
        } else {
            Err("an access is outside every object and buffer".into())
        }
    }

    fn is_context(&self, address: u64) -> bool {
        address.wrapping_sub(self.world.memory.context) < context::SIZE
    }
}

impl Host for Bench<'_> {
    fn load(&mut self, address: u64, size: u32) -> Result<u64, String> {
        if self.is_context(address) {
            return Ok(self.world.memory.read(address) & u64::MAX >> (64 - 8 * size));
        }
        Ok(self
            .bytes(address, size)?
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    fn store(&mut self, address: u64, size: u32, bits: u64) -> Result<(), String> {
        if self.is_context(address) {
            self.world.memory.write(address, bits);
        } else {
            self.bytes(address, size)?.copy_from_slice(&bits.to_le_bytes()[..size as usize]);
        }
        Ok(())
    }

    fn call(
        &mut self,
        address: u64,
        args: &[Const],
        frames: &mut Frames<'_>,
    ) -> Result<u64, String> {
        match self.jit.linker().gate_at(address) {
            Some(Gate::Helper(call)) if call.args.len() == args.len() => self
                .world
                .call_helper(self.jit, call, args, frames, self.outcome)
                .map_err(|trap| trap.cause),
            _ => Err("a call goes to no helper".into()),
        }
    }

    fn allocate(&mut self, size: u64, frames: &mut Frames<'_>) -> Result<u64, String> {
        self.world.allocate(self.jit.layouts(), size, frames).map_err(|trap| trap.cause)
    }

    fn write_barrier(&mut self, object: u64) -> Result<(), String> {
        self.world.write_barrier(self.jit.layouts(), object).map_err(|trap| trap.cause)
    }

    fn reaches(&mut self, unit: usize, inst: usize, values: &[u64]) -> Result<(), String> {
        self.steps_left = self.steps_left.checked_sub(1).ok_or("the code does not stop")?;
        let code = &self.units[unit].code;
        if self.visits.len() < MAX_TRACE {
            let value = |index: usize| {
                code.vregs.get(index).map_or(0, |info| info.constant.unwrap_or(values[index]))
            };
            let previous = inst.checked_sub(1).and_then(|before| {
                code.operands_of(before).iter().find(|operand| operand.role == Role::Def)
            });
            let operands =
                code.operands_of(inst).iter().map(|operand| value(operand.vreg.index())).collect();
            self.visits.push(Visit {
                unit,
                inst,
                operands,
                previous_result: previous.map(|operand| value(operand.vreg.index())),
            });
        }
        Ok(())
    }
}

/// Something that both the interpreter and the selected code do: an op runs, and perhaps gives a value.
type Event = (Position, Option<(Value, Val)>);

/// Records the values that ops give, and the guards that are reached.
#[derive(Default)]
struct Events(Vec<Event>);

impl Observer for Events {
    fn op(&mut self, at: Position, op: &Op, values: &[Val]) {
        if self.0.len() < MAX_TRACE && op.opcode.effect() != Effect::Guard {
            self.0.extend(op.defs().map(|value| (at, Some((value, values[value.index()])))));
        }
    }

    fn guard(&mut self, at: Position, _: &Op, _: &[Val], passes: bool) -> bool {
        self.0.extend((self.0.len() < MAX_TRACE).then_some((at, None)));
        passes
    }
}

fn is_right(expected: Val, seen: Const) -> bool {
    match expected.mark {
        Mark::MadeNan => seen.is_nan(),
        Mark::Object | Mark::Token => seen.bits != 0,
        _ => expected.bits == seen.bits,
    }
}

impl Investigator {
    fn limits(&self) -> Limits {
        Limits { max_steps: self.harness.config.max_steps, portable: false }
    }

    /// Compiles the case afresh, and runs its selected code until that first parts from the interpreter.
    pub(super) fn simulate(&mut self, case: &Case) -> Simulated {
        self.harness.reset(case).expect("the case has been checked");
        self.units.clear();
        self.unit_steps.clear();
        let mut simulated = Simulated::default();
        let (mut owners, mut invalidated) =
            (FxHashMap::<ExitId, LoopId>::default(), FxHashSet::default());
        for (index, step) in case.steps.iter().enumerate() {
            let address = self.harness.declare(step).unwrap_or(0);
            self.harness.interpreter.declare(step, index, address);
            match step {
                Step::Invalidate { target, .. } => {
                    self.harness.jit.invalidate(*target);
                    invalidated.extend(
                        owners.iter().filter(|(_, owner)| *owner == target).map(|(&exit, _)| exit),
                    )
                }
                Step::Run(run) if simulated.wrong.is_none() => {
                    simulated = Simulated { step: index, ..Simulated::default() };
                    simulated.wrong =
                        self.simulate_run(case, run, &invalidated, &mut simulated.visits).err();
                }
                _ if self.compile(case, index).is_none() && step.unit().is_some() => break,
                _ => {}
            }
            if let Some((entry, unit)) = step.unit() {
                let owner = match entry {
                    Entry::Loop(id) | Entry::Osr(id) => id,
                    Entry::Bridge(guard) => owners[&guard],
                };
                owners.extend(unit.ops.iter().filter_map(|op| Some((op.exit.as_ref()?.id, owner))));
            }
        }
        simulated
    }

    pub(super) fn compile(&mut self, case: &Case, index: usize) -> Option<()> {
        let step = &case.steps[index];
        let (entry, source, compiled_unit) = match step {
            Step::Osr(osr) => {
                let source = case.unit(osr.source)?;
                (
                    Entry::Osr(osr.id),
                    source,
                    self.harness.jit.osr_unit(osr.id, source, osr.block, &osr.values).ok()?,
                )
            }
            _ => step.unit().map(|(entry, unit)| (entry, unit, unit.clone()))?,
        };
        let compiled = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            self.harness.compile_step(step, source)
        }))
        .ok()?
        .ok()??;
        self.units.push(self.harness.jit.inspect(entry, compiled_unit, compiled));
        self.unit_steps.push(index);
        Some(())
    }

    fn simulate_run(
        &mut self,
        case: &Case,
        run: &Run,
        invalidated: &FxHashSet<ExitId>,
        visits: &mut Vec<Visit>,
    ) -> Result<(), String> {
        let (limits, harness) = (self.limits(), &mut self.harness);
        let ([reference, outcome, _], jit, world) =
            (&mut harness.outcomes, &harness.jit, &mut harness.emulated.world);
        let (_, effort) = harness
            .interpreter
            .run(&case.steps, run, limits, &mut (), Some(reference))
            .map_err(|invalid| invalid.cause)?;
        jit.loop_address(run.target).ok_or("the loop is not compiled")?;
        world.begin(jit.linker(), run, outcome);
        let mut simulator = Simulator::new(
            &self.units,
            jit.layouts(),
            invalidated,
            world.memory.context,
            world.memory.region(&arena::STACK).end,
        );
        let (exit, values) = simulator.run(
            run.target,
            &mut Bench {
                jit,
                world,
                outcome,
                units: &self.units,
                visits,
                steps_left: 1000 + 100 * effort.work,
            },
        )?;
        world.end(jit, exit, &values, outcome).map_err(|trap| trap.cause)?;
        reference.difference(outcome, &case.names).map_or(Ok(()), Err)
    }

    /// Interprets the case with each OSR entry as written or as transformed, and gives each run's outcome.
    fn interpret(
        &self,
        case: &Case,
        transformed: bool,
        watched: usize,
        events: &mut Events,
    ) -> Vec<Option<Outcome>> {
        let (mut interpreter, mut steps) = (Interpreter::default(), case.steps.clone());
        for (unit, &step) in self.units.iter().zip(&self.unit_steps).filter(|_| transformed) {
            if let Entry::Osr(id) = unit.entry {
                steps[step] = Step::Loop { id, unit: unit.unit.clone() };
                interpreter.mark_as_copy(step);
            }
        }
        let mut outcomes = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let address = if let Step::Data { id, .. } = step {
                self.harness.jit.linker().address(*id)
            } else {
                None
            };
            interpreter.declare(step, index, address.unwrap_or(0));
            if let Step::Run(run) = step {
                let (mut outcome, mut ignored) = (Outcome::default(), Events::default());
                let limits = Limits {
                    max_steps: self.limits().max_steps.min(if transformed {
                        10 * MAX_TRACE as u64
                    } else {
                        u64::MAX
                    }),
                    portable: false,
                };
                let ran = interpreter.run(
                    &steps,
                    run,
                    limits,
                    if index == watched { &mut *events } else { &mut ignored },
                    Some(&mut outcome),
                );
                outcomes.push(ran.ok().map(|_| outcome));
            }
        }
        outcomes
    }

    pub(super) fn wrong_transformation(&self, case: &Case) -> Option<Lead> {
        self.units.iter().find(|unit| matches!(unit.entry, Entry::Osr(_)))?;
        let [written, transformed] = [false, true].map(|transformed| {
            self.interpret(case, transformed, usize::MAX, &mut Events::default())
        });
        let remark = written.iter().zip(&transformed).find_map(|pair| match pair {
            (Some(written), Some(transformed)) => written.difference(transformed, &case.names),
            _ => Some("the transformed unit makes an invalid access or does not stop".into()),
        })?;
        Some(Lead {
            remark,
            ..Lead::new(Stage::Osr, "the transformed unit is wrong in the interpreter too")
        })
    }

    /// The first op whose selected code gives another value or takes another way than the interpreter.
    pub(super) fn first_wrong_op(
        &self,
        case: &Case,
        simulated: &Simulated,
    ) -> Option<(usize, usize, String)> {
        let mut events = Events::default();
        self.interpret(case, true, simulated.step, &mut events);
        let mut expected = events.0.into_iter();
        let mut last_guard = None;
        for visit in &simulated.visits {
            let (unit, step) = (&self.units[visit.unit], self.unit_steps[visit.unit]);
            let origin = |inst: usize| unit.code.insts[inst].origin as usize;
            let starts_block = unit.code.blocks.iter().any(|block| block.insts.start == visit.inst);
            let defined: Vec<(usize, Value, u64)> = if starts_block {
                let params = unit.code.operands_of(visit.inst).iter().zip(&visit.operands);
                params
                    .filter_map(|(param, &bits)| {
                        Some((origin(visit.inst), unit.value_of(visit.inst, param.vreg)?, bits))
                    })
                    .collect()
            } else {
                let result = unit
                    .code
                    .operands_of(visit.inst - 1)
                    .iter()
                    .find(|operand| operand.role == Role::Def);
                let value =
                    result.and_then(|result| unit.value_of(visit.inst - 1, result.vreg)).filter(
                        |_| unit.unit.ops[origin(visit.inst - 1)].opcode.effect() != Effect::Guard,
                    );
                value
                    .filter(|_| unit.unit.ops[origin(visit.inst - 1)].opcode != Opcode::Block)
                    .zip(visit.previous_result)
                    .map(|(value, bits)| (origin(visit.inst - 1), value, bits))
                    .into_iter()
                    .collect()
            };
            for (op, value, bits) in defined {
                // Ops that were folded or dropped have no event of their own here.
                let found = expected.find(|event| {
                    event
                        .1
                        .is_none_or(|(other, _)| event.0 == Position { step, op } && other == value)
                });
                let Some((_, Some((_, wanted)))) = found else { return last_guard };
                let seen = Const { ty: value.ty(), bits };
                if !is_right(wanted, seen) {
                    let wanted = if value.ty() == Type::Ref && wanted.mark != Mark::Plain {
                        "an object".into()
                    } else {
                        Const::new(value.ty(), wanted.bits).to_string()
                    };
                    return Some((
                        visit.unit,
                        op,
                        format!(
                            "{} is {seen} in the selected code, and {wanted} in the interpreter",
                            unit.unit.value_name(value)
                        ),
                    ));
                }
            }
            let op = origin(visit.inst);
            if unit.emitted.iter().any(|emitted| {
                emitted.inst == visit.inst
                    && (emitted.name.starts_with("exit") || emitted.name == "invalidation")
            }) {
                if expected
                    .find(|event| event.1.is_none())
                    .is_none_or(|event| event.0 != Position { step, op })
                {
                    return last_guard;
                }
                last_guard = Some((
                    visit.unit,
                    op,
                    "the selected code and the interpreter go different ways after it".into(),
                ));
            }
        }
        let last = simulated.visits.last()?;
        let op = self.units[last.unit].code.insts[last.inst].origin as usize;
        let opcode = self.units[last.unit].unit.ops[op].opcode;
        match expected.find(|event| event.1.is_none()) {
            _ if !opcode.exits() => Some((last.unit, op, simulated.wrong.clone()?)),
            Some(_) => last_guard,
            None => None,
        }
    }
}
