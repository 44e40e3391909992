//! Our own back end as a subject, with our allocator or one of regalloc2's.

mod after_pass;
mod allocators;
mod linkage;

use std::cell::Cell;
use std::io;
use std::rc::Rc;

use sidexit_backend::{CompileError, CompiledUnit, Jit, has_op};
use sidexit_ir::case::Settings;
use sidexit_ir::{
    BlockId, EntryValue, ExitId, Features, Item, Layouts, LoopId, Options, Promises, Signature,
    StructId, Target, Unit,
};

use super::{Capabilities, OWN_NAME, Refusal, Runtime, Subject, Support};
use crate::machine::{Image, Linkage, Placement};
pub(crate) use after_pass::{AfterPass, Pass};
pub(crate) use allocators::ALLOCATOR;
use allocators::{Allocators, Chosen};

pub(crate) fn support() -> Support {
    support_for(Target::HOST)
}

fn support_for(target: Target) -> Support {
    let takes =
        move |signature: Signature| has_op(target, signature.opcode).then_some(Promises::NONE);
    let mut support = Support::everything(target).with_version_2(|_| false, takes);
    support.targets = Target::ALL.into();
    support.options = vec![ALLOCATOR];
    support.osr = true;
    support.capabilities = Capabilities {
        exit_tables: true,
        stack_maps: true,
        counters: true,
        stage_evidence: true,
        tuning: true,
        unreachable_blocks: true,
        patches_in_place: true,
        ..Capabilities::default()
    };
    support
}

pub(super) struct Own {
    /// Its linker is empty, but for the time of a compile.
    jit: Jit<Placement>,
    allocator: Rc<Cell<Chosen>>,
    /// How many of the case's structs the back end knows.
    structs: u32,
}

/// Lends the back end the case's placement, and takes it back even if the back end panics.
struct Linked<'a> {
    jit: &'a mut Jit<Placement>,
    home: &'a mut Placement,
}

impl<'a> Linked<'a> {
    fn new(jit: &'a mut Jit<Placement>, home: &'a mut Placement) -> Linked<'a> {
        std::mem::swap(jit.linker_mut(), home);
        Linked { jit, home }
    }
}

impl Drop for Linked<'_> {
    fn drop(&mut self) {
        std::mem::swap(self.jit.linker_mut(), self.home);
    }
}

impl Own {
    pub fn new(image: &Image) -> io::Result<Own> {
        let memory = image.code.views.clone();
        let mut jit = Jit::in_memory(Options::default(), Placement::default(), memory)?;
        let allocator = Rc::<Cell<Chosen>>::default();
        jit.set_allocator(Box::new(Allocators::new(allocator.clone())));
        Ok(Own { jit, allocator, structs: 0 })
    }

    /// Declares the structs that are new since the last compile.
    fn learn_structs(&mut self, layouts: &Layouts) {
        while let Some(layout) = layouts.get(StructId(self.structs)) {
            let inherited = layout.parent.map_or(0, |parent| layouts[parent].fields.len());
            let own: Vec<Item> =
                layout.fields[inherited..].iter().map(|field| field.item).collect();
            self.jit.declare_struct(layout.parent, &own);
            self.structs += 1;
        }
    }

    fn compile(
        &mut self,
        runtime: &mut Runtime<'_>,
        compile: impl FnOnce(&mut Jit<Placement>) -> Result<CompiledUnit, CompileError>,
    ) -> Result<(), Refusal> {
        self.learn_structs(&runtime.image.layouts);
        let compiled = compile(Linked::new(&mut self.jit, &mut runtime.image.placement).jit)?;
        runtime.output.described = Some(compiled);
        Ok(())
    }
}

impl Subject for Own {
    fn name(&self) -> &'static str {
        OWN_NAME
    }

    fn support(&self) -> Support {
        support()
    }

    fn support_for(&self, target: Target) -> Support {
        support_for(target)
    }

    fn reset(&mut self, settings: &Settings) {
        let wanted = ALLOCATOR.value_in(settings);
        let chosen = ALLOCATOR.values.iter().position(|&(name, _)| name == wanted);
        let position = chosen.expect("the settings have been checked");
        self.allocator.set(Chosen { position, skips_checks: !settings.options.check });
        let mut options = settings.options.clone();
        if Target::HOST == Target::X86_64 {
            options.features.keep_only(Features::host());
        }
        self.jit.reset(options).expect("a valid case has a valid register file");
        self.structs = 0;
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        self.compile(runtime, |jit| jit.compile_loop(id, "", unit))
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        self.compile(runtime, |jit| jit.compile_bridge(guard, "", unit))
    }

    fn compile_osr(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
        block: BlockId,
        values: &[EntryValue],
    ) -> Result<(), Refusal> {
        self.compile(runtime, |jit| jit.compile_osr(id, "", unit, block, values))
    }

    fn invalidate(&mut self, _: &mut Runtime<'_>, id: LoopId) -> Result<(), Refusal> {
        self.jit.invalidate(id);
        Ok(())
    }

    #[allow(private_interfaces)]
    fn linkage<'a>(&'a self, image: &'a Image) -> Box<dyn Linkage + 'a> {
        Box::new(linkage::Tables { jit: &self.jit, placement: &image.placement, last_exit: None })
    }

    #[allow(private_interfaces)]
    fn stages(&self) -> Option<&Jit<Placement>> {
        Some(&self.jit)
    }

    #[allow(private_interfaces)]
    fn stages_mut(&mut self, image: &Image) -> Option<&mut Jit<Placement>> {
        self.learn_structs(&image.layouts);
        Some(&mut self.jit)
    }
}
