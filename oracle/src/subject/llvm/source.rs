//! Writes the modules that LLVM would get, for a reproducer.

use sidexit_ir::LoopId;
use sidexit_ir::case::Settings;

use super::Compiler;
use super::text::{self, Definition};
use crate::subject::function::{Program, Spellings};
use crate::subject::source::{Source, Writer};
use crate::subject::{Refusal, Runtime};

pub(in crate::subject) struct ModuleWriter {
    compiler: Compiler,
    spellings: Spellings,
    definitions: Vec<Definition>,
}

impl ModuleWriter {
    pub fn new(settings: &Settings, runtime: &mut Runtime<'_>) -> Result<ModuleWriter, Refusal> {
        Ok(ModuleWriter {
            compiler: Compiler::new(settings, runtime)?,
            spellings: Spellings::of(settings),
            definitions: Vec::new(),
        })
    }
}

impl Writer for ModuleWriter {
    fn add(
        &mut self,
        program: &mut Program,
        id: LoopId,
        runtime: &mut Runtime<'_>,
    ) -> Result<usize, Refusal> {
        let number = self.definitions.len();
        let mut function = self.compiler.translate(program, id, self.spellings, runtime)?;
        function.id = LoopId(number as u32);
        self.definitions.push(text::define(&function, self.compiler.style));
        Ok(number)
    }

    fn source(&self, numbers: &[usize]) -> Source {
        let Compiler { library, invocation, style } = &self.compiler;
        Source::Llvm {
            version: library.version,
            flags: invocation.flags(),
            module: text::module(*style, numbers.iter().map(|&number| &self.definitions[number])),
        }
    }
}
