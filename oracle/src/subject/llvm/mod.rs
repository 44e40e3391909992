//! LLVM as a subject.
//!
//! The shared translator makes each loop one function. We write it as textual IR, and a libLLVM
//! that is loaded at run time compiles that to an object file, with no middle-end pass.

mod cpus;
mod invocation;
mod library;
mod options;
mod source;
mod text;
mod versions;

use std::collections::BTreeMap;

use sidexit_ir::case::Settings;
use sidexit_ir::{Abi, ExitId, LoopId, Target, Unit};

use super::function::{Dialect, Function, Operation, Program, Spellings};
use super::{Refusal, Runtime, Subject, Support, object};
use invocation::Invocation;
use library::{Failure, Library};
pub(super) use source::ModuleWriter;
use text::{Definition, Style};

/// How LLVM's warning starts when GlobalISel leaves a function to SelectionDAG.
const FALLBACK_WARNING: &str = "Instruction selection used fallback path";

#[derive(Default)]
pub(super) struct Llvm {
    settings: Settings,
    program: Program,
    /// Made at a case's first compile.
    compiler: Option<Compiler>,
    /// What LLVM was last given for each loop.
    definitions: BTreeMap<LoopId, Definition>,
}

struct Compiler {
    library: &'static Library,
    invocation: Invocation,
    style: Style,
}

impl Compiler {
    fn new(settings: &Settings, runtime: &mut Runtime<'_>) -> Result<Compiler, Refusal> {
        let library = options::library(settings).map_err(Refusal::limit)?;
        let style = Style {
            version: library.version,
            target: settings.options.target,
            attributes: options::function_attributes(settings),
        };
        Ok(Compiler { library, invocation: options::invocation(settings, library, runtime), style })
    }

    fn translate(
        &self,
        program: &mut Program,
        id: LoopId,
        spellings: Spellings,
        runtime: &mut Runtime<'_>,
    ) -> Result<Function, Refusal> {
        let has_three_way = self.library.version >= 19;
        let dialect = Dialect {
            has: &|operation, _, _| has_three_way || !matches!(operation, Operation::ThreeWay(_)),
            ..Dialect::plain(spellings)
        };
        program.function(id, runtime, &dialect)
    }

    /// Gives the address of the function's code.
    fn compile(&self, definition: &Definition, runtime: &mut Runtime<'_>) -> Result<u64, Refusal> {
        let module = text::module(self.style, [definition]);
        runtime.note_input(|| {
            format!("; {}\n{module}", self.invocation.command(self.library.version))
        });
        let compiled = runtime.in_compiler(|| self.library.compile(&self.invocation, &module));
        let compiled = compiled.map_err(|failure| match failure {
            Failure::BadModule(cause) => {
                Refusal::bug(format!("sidexit is at fault, for it wrote invalid LLVM IR: {cause}"))
            }
            Failure::BackEnd(cause) => Refusal::bug(cause),
        })?;
        for warning in &compiled.warnings {
            if warning.starts_with(FALLBACK_WARNING) {
                runtime.count("global_isel_fallbacks");
            } else {
                tracing::warn!("LLVM warns: {warning}");
            }
        }
        object::load(&compiled.object, &definition.name, runtime)
    }
}

impl Llvm {
    fn compile(&mut self, runtime: &mut Runtime<'_>, loops: Vec<LoopId>) -> Result<(), Refusal> {
        let compiler = match &mut self.compiler {
            Some(compiler) => compiler,
            none => none.insert(Compiler::new(&self.settings, runtime)?),
        };
        let spellings = Spellings::of(&self.settings);
        for id in loops {
            let function = compiler.translate(&mut self.program, id, spellings, runtime)?;
            self.definitions.insert(id, text::define(&function, compiler.style));
            let address = compiler.compile(&self.definitions[&id], runtime)?;
            runtime.set_entry(id, address)?;
        }
        Ok(())
    }
}

impl Subject for Llvm {
    fn name(&self) -> &'static str {
        "llvm"
    }

    fn version(&self, settings: &Settings) -> Option<String> {
        Some(format!("LLVM {}", options::library(settings).ok()?.full_version))
    }

    fn support(&self) -> Support {
        self.support_for(Target::X86_64)
    }

    fn support_for(&self, target: Target) -> Support {
        let mut support = Support::version_2(target);
        support.conventions = vec![Abi::SysV, Abi::Win64];
        support.targets = Target::EVERY.into();
        support.options = options::all(target);
        support.capabilities.compiles_slowly = true;
        support
    }

    fn check_installed(&self, settings: &Settings) -> Result<(), String> {
        options::library(settings).map(drop)
    }

    fn reset(&mut self, settings: &Settings) {
        *self = Llvm { settings: settings.clone(), ..Llvm::default() };
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let changed = self.program.add_loop(id, unit);
        self.compile(runtime, changed)
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let changed = self.program.add_bridge(guard, unit);
        self.compile(runtime, changed)
    }

    fn invalidate(&mut self, runtime: &mut Runtime<'_>, id: LoopId) -> Result<(), Refusal> {
        let changed = self.program.invalidate(id);
        self.compile(runtime, changed)
    }

    /// A file for `llc`, whose first line is the command.
    fn listing(&self) -> String {
        let Some(Compiler { library, invocation, style }) = &self.compiler else {
            return String::new();
        };
        let module = text::module(*style, self.definitions.values());
        format!("; {}\n{module}", invocation.command(library.version))
    }
}

#[cfg(test)]
mod tests;
