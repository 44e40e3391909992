//! The embedder's handle: compiles units and installs them.

mod free;
mod patch;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::code_space::CodeSpace;
use super::mappings::{CODE_SIZE, CodeMemory};

use super::ProfileAgent;
use crate::alloc::Allocator;
use crate::context;
use crate::emit::tables::{Emitted, LabelTarget, Shared, Site, Tables, relocate};
use crate::faults::Planted;
use crate::ir::declarations::Declarations;
use crate::ir::{BlockId, Class, Entry, ExitId, Item, LabelId, Layouts, LoopId, StructId, Unit};
use crate::link::{Linker, Unlinked};
use crate::osr::EntryValue;
use crate::pipeline::{CompileError, Guard, Pipeline, Request, Stage};

use crate::{Counter, Options};
pub use free::FreeError;

/// The code space starts with the table of parent classes, then the stubs, then the units.
const STUBS: u32 = 128 << 10;
const UNITS: u32 = STUBS + 4096;

/// Where a [`Jit`] keeps things, for a client that runs its code by other means.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddressSpace {
    /// Writable; laid out as [`context`] says.
    pub context: u64,
    /// Executable.
    pub code: Range<u64>,
    /// The part of `code` that the shared stubs take.
    pub stubs: Range<u64>,
    /// A C function that runs the loop at the address given, with the arguments in the context.
    pub enter: u64,
}

/// A unit that has been installed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CompiledUnit {
    pub address: u64,
    /// All its bytes: blocks, then stubs and slow paths, then constants.
    pub size: u32,
    /// The bytes before the constants.
    pub code_size: u32,
    pub frame_size: u32,
    /// Each op's index and where its code starts, with rising offsets. An op that needs no code
    /// of its own shares the next one's offset.
    pub op_offsets: Vec<(u32, u32)>,
    /// The end mark: the offset just past the last op's code.
    pub end_offset: u32,
}

#[derive(Debug)]
struct Installed {
    range: Range<u32>,
    owner: LoopId,
    frame_size: u32,
    tables: Tables,
}

/// A loop with its bridges.
#[derive(Debug, Default)]
struct Family {
    /// The offsets of the units, the loop's first.
    units: Vec<u32>,
    /// How many of them have been invalidated.
    invalidated: Cell<usize>,
    labels: Vec<LabelId>,
    /// The offsets in the context of its counters, and what each counts.
    counters: Vec<(u64, Counter)>,
    /// One entry for each jump or call into another family.
    needs: Vec<LoopId>,
    needed_by: usize,
    is_osr: bool,
}

/// A back end with its own code memory. It belongs to one thread.
pub struct Jit<L = Unlinked> {
    options: Options,
    linker: L,
    pub(crate) pipeline: Pipeline,
    declarations: Declarations,
    space: CodeSpace,
    shared: Shared,
    /// By offset, which is also the number of the unit's first site.
    units: BTreeMap<u32, Installed>,
    families: FxHashMap<LoopId, Family>,
    labels: FxHashMap<LabelId, LabelTarget>,
    label_owners: FxHashMap<LabelId, LoopId>,
    /// The site of each guard that can take a bridge.
    guards: FxHashMap<ExitId, u32>,
    /// The context offsets of counters that were freed, and the first that was never used.
    spare_counters: RefCell<(Vec<u64>, u64)>,
    agent: Option<Box<dyn ProfileAgent>>,
    /// Whether a run has called its heap, and so has its registers saved in the context.
    pub(super) is_in_heap: Cell<bool>,
}

impl Jit {
    pub fn new(options: Options) -> io::Result<Jit> {
        Jit::with_linker(options, Unlinked)
    }
}

impl<L: Linker> Jit<L> {
    pub fn with_linker(options: Options, linker: L) -> io::Result<Jit<L>> {
        let memory = CodeMemory::new(context::SIZE, CODE_SIZE.into())?;
        Jit::in_memory(options, linker, Rc::new(memory))
    }

    #[doc(hidden)]
    pub fn in_memory(options: Options, linker: L, memory: Rc<CodeMemory>) -> io::Result<Jit<L>> {
        let mut jit = Jit {
            options: options.clone(),
            linker,
            pipeline: Pipeline::default(),
            declarations: Declarations::default(),
            space: CodeSpace::new(memory),
            shared: Shared::default(),
            units: BTreeMap::new(),
            families: FxHashMap::default(),
            labels: FxHashMap::default(),
            label_owners: FxHashMap::default(),
            guards: FxHashMap::default(),
            spare_counters: RefCell::default(),
            agent: None,
            is_in_heap: Cell::new(false),
        };
        jit.reset(options).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        jit.write_stubs();
        Ok(jit)
    }

    fn write_stubs(&mut self) {
        self.shared.context = self.space.memory.context();
        self.shared.parents = self.space.address(0);
        let build = crate::target::description(self.options.target).stubs;
        let _faults = Planted::switch_on(&self.options);
        let bytes = build(self.space.address(STUBS), &mut self.shared);
        self.space.write(STUBS, &bytes);
    }

    /// Forgets all code and structs and takes new options. This is far cheaper than a new `Jit`.
    pub fn reset(&mut self, options: Options) -> Result<(), CompileError> {
        self.pipeline.configure(&options)?;
        let before = std::mem::replace(&mut self.options, options);
        if (before.target, before.faults) != (self.options.target, self.options.faults) {
            self.write_stubs();
        }
        self.space.truncate(UNITS);
        self.declarations.clear();
        self.units.clear();
        self.families.clear();
        self.labels.clear();
        self.label_owners.clear();
        self.guards.clear();
        *self.spare_counters.get_mut() = (Vec::new(), context::COUNTERS);
        Ok(())
    }

    pub fn set_allocator(&mut self, allocator: Box<dyn Allocator>) {
        self.pipeline.allocator = allocator;
    }

    pub fn set_profile_agent(&mut self, agent: Box<dyn ProfileAgent>) {
        self.agent = Some(agent);
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn linker(&self) -> &L {
        &self.linker
    }

    pub fn linker_mut(&mut self) -> &mut L {
        &mut self.linker
    }

    pub fn layouts(&self) -> &Layouts {
        &self.declarations.layouts
    }

    /// Gives `None` as [`Layouts::declare`] does.
    pub fn declare_struct(
        &mut self,
        parent: Option<StructId>,
        fields: &[Item],
    ) -> Option<StructId> {
        let id = self.declarations.layouts.declare(parent, fields)?;
        let parent = parent.map_or(0, |parent| Class::Struct(parent).number());
        self.space.write(4 * Class::Struct(id).number(), &parent.to_le_bytes());
        Some(id)
    }

    /// Compiles a unit with an entry. `name` is for the profile agent.
    pub fn compile_loop(
        &mut self,
        id: LoopId,
        name: &str,
        unit: &Unit,
    ) -> Result<CompiledUnit, CompileError> {
        self.pipeline.admit(&self.options, &self.declarations, Entry::Loop(id), unit)?;
        self.compile(Entry::Loop(id), id, name, unit, None)
    }

    /// Compiles a unit that starts from a guard's own locations, and patches the guard to go there.
    pub fn compile_bridge(
        &mut self,
        guard: ExitId,
        name: &str,
        unit: &Unit,
    ) -> Result<CompiledUnit, CompileError> {
        self.pipeline.admit(&self.options, &self.declarations, Entry::Bridge(guard), unit)?;
        let number = self.guards[&guard];
        let (&offset, parent) =
            self.units.range(..=number).next_back().expect("the guard is installed");
        let site = &parent.tables.sites[(number - offset) as usize];
        let _faults = Planted::switch_on(&self.options);
        let arrivals = parent.tables.arrivals(site);
        let compiled = self.compile(
            Entry::Bridge(guard),
            parent.owner,
            name,
            unit,
            Some(Guard { arrivals: &arrivals, frame_size: parent.frame_size }),
        )?;
        let parent = self.units.get_mut(&offset).expect("the guard is installed");
        parent.tables.sites[(number - offset) as usize].bridge = Some(compiled.address);
        self.patch(&self.units[&offset], number - offset);
        Ok(compiled)
    }

    /// Compiles a loop that enters `unit` at `block`. Its inputs are those of `values` that are not
    /// fixed. Its exits keep their ids and take no bridges, and its jumps go to installed labels.
    pub fn compile_osr(
        &mut self,
        id: LoopId,
        name: &str,
        unit: &Unit,
        block: BlockId,
        values: &[EntryValue],
    ) -> Result<CompiledUnit, CompileError> {
        let entered = self.osr_unit(id, unit, block, values)?;
        self.compile(Entry::Osr(id), id, name, &entered, None)
    }

    /// The unit that [`Jit::compile_osr`] would compile.
    pub fn osr_unit(
        &mut self,
        id: LoopId,
        unit: &Unit,
        block: BlockId,
        values: &[EntryValue],
    ) -> Result<Unit, CompileError> {
        let _faults = Planted::switch_on(&self.options);
        self.pipeline.osr(&self.declarations, id, unit, block, values)
    }

    /// Compiles and installs the unit that the pipeline took in last.
    fn compile(
        &mut self,
        entry: Entry,
        owner: LoopId,
        name: &str,
        unit: &Unit,
        guard: Option<Guard<'_>>,
    ) -> Result<CompiledUnit, CompileError> {
        let _span = tracing::debug_span!("compile", name, ops = unit.ops.len()).entered();

        let counters = RefCell::new(Vec::new());
        let lacks_counters = Cell::new(false);
        let counter = |label: Option<LabelId>| {
            let (freed, unused) = &mut *self.spare_counters.borrow_mut();
            let fresh =
                || (*unused < context::SIZE).then(|| std::mem::replace(unused, *unused + 8));
            let offset = self.options.counters.then(|| freed.pop().or_else(fresh))?;
            lacks_counters.set(offset.is_none());
            let offset = offset?;
            let own = if let Entry::Bridge(guard) = entry {
                Counter::Bridge(guard)
            } else {
                Counter::Entry(owner)
            };
            self.space.memory.write_context(offset, 0);
            counters.borrow_mut().push((offset, label.map_or(own, Counter::Label)));
            Some(offset)
        };
        let compiled = self.pipeline.compile(Request {
            unit,
            entry,
            guard,
            options: &self.options,
            layouts: &self.declarations.layouts,
            linker: &mut self.linker,
            shared: self.shared,
            labels: &self.labels,
            loop_address: &|id| self.space.address(self.families[&id].units[0]),
            counter: &counter,
        });
        let mut counters = counters.into_inner();
        let range = compiled
            .and(if lacks_counters.get() { Err(CompileError::OutOfCounters) } else { Ok(()) })
            .and_then(|()| self.reserve(self.pipeline.emitted.bytes.len()))
            .inspect_err(|_| {
                self.spare_counters.get_mut().0.extend(counters.iter().map(|counter| counter.0))
            })?;
        self.families.entry(owner).or_default().counters.append(&mut counters);
        let compiled = self.install(entry, owner, range);
        self.note_needs(owner, unit);
        self.declarations.add(entry, unit, self.pipeline.cfg(), self.options.check);
        if let Some(agent) = &mut self.agent {
            agent.code_written(name, compiled.address, compiled.size.into());
        }
        Ok(compiled)
    }

    fn reserve(&mut self, size: usize) -> Result<Range<u32>, CompileError> {
        self.space
            .allocate(size, crate::target::description(self.options.target).reach)
            .ok_or(CompileError::OutOfCodeMemory)
    }

    fn install(&mut self, entry: Entry, owner: LoopId, range: Range<u32>) -> CompiledUnit {
        let Emitted {
            bytes,
            relocations,
            tables,
            labels,
            op_offsets,
            hot_size,
            code_size,
            frame_size,
            ..
        } = &mut self.pipeline.emitted;
        let offset = range.start;
        let address = self.space.address(offset);
        relocate(
            crate::target::description(self.options.target),
            bytes,
            relocations,
            address,
            offset,
        );
        self.space.write(offset, bytes);
        let family = self.families.entry(owner).or_default();
        family.units.push(offset);
        family.is_osr = matches!(entry, Entry::Osr(_));
        for (id, label) in labels.drain(..) {
            family.labels.push(id);
            self.label_owners.insert(id, owner);
            self.labels.insert(id, LabelTarget { address: address + label.address, ..label });
        }
        if !family.is_osr {
            let exits = (offset..).zip(&tables.sites).filter(|(_, site)| !site.is_lazy);
            self.guards.extend(exits.filter_map(|(number, site)| Some((site.exit?, number))));
        }
        self.units.insert(
            offset,
            Installed { range, owner, frame_size: *frame_size, tables: tables.clone() },
        );
        CompiledUnit {
            address,
            size: bytes.len() as u32,
            code_size: *code_size,
            frame_size: *frame_size,
            op_offsets: op_offsets.clone(),
            end_offset: *hot_size,
        }
    }

    /// The counts of a loop and its bridges, in the order that they were compiled.
    pub fn counters(&self, id: LoopId) -> Vec<(Counter, u64)> {
        self.counter_offsets(id)
            .map(|(offset, counter)| (counter, self.space.memory.read_context(offset)))
            .collect()
    }

    /// Where in the [`context`] those counts are, for a client that runs the code by other means.
    pub fn counter_offsets(&self, id: LoopId) -> impl Iterator<Item = (u64, Counter)> {
        self.families.get(&id).into_iter().flat_map(|family| &family.counters).copied()
    }

    /// The bytes of code memory that units take.
    pub fn code_in_use(&self) -> u64 {
        self.space.in_use() - u64::from(UNITS)
    }

    pub fn loop_address(&self, id: LoopId) -> Option<u64> {
        self.families.get(&id).map(|family| self.space.address(family.units[0]))
    }

    pub(super) fn input_count(&self, id: LoopId) -> Option<usize> {
        self.declarations.loops.get(&id).map(|types| types.len())
    }

    pub(super) fn site(&self, number: u32) -> Option<(&Tables, &Site)> {
        let (offset, unit) = self.units.range(..=number).next_back()?;
        Some((&unit.tables, unit.tables.sites.get((number - offset) as usize)?))
    }

    pub fn address_space(&self) -> AddressSpace {
        let address = |offset| self.space.address(offset);
        AddressSpace {
            context: self.shared.context,
            code: address(0)..address(CODE_SIZE),
            stubs: address(STUBS)..address(UNITS),
            enter: self.shared.enter,
        }
    }

    /// Reads a word of the [`context`].
    pub fn context(&self, offset: u64) -> u64 {
        self.space.memory.read_context(offset)
    }

    pub fn set_context(&self, offset: u64, value: u64) {
        self.space.memory.write_context(offset, value);
    }

    /// Copies out the code at `address` as it is now, with its patches.
    ///
    /// # Panics
    /// If the range is outside [`AddressSpace::code`].
    pub fn read_code(&self, address: u64, into: &mut [u8]) {
        self.space.memory.read(address, into);
    }

    /// Visits ranges that cover all code written since the last call, for an emulator's cache.
    pub fn drain_written(&self, visit: impl FnMut(Range<u64>)) {
        self.space.memory.drain_written(visit);
    }

    /// The unit compiled last, as text. It is there after a rejected allocation too.
    pub fn dump(&self, stage: Stage) -> String {
        self.pipeline.dump(stage)
    }
}
