//! Follows a scenario's path, and keeps with each value how it came from the unknowns.

use sidexit_ir::{Effect, Item, Opcode, Type, Value};

use super::budget::Budget;
use super::heap::{Heap, Origin, Shape};
use super::wish::{Computed, Goal, Term, Terms};
use super::{Change, Choice, Explorer, Facts, Scenario, Unknown};
use crate::import::program::{Arg, Descr, Kind, Op, Place, Program};

const MAX_STEPS: usize = 40_000;
/// The parts of what a call finds. Inputs are found at step 0, past the parts of any op.
const RESULT: u32 = 0;
const RAISES: u32 = 1;
const EXCEPTION: u32 = 2;
const FIRST_INPUT: u32 = 1 << 16;

/// A step that cannot be taken gives the changes that might let it.
pub(super) type Step<T> = Result<T, Vec<Change>>;

#[derive(Clone, Copy, Debug)]
pub(in crate::import) enum Answer {
    Gives(u64),
    Raises(u64),
}

/// A walk that came to its end.
#[derive(Debug, Default)]
pub(in crate::import) struct Walk {
    pub entry: usize,
    pub inputs: Vec<u64>,
    pub path: Vec<Place>,
    pub jumps: u32,
    pub heap: Heap,
    /// Each function that was called, in order.
    pub answers: Vec<(usize, Answer)>,
    /// Constants that were found to differ.
    pub apart: Vec<[usize; 2]>,
    pub rewritten: Vec<Place>,
}

#[derive(Debug)]
pub(super) struct Stuck {
    /// It ends at the op that cannot go on.
    pub path: Vec<Place>,
    pub changes: Vec<Change>,
}

/// What a walk does at a guard that does not go as the scenario says.
#[derive(Clone, Copy, Debug)]
pub(super) enum Manner {
    /// It is stuck.
    Strict,
    /// It notes the likeliest change and goes on, up to so many steps.
    Hopeful { steps: usize },
    /// From this step on, it fails the guard.
    Drifting { from: u32 },
}

/// What a walk that is not strict has noted, in order.
#[derive(Debug, Default)]
pub(super) struct Scouted {
    pub hopes: Vec<Change>,
    /// The steps at which it failed a guard of its own accord.
    pub failed: Vec<u32>,
}

pub(super) struct Walker<'a> {
    pub program: &'a Program<'a>,
    pub facts: &'a Facts,
    pub scenario: &'a Scenario,
    pub manner: Manner,
    pub budget: &'a Budget,
    pub walk: Walk,
    scouted: Scouted,
    pub terms: Terms,
    frame: Vec<Term>,
    exception: u64,
    pub last_call: Option<u32>,
    /// The last arithmetic, which an overflow guard asks about.
    arithmetic: Computed,
}

fn item_holding(ty: Type) -> Item {
    Item::ALL.into_iter().rfind(|item| item.value_type() == ty).unwrap_or(Item::U32)
}

impl Explorer<'_> {
    pub(super) fn walk(&self, scenario: &Scenario) -> Result<Walk, Stuck> {
        let mut walker = self.walker(scenario, Manner::Strict);
        match walker.follow(|unit| self.units.contains(&unit)) {
            Ok(()) => Ok(walker.walk),
            Err(changes) => Err(Stuck { path: walker.walk.path, changes }),
        }
    }

    /// What it notes is a guess, which a strict walk has to bear out.
    pub(super) fn scout(&self, scenario: &Scenario, manner: Manner) -> Scouted {
        let mut walker = self.walker(scenario, manner);
        _ = walker.follow(|unit| self.units.contains(&unit));
        walker.scouted
    }

    fn walker<'a>(&'a self, scenario: &'a Scenario, manner: Manner) -> Walker<'a> {
        Walker {
            program: self.program,
            facts: &self.facts,
            scenario,
            manner,
            budget: &self.budget,
            walk: Walk { entry: scenario.entry, ..Walk::default() },
            scouted: Scouted::default(),
            terms: Terms::default(),
            frame: Vec::new(),
            exception: 0,
            last_call: None,
            arithmetic: Computed::default(),
        }
    }
}

impl Walker<'_> {
    pub fn step(&self) -> u32 {
        self.walk.path.len().saturating_sub(1) as u32
    }

    pub fn choice(&self, unknown: Unknown) -> Choice {
        self.scenario.choices.get(&unknown).copied().unwrap_or(Choice::Default)
    }

    fn read(&mut self, arg: Arg) -> Term {
        match arg {
            Arg::Value(value) => self.frame[value.index()],
            Arg::Const(constant) => Term::known(constant.bits),
            Arg::Object(id) => Term::known(self.constant(id)),
            Arg::Buffer(_) => Term::known(0),
        }
    }

    fn enter(&mut self, unit: usize, values: impl Iterator<Item = Value>, passed: &[Term]) {
        let size = self.frame.len().max(self.program.units[unit].numbers.len());
        self.budget.spend(passed.len() + (size - self.frame.len()) / 8);
        self.frame.resize(size, Term::default());
        for (value, &term) in values.zip(passed) {
            self.frame[value.index()] = term;
        }
    }

    fn follow(&mut self, has_unit: impl Fn(usize) -> bool) -> Step<()> {
        let program = self.program;
        let mut at = Place { unit: self.scenario.entry, op: 0 };
        let inputs = &program.units[at.unit].inputs;
        let mut args: Vec<Term> = (FIRST_INPUT..)
            .zip(inputs)
            .map(|(part, input)| self.find_named(part, item_holding(input.ty())))
            .collect();
        self.walk.inputs = args.iter().map(|arg| arg.bits).collect();
        self.enter(at.unit, inputs.iter().copied(), &args);
        let most_steps = match self.manner {
            Manner::Hopeful { steps } => steps.min(MAX_STEPS),
            _ => MAX_STEPS,
        };
        while self.walk.path.len() < most_steps {
            let op = program.op(at);
            if op.opcode == Opcode::Jump && self.walk.jumps == self.scenario.jumps {
                return Ok(());
            }
            self.walk.path.push(at);
            args.clear();
            args.extend(op.args.iter().map(|&arg| self.read(arg)));
            self.check_exposed(op, &args)?;
            self.budget.spend(1 + args.len());
            let result = match (op.opcode.effect(), op.descr) {
                (Effect::Terminator, Descr::Label(label)) => {
                    at = program.labels[label].1;
                    self.walk.jumps += 1;
                    let value =
                        |arg: &Arg| if let Arg::Value(value) = arg { Some(*value) } else { None };
                    self.enter(at.unit, program.op(at).args.iter().filter_map(value), &args);
                    continue;
                }
                (Effect::Terminator, _) => return Ok(()),
                (Effect::Guard, _) => match self.meet_guard(op, &args)? {
                    Some(result) => result,
                    None => {
                        let bridge = program.bridges.get(&at).copied();
                        let Some(bridge) = bridge.filter(|&bridge| has_unit(bridge)) else {
                            return Ok(());
                        };
                        args = op.fail_args.iter().flatten().map(|&arg| self.read(arg)).collect();
                        self.enter(bridge, program.units[bridge].inputs.iter().copied(), &args);
                        at = Place { unit: bridge, op: 0 };
                        continue;
                    }
                },
                _ => self.execute(op, &args)?,
            };
            if let Some(value) = op.result {
                self.frame[value.index()] = result;
            }
            at.op += 1;
        }
        Err(Vec::new())
    }

    /// No run may look at the bits of a NaN that arithmetic made.
    fn check_exposed(&self, op: &Op<'_>, args: &[Term]) -> Step<()> {
        use Opcode::*;
        if !matches!(op.opcode, RawStore | GcStoreIndexed | FloatToBits | GuardValue) {
            return Ok(());
        }
        for (&term, arg) in args.iter().zip(&op.args) {
            if arg.ty() == Type::F64 && !term.is_known() && f64::from_bits(term.bits).is_nan() {
                return Err(self.wish(term, Goal::Ordered));
            }
        }
        Ok(())
    }

    fn execute(&mut self, op: &Op<'_>, args: &[Term]) -> Step<Term> {
        Ok(match (op.opcode, op.opcode.effect()) {
            (Opcode::SameAs | Opcode::FinishRegion, _) => args[0],
            (Opcode::ForceToken, _) => {
                Term::known(self.walk.heap.only(Origin::Token, Shape::default))
            }
            (Opcode::PtrEq | Opcode::PtrNe, _) => {
                self.compare_references(op.opcode, args[0], args[1])
            }
            (Opcode::SaveException, _) => Term::known(std::mem::take(&mut self.exception)),
            (Opcode::RestoreException, _) => {
                if args[0].bits != 0 {
                    self.object(args[0], Kind::Struct)?;
                }
                self.exception = args[0].bits;
                args[0]
            }
            (_, Effect::Pure | Effect::Overflow) => {
                self.arithmetic =
                    self.terms.compute(op.opcode, op.args[0].ty(), args[0], args[args.len() - 1]);
                self.arithmetic.result
            }
            (_, Effect::Read | Effect::Write | Effect::Allocate) => self.access(op, args)?,
            (Opcode::CondCall, _) if args[0].bits == 0 => args[0],
            (Opcode::CondCallValue, _) if args[0].bits != 0 => args[0],
            _ => match op.descr {
                Descr::Call(function, ret) => self.call(function, ret)?,
                // A hint, a label, or a call to a loop, which returns at once.
                _ => Term::default(),
            },
        })
    }

    fn compare_references(&mut self, opcode: Opcode, left: Term, right: Term) -> Term {
        let origin = |term: Term| self.walk.heap.get(term).map(|object| object.origin);
        if let Some(Origin::Constant(one)) = origin(left)
            && let Some(Origin::Constant(other)) = origin(right)
            && one != other
        {
            self.walk.apart.push([one, other]);
        }
        self.terms.compare_references(opcode == Opcode::PtrEq, left, right)
    }

    fn call(&mut self, function: usize, ret: Option<Item>) -> Step<Term> {
        self.last_call = Some(self.step());
        if self.choice(Unknown::Found { step: self.step(), part: RAISES }) != Choice::Default {
            let exception = self.find_named(EXCEPTION, Item::Ref);
            self.object(exception, Kind::Struct)?;
            self.exception = exception.bits;
            self.walk.answers.push((function, Answer::Raises(exception.bits)));
            return Ok(Term::known(0));
        }
        let item = ret.or(self.program.functions.items[function].result.map(item_holding));
        let result = item.map_or(Term::known(0), |item| self.find_named(RESULT, item));
        self.walk.answers.push((function, Answer::Gives(result.bits)));
        Ok(result)
    }

    fn require(&mut self, term: Term, holds: bool) -> Step<()> {
        let goal = if holds { Goal::NonZero } else { Goal::Between(0, 0) };
        if (term.bits != 0) == holds { Ok(()) } else { Err(self.wish(term, goal)) }
    }

    fn require_exception(&self, pending: bool) -> Step<()> {
        let choice = if pending { Choice::Bits(1) } else { Choice::Default };
        let change = self.last_call.map(|step| (Unknown::Found { step, part: RAISES }, choice));
        if (self.exception != 0) == pending { Ok(()) } else { Err(change.into_iter().collect()) }
    }

    /// Takes a guard in this walk's manner. Gives its result, or `None` if it fails.
    fn meet_guard(&mut self, op: &Op<'_>, args: &[Term]) -> Step<Option<Term>> {
        let step = self.step();
        let passes = !self.scenario.fails.contains(&step);
        let result = match (self.guard(op, args, passes), self.manner) {
            (Ok(result), _) => result,
            (Err(changes), Manner::Hopeful { .. }) if !changes.is_empty() => {
                self.scouted.hopes.push(changes[0]);
                Term::default()
            }
            (Err(_), Manner::Drifting { from }) if step >= from => {
                self.guard(op, args, false)?;
                self.scouted.failed.push(step);
                return Ok(None);
            }
            (Err(changes), _) => return Err(changes),
        };
        Ok(passes.then_some(result))
    }

    /// Makes a guard pass or fail, and gives its result.
    fn guard(&mut self, op: &Op<'_>, args: &[Term], passes: bool) -> Step<Term> {
        use Opcode::*;
        if let Some(function) = self.walk.path.last().and_then(|&at| self.program.invalidator(at)) {
            self.walk.answers.push((function, Answer::Gives((!passes).into())));
            return Ok(Term::default());
        }
        match (op.opcode, op.descr) {
            (GuardTrue | GuardFalse, _) => {
                self.require(args[0], passes == (op.opcode == GuardTrue))?
            }
            (GuardValue | GuardNonnull | GuardIsnull, _) => {
                let other = args.get(1).copied().unwrap_or(Term::known(0));
                let same = match op.args[0].ty() {
                    Type::Ref => self.compare_references(PtrEq, args[0], other),
                    _ => self.terms.compute_int(IntEq, args[0], other),
                };
                self.require(same, passes != (op.opcode == GuardNonnull))?;
            }
            (GuardNoOverflow | GuardOverflow, _) => {
                let Computed { result, overflowed } = self.arithmetic;
                if overflowed != (passes == (op.opcode == GuardOverflow)) {
                    return Err(self.wish(result, Goal::Overflow(!overflowed)));
                }
            }
            (GuardNoException, _) => self.require_exception(!passes)?,
            (GuardException, _) if self.exception == 0 && !passes => {}
            (GuardException, Descr::Class(class)) => {
                self.require_exception(true)?;
                let exception = Term::known(self.exception);
                self.decide_class(exception, op.opcode, class, passes)?;
                if passes {
                    self.exception = 0;
                }
                return Ok(exception);
            }
            (GuardNonnullClass, _) if args[0].bits == 0 && !passes => {}
            (_, Descr::Class(class)) => self.decide_class(args[0], op.opcode, class, passes)?,
            (GuardIsObject, _) => {
                self.object(args[0], if passes { Kind::Struct } else { Kind::Str })?;
            }
            (_, Descr::Kind(kind)) => {
                self.object(args[0], if passes { kind } else { Kind::Struct })?;
            }
            // Nothing forces a frame or invalidates a loop.
            _ if passes == (op.opcode == GuardAlwaysFails) => return Err(Vec::new()),
            _ => {}
        }
        Ok(Term::default())
    }

    fn decide_class(
        &mut self,
        reference: Term,
        guard: Opcode,
        class: usize,
        passes: bool,
    ) -> Step<()> {
        let index = self.object(reference, Kind::Struct)?;
        let shape = &mut self.walk.heap.objects[index].shape;
        let holds = match (guard, passes) {
            (Opcode::GuardSubclass, true) => {
                shape.ancestors.insert(class);
                true
            }
            (Opcode::GuardSubclass, false) => {
                shape.class != Some(class) && !shape.ancestors.contains(&class)
            }
            (_, true) => {
                !shape.excluded.contains(&class) && *shape.class.get_or_insert(class) == class
            }
            (_, false) => {
                shape.excluded.insert(class);
                shape.class != Some(class)
            }
        };
        if holds { Ok(()) } else { Err(self.renew(reference)) }
    }
}
