//! Our back end behind a pass that rewrites each unit first.

use std::io;

use sidexit_ir::case::Settings;
use sidexit_ir::{BlockId, Entry, EntryValue, ExitId, Layouts, LoopId, Target, Unit};

use super::Own;
use crate::machine::{Image, Linkage};
use crate::subject::{Refusal, Runtime, Subject, Support};

/// Gives the unit to compile in place of a loop or a bridge. It must keep every exit and label.
pub(crate) type Pass = Box<dyn Fn(Entry, &Unit, &Layouts) -> Unit>;

pub(crate) struct AfterPass {
    name: &'static str,
    pass: Pass,
    own: Own,
}

impl AfterPass {
    pub fn new(name: &'static str, pass: Pass, image: &Image) -> io::Result<AfterPass> {
        Ok(AfterPass { name, pass, own: Own::new(image)? })
    }
}

impl Subject for AfterPass {
    fn name(&self) -> &'static str {
        self.name
    }

    fn support(&self) -> Support {
        self.support_for(Target::HOST)
    }

    fn support_for(&self, target: Target) -> Support {
        let mut support = self.own.support_for(target);
        // The stages hold another unit than the case does.
        support.capabilities.stage_evidence = false;
        support
    }

    fn reset(&mut self, settings: &Settings) {
        self.own.reset(settings);
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let unit = (self.pass)(Entry::Loop(id), unit, runtime.layouts());
        self.own.compile_loop(runtime, id, &unit)
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let unit = (self.pass)(Entry::Bridge(guard), unit, runtime.layouts());
        self.own.attach_bridge(runtime, guard, &unit)
    }

    /// The pass is left out, since it could make values live that `values` does not name.
    fn compile_osr(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
        block: BlockId,
        values: &[EntryValue],
    ) -> Result<(), Refusal> {
        self.own.compile_osr(runtime, id, unit, block, values)
    }

    fn invalidate(&mut self, runtime: &mut Runtime<'_>, id: LoopId) -> Result<(), Refusal> {
        self.own.invalidate(runtime, id)
    }

    #[allow(private_interfaces)]
    fn linkage<'a>(&'a self, image: &'a Image) -> Box<dyn Linkage + 'a> {
        self.own.linkage(image)
    }
}
