//! Cranelift as a subject.
//!
//! The [shared translator](super::function) makes a function of each loop. `emit` spells it in
//! CLIF, with the instructions that `repertoire` says the target has, and `link` installs the code.

mod arithmetic;
mod calls;
mod control;
mod emit;
mod link;
mod memory;
mod options;
mod repertoire;
mod source;
mod vectors;

use std::collections::BTreeMap;
use std::fmt::Write;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::{CodegenError, Context};
use rustc_hash::FxHashMap;
use sidexit_ir::case::Settings;
use sidexit_ir::{Abi, ExitId, LoopId, Promises, Target, Unit};

use super::extensions::{self, EXTENSIONS};
use super::function::{Program, SPELLING, Spellings};
use super::{Refusal, Runtime, Subject, Support};
use options::{ALLOCATOR, LSE, OPT_LEVEL, Options};
use repertoire::Repertoire;

pub use options::target;
pub(super) use source::ClifWriter;

#[derive(Default)]
pub(super) struct Cranelift {
    program: Program,
    options: Options,
    spellings: Spellings,
    /// Each loop's function as Cranelift was given it.
    functions: BTreeMap<LoopId, Function>,
    targets: FxHashMap<Options, OwnedTargetIsa>,
    context: Option<Context>,
}

/// The plainest function for a loop that stands alone, for a benchmark to compile.
pub fn translate(runtime: &mut Runtime<'_>, id: LoopId, unit: &Unit) -> Result<Function, Refusal> {
    let mut subject = Cranelift::default();
    subject.program.add_loop(id, unit);
    subject.translate(runtime, id)
}

impl Cranelift {
    fn translate(&mut self, runtime: &mut Runtime<'_>, id: LoopId) -> Result<Function, Refusal> {
        let function = Repertoire(self.options.target)
            .with_dialect(self.spellings, |dialect| self.program.function(id, runtime, dialect))?;
        Ok(emit::function(&function, &self.options))
    }

    fn compile(&mut self, runtime: &mut Runtime<'_>, loops: Vec<LoopId>) -> Result<(), Refusal> {
        extensions::keep_usable(&mut self.options.extensions, runtime);
        for id in loops {
            let function = self.translate(runtime, id)?;
            // After a panic the context is in no state to be used again, and is gone.
            let mut context = self.context.take().unwrap_or_else(Context::new);
            context.clear();
            context.func.clone_from(&function);
            self.functions.insert(id, function);
            runtime.note_input(|| self.listing());
            let target = self.targets.entry(self.options.clone()).or_insert_with_key(Options::isa);
            runtime.in_compiler(|| {
                let compiled = context.compile(&**target, &mut ControlPlane::default());
                compiled.map(drop).map_err(|error| refusal(error.inner))
            })?;
            let address = link::install(&context, runtime)?;
            runtime.set_entry(id, address)?;
            self.context = Some(context);
        }
        Ok(())
    }
}

fn refusal(error: CodegenError) -> Refusal {
    match error {
        CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge => Refusal::limit(error),
        _ => Refusal::bug(format!("{error:?}")),
    }
}

impl Subject for Cranelift {
    fn name(&self) -> &'static str {
        "cranelift"
    }

    fn version(&self, _: &Settings) -> Option<String> {
        Some(format!("Cranelift {}", cranelift_codegen::VERSION))
    }

    fn support(&self) -> Support {
        self.support_for(Target::X86_64)
    }

    fn support_for(&self, target: Target) -> Support {
        let repertoire = Repertoire(target);
        let mut support = Support::everything(target).with_version_2(
            move |ty| repertoire.holds(ty),
            move |signature| repertoire.takes(signature).then_some(Promises::NONE),
        );
        support.targets = Target::EVERY.into();
        support.conventions = match target {
            Target::X86_64 => vec![Abi::SysV, Abi::Win64],
            _ => vec![Abi::SysV],
        };
        support.options = vec![OPT_LEVEL, ALLOCATOR, SPELLING, EXTENSIONS, LSE];
        support.capabilities.compiles_slowly = true;
        support
    }

    fn reset(&mut self, settings: &Settings) {
        self.program = Program::default();
        self.functions.clear();
        self.options = Options::of(settings);
        self.spellings = Spellings::of(settings);
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let loops = self.program.add_loop(id, unit);
        self.compile(runtime, loops)
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let loops = self.program.add_bridge(guard, unit);
        self.compile(runtime, loops)
    }

    fn invalidate(&mut self, runtime: &mut Runtime<'_>, id: LoopId) -> Result<(), Refusal> {
        let loops = self.program.invalidate(id);
        self.compile(runtime, loops)
    }

    /// A file for `clif-util`.
    fn listing(&self) -> String {
        let mut listing = format!("; Cranelift {}\ntest compile\n", cranelift_codegen::VERSION);
        listing += &self.options.to_string();
        for function in self.functions.values() {
            write!(listing, "\n{}", function.display()).expect("a string takes any text");
        }
        listing
    }
}
