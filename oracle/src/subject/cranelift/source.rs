//! Writes the functions that Cranelift would get, for a reproducer.

use cranelift_codegen::ir::{Function, UserFuncName};
use sidexit_ir::LoopId;
use sidexit_ir::case::Settings;

use super::emit;
use super::options::Options;
use super::repertoire::Repertoire;
use crate::subject::function::{Program, Spellings};
use crate::subject::source::{Source, Writer};
use crate::subject::{Refusal, Runtime, extensions};

pub(in crate::subject) struct ClifWriter {
    options: Options,
    spellings: Spellings,
    functions: Vec<Function>,
}

impl ClifWriter {
    pub fn new(settings: &Settings, runtime: &mut Runtime<'_>) -> ClifWriter {
        let mut options = Options::of(settings);
        extensions::keep_usable(&mut options.extensions, runtime);
        ClifWriter { options, spellings: Spellings::of(settings), functions: Vec::new() }
    }
}

/// Cranelift prints a symbol by its position in a table that it leaves out.
fn text_of(function: &Function) -> String {
    let mut text = function.display().to_string();
    for (reference, name) in function.params.user_named_funcs() {
        text = text.replace(&format!("symbol {reference}\n"), &format!("symbol {name}\n"));
    }
    text
}

impl Writer for ClifWriter {
    fn add(
        &mut self,
        program: &mut Program,
        id: LoopId,
        runtime: &mut Runtime<'_>,
    ) -> Result<usize, Refusal> {
        let number = self.functions.len();
        let translated = Repertoire(self.options.target)
            .with_dialect(self.spellings, |dialect| program.function(id, runtime, dialect))?;
        let mut function = emit::function(&translated, &self.options);
        function.name = UserFuncName::testcase(format!("loop{number}"));
        self.functions.push(function);
        Ok(number)
    }

    fn source(&self, numbers: &[usize]) -> Source {
        let texts: Vec<String> =
            numbers.iter().map(|&number| text_of(&self.functions[number])).collect();
        let signature = self.functions.first().map(|function| function.signature.to_string());
        Source::Cranelift {
            version: cranelift_codegen::VERSION,
            header: self.options.to_string(),
            signature: signature.unwrap_or_default(),
            functions: texts.join("\n"),
        }
    }
}
