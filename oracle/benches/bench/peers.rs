//! Our back end and Cranelift, each set up as a JIT in production would have it on this CPU.

use std::cell::Cell;
use std::rc::Rc;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function;
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use sidexit::backend::case::{Case, Settings, Step};
use sidexit::backend::ir::{Abi, ExitId, GlobalId, LoopId, Unit};
use sidexit::backend::{Features, Jit, Linker, Options, Signature, Target};
use sidexit::subject::{Refusal, Runtime, Subject, Support, cranelift};
use sidexit::{Config, Generator, Harness};

/// Gives addresses to code that never runs.
pub struct Anywhere;

impl Linker for Anywhere {
    fn data(&mut self, _: GlobalId) -> u64 {
        0x7000_0000_0000
    }

    fn function(&mut self, _: GlobalId, _: &Signature<'_>) -> u64 {
        0x7100_0000_0000
    }
}

fn options() -> Options {
    let mut options = Options::default();
    options.check = false;
    options.verify = false;
    options.features = Features::host();
    options
}

pub fn ours() -> Jit<Anywhere> {
    Jit::with_linker(options(), Anywhere).unwrap()
}

/// With its verifier and its allocation checker off. `scripts/bench` turns its assertions off.
pub fn theirs(opt_level: &str, allocator: &str) -> OwnedTargetIsa {
    #[cfg(target_arch = "x86_64")]
    let is_recent = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    #[cfg(not(target_arch = "x86_64"))]
    let is_recent = false;
    cranelift::target(opt_level, allocator, false, is_recent.then_some("x86-64-v3"))
}

/// A subject that takes what both compilers take, and only keeps the function that Cranelift would
/// be given.
struct Translator(Rc<Cell<Option<Function>>>);

impl Subject for Translator {
    fn name(&self) -> &'static str {
        "translator"
    }

    fn support(&self) -> Support {
        let mut support = Support::everything(Target::X86_64);
        support.conventions.retain(|&abi| abi != Abi::CalleePops);
        support
    }

    fn reset(&mut self, _: &Settings) {}

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        self.0.set(Some(cranelift::translate(runtime, id, unit)?));
        Err(Refusal::limit("nothing is to run"))
    }

    fn attach_bridge(&mut self, _: &mut Runtime<'_>, _: ExitId, _: &Unit) -> Result<(), Refusal> {
        unreachable!("the case ends with its first loop")
    }
}

fn harness(translator: Translator) -> Harness {
    let mut config = Config::default();
    config.subject = Some(translator.name().into());
    let mut harness = Harness::new(config).unwrap();
    harness.add_subject(Box::new(translator));
    harness
}

pub fn shared_generator() -> Generator {
    harness(Translator(Rc::default())).generator().unwrap()
}

fn first_function(case: &Case) -> Function {
    let function = Rc::new(Cell::new(None));
    let report = harness(Translator(function.clone())).check(case);
    function.take().unwrap_or_else(|| panic!("{:?}", report.verdict))
}

/// The first loop of a case, in the form that each compiler takes.
pub struct Workload {
    case: Case,
    function: Function,
}

impl Workload {
    pub fn of(mut case: Case) -> Workload {
        let first_unit = case.steps.iter().position(|step| step.unit().is_some()).unwrap();
        case.steps.truncate(first_unit + 1);
        case.settings = Default::default();
        case.validate().unwrap();
        Workload { function: first_function(&case), case }
    }

    pub fn id(&self) -> LoopId {
        let Some(Step::Loop { id, .. }) = self.case.steps.last() else {
            panic!("the first unit is a loop")
        };
        *id
    }

    pub fn unit(&self) -> &Unit {
        let (_, unit) = self.case.units().next().unwrap();
        unit
    }

    /// Leaves `jit` with no code, and with the structs that the loop needs.
    pub fn prepare(&self, jit: &mut Jit<Anywhere>) {
        jit.reset(options()).unwrap();
        for step in &self.case.steps {
            if let Step::Struct { parent, fields, .. } = step {
                jit.declare_struct(*parent, fields).unwrap();
            }
        }
    }

    pub fn prepare_context(&self, context: &mut Context) {
        context.clear();
        context.func.clone_from(&self.function);
    }
}

pub fn compile_prepared<'a>(context: &'a mut Context, target: &dyn TargetIsa) -> &'a [u8] {
    context.compile(target, &mut ControlPlane::default()).unwrap().code_buffer()
}
