//! The subject `none`, with which a case is checked on the interpreter alone.

use sidexit_ir::case::Settings;
use sidexit_ir::{BlockId, EntryValue, ExitId, LoopId, Target, Unit};

use super::{Capabilities, NONE_NAME, Refusal, Runtime, Subject, Support};

pub(super) struct NoCompiler;

impl Subject for NoCompiler {
    fn name(&self) -> &'static str {
        NONE_NAME
    }

    fn support(&self) -> Support {
        let mut support = Support::version_2(Target::HOST);
        support.targets = Target::EVERY.into();
        support.osr = true;
        support.capabilities = Capabilities {
            interprets_only: true,
            exit_tables: true,
            unreachable_blocks: true,
            ..Capabilities::default()
        };
        support
    }

    fn reset(&mut self, _: &Settings) {}

    fn compile_loop(&mut self, _: &mut Runtime<'_>, _: LoopId, _: &Unit) -> Result<(), Refusal> {
        Ok(())
    }

    fn attach_bridge(&mut self, _: &mut Runtime<'_>, _: ExitId, _: &Unit) -> Result<(), Refusal> {
        Ok(())
    }

    fn compile_osr(
        &mut self,
        _: &mut Runtime<'_>,
        _: LoopId,
        _: &Unit,
        _: BlockId,
        _: &[EntryValue],
    ) -> Result<(), Refusal> {
        Ok(())
    }
}
