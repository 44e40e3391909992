//! A case in another compiler's own language, made without running that compiler.

use std::collections::BTreeMap;

use sidexit_ir::LoopId;
use sidexit_ir::case::{Settings, Step};

use super::function::Program;
use super::{Refusal, Runtime, llvm};

/// What a compiler is given.
#[derive(Debug)]
pub(crate) enum Source {
    Llvm {
        version: u32,
        /// The arguments of `llc`, with spaces between them.
        flags: String,
        module: String,
    },
    #[cfg_attr(not(feature = "cranelift"), allow(dead_code))]
    Cranelift {
        version: &'static str,
        /// The `set` and `target` lines of a test file.
        header: String,
        /// That of every function.
        signature: String,
        functions: String,
    },
}

/// Writes functions for one compiler. Function number `n` has the name `loopn`.
pub(super) trait Writer {
    /// Adds the function for a loop as things stand, and gives its number.
    fn add(
        &mut self,
        program: &mut Program,
        id: LoopId,
        runtime: &mut Runtime<'_>,
    ) -> Result<usize, Refusal>;

    fn source(&self, numbers: &[usize]) -> Source;
}

/// Follows a case's steps as its subject would.
pub(crate) struct Translation {
    program: Program,
    writer: Box<dyn Writer>,
    /// The number of each loop's newest function.
    pub newest: BTreeMap<LoopId, usize>,
}

impl Translation {
    pub fn new(settings: &Settings, runtime: &mut Runtime<'_>) -> Result<Translation, Refusal> {
        let writer: Box<dyn Writer> = match settings.subject.as_deref() {
            Some("llvm") => Box::new(llvm::ModuleWriter::new(settings, runtime)?),
            #[cfg(feature = "cranelift")]
            Some("cranelift") => Box::new(super::cranelift::ClifWriter::new(settings, runtime)),
            _ => return Err(Refusal::limit("sidexit cannot write this subject's input")),
        };
        Ok(Translation { program: Program::default(), writer, newest: BTreeMap::new() })
    }

    /// Gives the numbers of the functions that the step compiles.
    pub fn step(&mut self, step: &Step, runtime: &mut Runtime<'_>) -> Result<Vec<usize>, Refusal> {
        let loops = match step {
            Step::Loop { id, unit } => self.program.add_loop(*id, unit),
            Step::Bridge { guard, unit } => self.program.add_bridge(*guard, unit),
            Step::Invalidate { target, .. } => self.program.invalidate(*target),
            _ => Vec::new(),
        };
        let mut numbers = Vec::new();
        for id in loops {
            let number = self.writer.add(&mut self.program, id, runtime)?;
            self.newest.insert(id, number);
            numbers.push(number);
        }
        Ok(numbers)
    }

    pub fn source(&self, numbers: &[usize]) -> Source {
        self.writer.source(numbers)
    }
}
