//! The [`Subject`] that stands for an adapter: it makes a request of each step.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Answer, Run, Settings};
use sidexit_ir::{ExitId, GlobalId, LoopId, Opcode, Target, Unit};

use super::greeting::Mode;
use super::reply::{Ran, Reply};
use super::request::Request;
use super::wire::{Bits, Flaw};
use super::{Connection, function, unit};
use crate::machine::Image;
use crate::subject::function::{Program, Spellings};
use crate::subject::{Refusal, Runtime, Subject, Support};

const CODE_ALIGNMENT: u64 = 64;
/// Their hex digits must fit into one reply.
const MOST_BUFFER_BYTES: u64 = 16 << 20;

/// What a subject does in place of the machines, if it runs its own code.
pub(crate) trait Runner {
    /// Gives the address of a new buffer.
    fn add_buffer(&mut self, size: u64, limit: Duration) -> Result<u64, Refusal>;

    /// From now on, an external function gives these in turn.
    fn set_answers(&mut self, function: GlobalId, answers: &[Answer]);

    fn run(&mut self, run: &Run, image: &Image, limit: Duration) -> Result<Ran, Refusal>;
}

pub(super) struct Remote {
    connection: Connection,
    case: CaseSoFar,
}

#[derive(Default)]
struct CaseSoFar {
    program: Program,
    spellings: Spellings,
    /// The loop that each guard belongs to.
    owners: FxHashMap<ExitId, LoopId>,
    has_invalidation: bool,
    code: Vec<Range<u64>>,
    buffers: Vec<Range<u64>>,
    /// What each external function has yet to give. The last answer repeats.
    answers: BTreeMap<u32, VecDeque<Answer>>,
}

impl Remote {
    pub fn new(connection: Connection) -> Remote {
        Remote { connection, case: CaseSoFar::default() }
    }

    fn mode(&self) -> Mode {
        self.connection.adapter.greeting.mode
    }

    /// Where the next code will lie, unless the adapter keeps it.
    fn address(&self, runtime: &mut Runtime<'_>) -> Result<Option<u64>, Refusal> {
        (self.mode() != Mode::Run).then(|| runtime.next_address(CODE_ALIGNMENT)).transpose()
    }

    /// Sends a request that compiles. `entered` is the loop whose entry the code holds.
    fn compile(
        &mut self,
        runtime: &mut Runtime<'_>,
        request: &Request<'_>,
        address: Option<u64>,
        entered: Option<LoopId>,
    ) -> Result<(), Refusal> {
        let started = Instant::now();
        let installed = &mut self.case.code;
        let mut micros = 0.0;
        let read = |reply: Reply| -> Result<_, Flaw> {
            micros = reply.micros.unwrap_or(0.0);
            address.map(|at| reply.into_code(at, entered.is_some(), installed)).transpose()
        };
        let code = self.connection.session().ask(request, runtime.time_limit, read)?;
        let claimed = Duration::from_micros(micros as u64);
        *runtime.output.compiler_time.get_or_insert_default() += claimed.min(started.elapsed());
        let Some(code) = code else { return Ok(()) };
        let address = runtime.install(&code.bytes)?;
        for patch in code.patches {
            runtime.patch(patch.address, &patch.bytes.0);
        }
        entered.map_or(Ok(()), |id| runtime.set_entry(id, address + code.entry))
    }

    fn compile_functions(
        &mut self,
        runtime: &mut Runtime<'_>,
        loops: Vec<LoopId>,
    ) -> Result<(), Refusal> {
        for id in loops {
            let repertoire = &self.connection.adapter.on(runtime.target()).repertoire;
            let CaseSoFar { program, spellings, .. } = &mut self.case;
            let function = repertoire
                .with_dialect(*spellings, |dialect| program.function(id, runtime, dialect))?;
            let address = runtime.next_address(CODE_ALIGNMENT)?;
            self.compile(runtime, &function::request(&function, address), Some(address), Some(id))?;
        }
        Ok(())
    }

    fn note_guards(&mut self, unit: &Unit, owner: LoopId) {
        let exits = unit.ops.iter().filter_map(|op| op.exit.as_ref());
        self.case.owners.extend(exits.map(|exit| (exit.id, owner)));
    }
}

impl Subject for Remote {
    fn name(&self) -> &'static str {
        self.connection.adapter.name()
    }

    fn version(&self, _: &Settings) -> Option<String> {
        Some(self.connection.adapter.version())
    }

    fn sources(&self, _: &Settings) -> Option<Vec<PathBuf>> {
        self.connection.adapter.sources()
    }

    fn support(&self) -> Support {
        self.support_for(self.connection.adapter.greeting.targets[0].0)
    }

    fn support_for(&self, target: Target) -> Support {
        self.connection.adapter.on(target).support.clone()
    }

    fn reset(&mut self, settings: &Settings) {
        let adapter = &self.connection.adapter;
        let target = settings.options.target;
        self.case = CaseSoFar {
            spellings: Spellings::of(settings),
            has_invalidation: adapter.on(target).support.has(Opcode::GuardNotInvalidated),
            ..CaseSoFar::default()
        };
        let options = adapter.greeting.options.iter().map(|option| {
            let value = settings.choices.get(&option.name).unwrap_or(&option.values[0]);
            (option.name.clone(), value.clone())
        });
        self.connection.session().start_case(target, options.collect());
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        if self.mode() == Mode::Function {
            let loops = self.case.program.add_loop(id, unit);
            return self.compile_functions(runtime, loops);
        }
        self.note_guards(unit, id);
        let unit = unit::resolved(unit, self.mode(), runtime)?;
        let address = self.address(runtime)?;
        self.compile(runtime, &Request::Loop { r#loop: id.0, address, unit }, address, Some(id))
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        if self.mode() == Mode::Function {
            let loops = self.case.program.add_bridge(guard, unit);
            return self.compile_functions(runtime, loops);
        }
        let owner = self.case.owners[&guard];
        self.note_guards(unit, owner);
        let unit = unit::resolved(unit, self.mode(), runtime)?;
        let address = self.address(runtime)?;
        let request = Request::Bridge { guard: guard.0, r#loop: owner.0, address, unit };
        self.compile(runtime, &request, address, None)
    }

    fn invalidate(&mut self, runtime: &mut Runtime<'_>, id: LoopId) -> Result<(), Refusal> {
        if self.mode() == Mode::Function {
            let loops = self.case.program.invalidate(id);
            return self.compile_functions(runtime, loops);
        }
        if !self.case.has_invalidation {
            return Ok(());
        }
        let address = self.address(runtime)?;
        self.compile(runtime, &Request::Invalidate { r#loop: id.0, address }, address, None)
    }

    fn listing(&self) -> String {
        self.connection.session().listing()
    }

    fn runner(&mut self) -> Option<&mut dyn Runner> {
        if self.mode() == Mode::Run { Some(self) } else { None }
    }
}

impl Runner for Remote {
    fn add_buffer(&mut self, size: u64, limit: Duration) -> Result<u64, Refusal> {
        let buffers = &mut self.case.buffers;
        let earlier: u64 = buffers.iter().map(|buffer| buffer.end - buffer.start).sum();
        if earlier + size > MOST_BUFFER_BYTES {
            let most = MOST_BUFFER_BYTES >> 20;
            return Err(Refusal::limit(format!("an adapter takes at most {most} MiB of buffers")));
        }
        let read = |reply: Reply| reply.into_buffer(size, buffers);
        self.connection.session().ask(&Request::Buffer { size }, limit, read)
    }

    fn set_answers(&mut self, function: GlobalId, answers: &[Answer]) {
        self.case.answers.insert(function.0, answers.iter().copied().collect());
    }

    fn run(&mut self, run: &Run, image: &Image, limit: Duration) -> Result<Ran, Refusal> {
        let bits = |operand| Bits::from(unit::literal(operand, &image.placement));
        let given = |answer: &Answer| match *answer {
            Answer::Give(operand) => Ok(bits(operand)),
            Answer::Raise(_) => Err(Refusal::limit("the mode `run` has no exceptions")),
        };
        let mut answers = BTreeMap::new();
        for (&function, left) in self.case.answers.iter().filter(|(_, left)| !left.is_empty()) {
            answers.insert(function, left.iter().map(given).collect::<Result<_, _>>()?);
        }
        let args = run.args.iter().copied().map(bits).collect();
        let request = Request::Run { r#loop: run.target.0, args, answers };
        let types_of = |exit| image.functions.types_of(exit);
        let read = |reply: Reply| reply.into_ran(types_of, &self.case.buffers);
        let ran = self.connection.session().ask(&request, limit, read)?;
        for call in &ran.calls {
            if let Some(left) = self.case.answers.get_mut(&call.callee).filter(|it| it.len() > 1) {
                left.pop_front();
            }
        }
        Ok(ran)
    }
}
