//! Makes up the heap, inputs and call results that a log lacks.
//!
//! A [`Scenario`] says which guards on a path fail, and what the path finds wherever it reads
//! something that it has not written. [Walking](walk) it stops at the first guard or access that
//! goes otherwise, and proposes [changes](wish) to those findings; a search tries them until the
//! walk gets further. Each bridge is entered by a copy of a scenario that passes its guard.
//!
//! [Shortcuts](shortcuts) take long paths in few walks, and a [budget] bounds the rest.

mod budget;
mod facts;
mod heap;
mod shortcuts;
mod walk;
mod wish;

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::{Effect, Opcode};

use super::program::{Place, Program};
use budget::Budget;
pub(super) use facts::{Facts, Tag};
pub(super) use heap::{Object, Origin, Slot};
use shortcuts::Obstacles;
use walk::Stuck;
pub(super) use walk::{Answer, Walk};

/// The most walks that are spent on one obstacle.
const PATIENCE: usize = 120;
/// The most visits to a guard that are tried for failing it.
const VISITS: usize = 4;
/// How many guards without a bridge are made to fail in a loop. In a bridge it is one.
const EXITS: usize = 3;
/// How many more jumps a run may take to reach what it missed.
const LAPS: u32 = 4;

/// Something that a scenario is free to choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Unknown {
    /// Whether a callee writes to the place that this load reads.
    Rewritten(Place),
    /// Which other `ConstPtr` this one is.
    Identity(usize),
    ConstantLength(usize),
    /// What the op at this step of the path finds. Some ops find several things.
    Found {
        step: u32,
        part: u32,
    },
    /// The length of that.
    Length {
        step: u32,
        part: u32,
    },
}

impl Unknown {
    fn step(self) -> Option<u32> {
        if let Unknown::Found { step, .. } | Unknown::Length { step, .. } = self {
            Some(step)
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Choice {
    /// A small number, a new object, or no exception.
    Default,
    /// A number; 0 is null too, and anything else raises an exception.
    Bits(u64),
    Constant(usize),
    Alias(Unknown),
}

type Change = (Unknown, Choice);

#[derive(Clone, Debug, Default)]
struct Scenario {
    entry: usize,
    /// The steps at which a guard fails.
    fails: BTreeSet<u32>,
    /// The run ends at the jump after so many.
    jumps: u32,
    choices: FxHashMap<Unknown, Choice>,
}

/// Where a search starts.
struct Start {
    scenario: Scenario,
    /// How many steps of its path are settled. The rest may give way.
    settled: usize,
}

impl Start {
    fn entering(unit: usize) -> Start {
        Start { scenario: Scenario { entry: unit, jumps: 1, ..Scenario::default() }, settled: 0 }
    }
}

/// Where a search ends: a scenario whose walk meets no obstacle.
struct Solution {
    scenario: Scenario,
    walk: Walk,
}

/// Why a run is in the case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Enters(usize),
    Fails(Place),
}

#[derive(Debug)]
pub(super) struct Run {
    pub purpose: Purpose,
    pub walk: Walk,
    scenario: Scenario,
}

struct Explorer<'a> {
    program: &'a Program<'a>,
    units: &'a BTreeSet<usize>,
    facts: Facts,
    budget: Budget,
    runs: Vec<Run>,
    reached: FxHashSet<Place>,
    /// For each guard, the first runs that pass it and the steps at which they do.
    visits: FxHashMap<Place, Vec<(usize, u32)>>,
    /// For each op, the first run that reaches it and that ends only for want of fuel.
    unfinished: FxHashMap<Place, usize>,
}

#[derive(Debug)]
pub(super) struct Explored {
    pub runs: Vec<Run>,
    pub facts: Facts,
    /// The search has spent its budget, and has missed some ops.
    pub is_cut_short: bool,
    /// What it has spent.
    pub work: u64,
}

/// Runs that reach all they can of `units`, and leave by some guards of `root` and its bridges.
pub(super) fn explore(program: &Program<'_>, units: &BTreeSet<usize>, root: usize) -> Explored {
    let explored = explore_with(program, units, root, Facts::default());
    if explored.facts.rewritten.is_empty() {
        return explored;
    }
    // A rewritten load is so in every run, those before the one that needed it too.
    explore_with(program, units, root, Facts::rewriting(explored.facts.rewritten))
}

fn explore_with(
    program: &Program<'_>,
    units: &BTreeSet<usize>,
    root: usize,
    facts: Facts,
) -> Explored {
    let mut explorer = Explorer {
        program,
        units,
        facts,
        budget: Budget::for_case(program, units),
        runs: Vec::new(),
        reached: FxHashSet::default(),
        visits: FxHashMap::default(),
        unfinished: FxHashMap::default(),
    };
    let mut tried: FxHashMap<usize, usize> = FxHashMap::default();
    // A guard may fail only on the way from a later bridge, so those that are left get a second
    // turn.
    for (turn, &unit) in units.iter().chain(units).enumerate() {
        let end = Place { unit, op: program.units[unit].ops.len() - 1 };
        let tried = tried.entry(unit).or_default();
        while !explorer.reached.contains(&end) && !explorer.budget.is_spent() {
            let start = match program.units[unit].guard {
                Some(guard) => explorer.failing(guard, *tried),
                None if *tried == 0 => Some(Start::entering(unit)),
                None => None,
            };
            let Some(start) = start else { break };
            *tried += 1;
            let found = explorer.complete(start);
            explorer.keep_if_new(unit, found);
        }
        if turn >= units.len() && !explorer.reached.contains(&end) && !explorer.budget.is_spent() {
            let found = explorer.prolong(unit);
            explorer.keep_if_new(unit, found);
        }
    }
    tracing::debug!(percent_of_budget = explorer.budget.percent_spent());
    let is_cut_short = explorer.budget.is_spent()
        && program.ops_of(units).any(|(place, _)| !explorer.reached.contains(&place));
    explorer.budget.top_up();
    for &unit in units {
        if program.units[unit].root == root && !explorer.budget.is_spent() {
            explorer.add_exits(unit);
        }
    }
    let work = explorer.budget.spent();
    Explored { runs: explorer.runs, facts: explorer.facts, is_cut_short, work }
}

impl Explorer<'_> {
    fn keep(&mut self, purpose: Purpose, Solution { scenario, walk }: Solution) {
        self.facts.learn(&walk, &scenario);
        self.reached.extend(&walk.path);
        for (step, &at) in (0..).zip(&walk.path) {
            if walk.jumps == scenario.jumps {
                self.unfinished.entry(at).or_insert(self.runs.len());
            }
            if self.program.op(at).opcode.effect() == Effect::Guard
                && !scenario.fails.contains(&step)
            {
                let visits = self.visits.entry(at).or_default();
                // The paths of later runs mostly start as those of earlier ones do.
                let is_new =
                    visits.is_empty() || scenario.fails.last().is_none_or(|&last| last < step);
                if is_new && visits.len() < VISITS {
                    visits.push((self.runs.len(), step));
                }
            }
        }
        self.runs.push(Run { purpose, walk, scenario });
    }

    fn keep_if_new(&mut self, unit: usize, found: Option<Solution>) {
        if let Some(found) = found
            && found.walk.path.iter().any(|at| !self.reached.contains(at))
        {
            self.keep(Purpose::Enters(unit), found);
        }
    }

    /// Sends a run that came close to `unit` round some more times, failing each guard that it
    /// cannot pass. A test of a counter, such as `i % 3`, goes its other ways only on later laps.
    fn prolong(&self, unit: usize) -> Option<Solution> {
        let close = self.program.units[unit].guard.unwrap_or(Place { unit, op: 0 });
        let mut scenario = self.runs[*self.unfinished.get(&close)?].scenario.clone();
        scenario.jumps += LAPS;
        let mut walked = self.walk(&scenario);
        let mut obstacles = Obstacles::default();
        loop {
            let stuck = match walked {
                Ok(walk) => return Some(Solution { scenario, walk }),
                Err(stuck) => stuck,
            };
            if let Some(further) = self.advance(&mut scenario, &stuck, &mut obstacles) {
                walked = further;
                continue;
            }
            if self.budget.is_spent() {
                return None;
            }
            let is_guard = self.program.op(*stuck.path.last()?).opcode.effect() == Effect::Guard;
            if !(is_guard && scenario.fails.insert(stuck.path.len() as u32 - 1)) {
                scenario.jumps = self.jumps_in(&stuck.path).checked_sub(1)?;
            }
            walked = self.walk(&scenario);
        }
    }

    /// A scenario that fails `guard` at one of its visits.
    fn failing(&self, guard: Place, visit: usize) -> Option<Start> {
        let &(run, step) = self.visits.get(&guard)?.get(visit)?;
        let Run { scenario, walk, .. } = &self.runs[run];
        let scenario = self.turned(scenario.clone(), &walk.path, step);
        Some(Start { scenario, settled: step as usize + 1 })
    }

    /// `scenario` up to `step` of its path, with the guard there going the other way.
    fn turned(&self, mut scenario: Scenario, path: &[Place], step: u32) -> Scenario {
        if !scenario.fails.split_off(&step).contains(&step) {
            scenario.fails.insert(step);
        }
        scenario.choices.retain(|unknown, _| unknown.step().is_none_or(|found| found <= step));
        scenario.jumps = self.jumps_in(&path[..step as usize]) + 1;
        scenario
    }

    fn jumps_in(&self, path: &[Place]) -> u32 {
        path.iter().filter(|&&at| self.program.op(at).opcode == Opcode::Jump).count() as u32
    }

    fn add_exits(&mut self, unit: usize) {
        let program = self.program;
        let wanted = if program.units[unit].guard.is_some() { 1 } else { EXITS };
        let mut guards: Vec<Place> =
            (0..program.units[unit].ops.len()).map(|op| Place { unit, op }).collect();
        guards.retain(|guard| {
            self.visits.contains_key(guard) && !program.bridges.contains_key(guard)
        });
        fastrand::Rng::with_seed(guards.len() as u64).shuffle(&mut guards);
        let end = self.runs.len() + wanted;
        for guard in guards.into_iter().take(3 * wanted) {
            if let Some(found) = self.failing(guard, 0).and_then(|start| self.complete(start)) {
                self.keep(Purpose::Fails(guard), found);
            }
            if self.runs.len() == end || self.budget.is_spent() {
                return;
            }
        }
    }

    /// Removes each obstacle in turn. Past the settled steps, the path gives way where that fails.
    fn complete(&self, Start { mut scenario, settled }: Start) -> Option<Solution> {
        let mut walked = self.walk(&scenario);
        let mut obstacles = Obstacles::default();
        let mut detours = 0;
        loop {
            let stuck = match walked {
                Ok(walk) => return Some(Solution { scenario, walk }),
                Err(stuck) => stuck,
            };
            if let Some(further) = self.advance(&mut scenario, &stuck, &mut obstacles) {
                walked = further;
                continue;
            }
            self.log_obstacle(&stuck);
            let rest = stuck.path.get(settled..).filter(|rest| !rest.is_empty())?;
            let guards = rest
                .iter()
                .enumerate()
                .filter(|(_, at)| self.program.op(**at).opcode.effect() == Effect::Guard);
            detours += 1;
            if self.jumps_in(rest) > 0 {
                // The unit's end is reached, so any way out will do.
                if let Some(walk) = self.drift(&mut scenario, &stuck) {
                    return Some(Solution { scenario, walk });
                }
                scenario.jumps = self.jumps_in(&stuck.path) - 1;
            } else {
                // A guard that could not be turned is where the last detour got stuck.
                let (position, _) = guards.rev().nth(detours - 1).filter(|_| detours <= VISITS)?;
                let passes = (settled + position) as u32;
                scenario.fails.split_off(&passes);
                scenario = self.turned(scenario, &stuck.path, passes);
            }
            walked = self.walk(&scenario);
        }
    }

    fn log_obstacle(&self, stuck: &Stuck) {
        let Some(&at) = stuck.path.last() else { return };
        let unit = &self.program.units[at.unit];
        let op = self.program.op(at);
        let result = op.result.map(|result| unit.numbers[result.index()]);
        tracing::debug!(
            unit.name,
            op = op.opcode.name(),
            result,
            guard = op.address,
            ?stuck.changes,
            "no way past"
        );
    }

    /// Changes `scenario` so that its walk gets past `stuck`, and gives that walk. A change that
    /// breaks something earlier is followed up by changes for that; the likeliest chains go first.
    fn overcome(&self, scenario: &mut Scenario, stuck: &Stuck) -> Option<Result<Walk, Stuck>> {
        const NO_EFFECT: usize = 6;
        const ADDS_OPS: usize = 12;
        let mut queue = BinaryHeap::new();
        let extend = |queue: &mut BinaryHeap<_>, cost: usize, chain: &[Change], stuck: &Stuck| {
            let untouched =
                stuck.changes.iter().filter(|change| chain.iter().all(|made| made.0 != change.0));
            for (rank, &change) in (1..).zip(untouched) {
                let cost =
                    cost + rank + if let Unknown::Rewritten(_) = change.0 { ADDS_OPS } else { 0 };
                queue.push(Reverse((cost, [chain, &[change]].concat(), stuck.path.len())));
            }
        };
        extend(&mut queue, 0, &[], stuck);
        for _ in 0..PATIENCE {
            if self.budget.is_spent() {
                break;
            }
            let Reverse((cost, chain, was_stuck_at)) = queue.pop()?;
            let mut undo: Vec<Change> = Vec::new();
            for &(unknown, choice) in &chain {
                let before = scenario.choices.insert(unknown, choice);
                undo.push((unknown, before.unwrap_or(Choice::Default)));
            }
            match self.walk(scenario) {
                Err(again) if again.path.len() <= stuck.path.len() => {
                    let penalty = if again.path.len() == was_stuck_at { NO_EFFECT } else { 0 };
                    extend(&mut queue, cost + penalty, &chain, &again);
                }
                further => return Some(further),
            }
            scenario.choices.extend(undo);
        }
        None
    }
}
