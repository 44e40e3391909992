//! Cranelift as a subject.
//!
//! Each loop is one function that holds all the code that it can reach: its own, that of bridges,
//! and that behind other units' labels. A guard without a bridge is a cold block that returns. A
//! new bridge or an invalidation compiles again every function that it touches.
//!
//! The target is plain x86-64 with SSE2, all of which Unicorn gets right.

mod arithmetic;
mod calls;
mod control;
mod memory;
mod translate;

use std::collections::BTreeMap;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CodegenError, Context};
use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::Target;
use sidexit_ir::case::{Case, Settings, Step};
use sidexit_ir::{Abi, BlockId, Descr, ExitId, LabelId, LoopId, Opcode, Unit};

use super::{Choice, Refusal, Runtime, Subject, Support};
use crate::Harness;

const OPT_LEVEL: Choice =
    Choice { name: "opt_level", values: &[("speed", 2), ("none", 1), ("speed_and_size", 1)] };
const ALLOCATOR: Choice =
    Choice { name: "regalloc_algorithm", values: &[("backtracking", 1), ("single_pass", 1)] };

/// The units of a case so far. They are named by their positions.
#[derive(Debug, Default)]
struct Program {
    /// Each with the loop that it belongs to.
    units: Vec<(Unit, LoopId)>,
    loops: BTreeMap<LoopId, usize>,
    bridges: FxHashMap<ExitId, usize>,
    guards: FxHashMap<ExitId, usize>,
    /// The unit and the index of the op.
    labels: FxHashMap<LabelId, (usize, usize)>,
    /// The index of each block's header.
    blocks: FxHashMap<(usize, BlockId), usize>,
    invalidated: FxHashSet<ExitId>,
}

impl Program {
    fn add(&mut self, unit: &Unit, owner: LoopId) -> usize {
        let position = self.units.len();
        for (at, op) in unit.ops.iter().enumerate() {
            self.guards.extend(op.exit.as_ref().map(|exit| (exit.id, position)));
            match (op.opcode, &op.descr) {
                (Opcode::Label, &Descr::Label(label)) => {
                    _ = self.labels.insert(label, (position, at))
                }
                (_, &Descr::Block(block)) => _ = self.blocks.insert((position, block), at),
                _ => {}
            }
        }
        self.units.push((unit.clone(), owner));
        position
    }
}

#[derive(Default)]
pub(super) struct Cranelift {
    program: Program,
    /// Each loop's function as Cranelift was given it, and the guards in it.
    functions: BTreeMap<LoopId, (Function, FxHashSet<ExitId>)>,
    /// The values of [`OPT_LEVEL`] and [`ALLOCATOR`].
    options: [String; 2],
    targets: BTreeMap<[String; 2], OwnedTargetIsa>,
    context: Option<Context>,
}

/// A target with these values for `opt_level` and `regalloc_algorithm`, and with the extensions of `cpu`.
pub fn target(
    opt_level: &str,
    allocator: &str,
    verifies: bool,
    cpu: Option<&str>,
) -> OwnedTargetIsa {
    let (mut flags, verifies) = (settings::builder(), verifies.to_string());
    let chosen = [
        (OPT_LEVEL.name, opt_level),
        (ALLOCATOR.name, allocator),
        ("enable_verifier", &verifies),
        ("unwind_info", "false"),
    ];
    chosen
        .into_iter()
        .for_each(|(name, value)| flags.set(name, value).expect("Cranelift has the setting"));
    let mut builder =
        isa::lookup_by_name("x86_64-unknown-linux-gnu").expect("Cranelift is built for x86-64");
    cpu.into_iter().for_each(|cpu| builder.enable(cpu).expect("Cranelift knows the CPU"));
    builder.finish(settings::Flags::new(flags)).expect("the settings go together")
}

/// The function for the first loop of `case`, for a benchmark to compile.
pub fn first_function(harness: &mut Harness, case: &Case) -> Option<Function> {
    harness.reset(case).ok()?;
    for step in &case.steps {
        harness.declare(step).ok()?;
        if let Step::Loop { id, unit } = step {
            let mut program = Program::default();
            let position = program.add(unit, *id);
            return Some(
                translate::function(&program, position, &mut Runtime::new(&mut harness.image))
                    .ok()?
                    .0,
            );
        }
    }
    None
}

impl Cranelift {
    fn compile(&mut self, runtime: &mut Runtime<'_>, id: LoopId) -> Result<(), Refusal> {
        let (function, guards) =
            translate::function(&self.program, self.program.loops[&id], runtime)?;
        let context = self.context.get_or_insert_with(Context::new);
        context.clear();
        context.func.clone_from(&function);
        self.functions.insert(id, (function, guards));
        let target = self
            .targets
            .entry(self.options.clone())
            .or_insert_with_key(|[level, allocator]| target(level, allocator, true, None));
        let code =
            context.compile(&**target, &mut ControlPlane::default()).map_err(
                |error| match error.inner {
                    error @ (CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge) => {
                        Refusal::limit(error)
                    }
                    error => Refusal::bug(format!("{error:?}")),
                },
            )?;
        if !code.buffer.relocs().is_empty() {
            return Err(Refusal::bug("the code needs a function from outside"));
        }
        let address = runtime.install(code.code_buffer())?;
        runtime.set_entry(id, address)
    }

    fn compile_again(
        &mut self,
        runtime: &mut Runtime<'_>,
        changed: &[ExitId],
    ) -> Result<(), Refusal> {
        let touched = self
            .functions
            .iter()
            .filter(|(_, (_, guards))| changed.iter().any(|guard| guards.contains(guard)));
        touched
            .map(|(&id, _)| id)
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|id| self.compile(runtime, id))
    }
}

impl Subject for Cranelift {
    fn name(&self) -> &'static str {
        "cranelift"
    }

    fn support(&self) -> Support {
        let (conventions, options) = (vec![Abi::SysV, Abi::Win64], vec![OPT_LEVEL, ALLOCATOR]);
        Support { conventions, options, ..Support::everything(Target::X86_64) }
    }

    fn reset(&mut self, settings: &Settings) {
        (self.program, self.functions) = Default::default();
        self.options = [OPT_LEVEL, ALLOCATOR].map(|choice| choice.value_in(settings).into());
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let position = self.program.add(unit, id);
        self.program.loops.insert(id, position);
        self.compile(runtime, id)
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let position = self.program.add(unit, self.program.units[self.program.guards[&guard]].1);
        self.program.bridges.insert(guard, position);
        self.compile_again(runtime, &[guard])
    }

    fn invalidate(&mut self, runtime: &mut Runtime<'_>, id: LoopId) -> Result<(), Refusal> {
        let ops =
            self.program.units.iter().filter(|unit| unit.1 == id).flat_map(|unit| &unit.0.ops);
        let guards = ops
            .filter(|op| op.opcode == Opcode::GuardNotInvalidated)
            .filter_map(|op| Some(op.exit.as_ref()?.id));
        let changed: Vec<ExitId> =
            guards.filter(|&guard| self.program.invalidated.insert(guard)).collect();
        self.compile_again(runtime, &changed)
    }

    /// A file for `clif-util`.
    fn listing(&self) -> String {
        let [level, allocator] = &self.options;
        let functions: String = self
            .functions
            .values()
            .map(|(function, _)| format!("\n{}", function.display()))
            .collect();
        let version = cranelift_codegen::VERSION;
        format!(
            "; Cranelift {version}\ntest compile\nset opt_level={level}\nset regalloc_algorithm={allocator}\ntarget x86_64\n{functions}"
        )
    }
}
