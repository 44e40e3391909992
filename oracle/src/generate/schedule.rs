//! Which style each case of a campaign has, and which pairs and boundaries it must reach.
//!
//! Both depend on the seed and the case's index alone, so `--jobs` and sharding change nothing.
//! Drawn at random, the last few of ten thousand pairs would take ten times as long as a sweep.

use sidexit_ir::{Opcode, Type};

use super::choices::Choices;
use super::focus::Selection;
use super::random_stream;
use crate::coverage::{
    Boundaries, CLASSES, Family, Form, Repertoire, bounded_operands, bounded_type, palette,
};
use crate::subject::Support;

/// The styles repeat after so many cases.
const PERIOD: u64 = 16;

/// What kind of code a case holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// One [straight](super::straight) unit with this part of the [sweep](Sweep).
    Sweep(u64),
    /// One straight unit of [fragments](super::fragments).
    Trees,
    /// A [history](super::history) of loops and bridges.
    History,
}

impl Style {
    /// A compiler of whole functions has most of its own rules in its selector, and a JIT in what
    /// surrounds that.
    pub fn of_case(seed: u64, index: u64, compiles_slowly: bool) -> Style {
        let (sweeps, trees) = if compiles_slowly { (2, 10) } else { (1, 6) };
        let period = index / PERIOD;
        // The order changes from period to period, so that `--emulate-every` favours no style.
        let turn = (index % PERIOD * 7 + random_stream(!seed, period).u64(..PERIOD)) % PERIOD;
        match turn {
            _ if turn < sweeps => {
                let start = u64::from(random_stream(seed, u64::MAX).u32(..));
                Style::Sweep(start + period * sweeps + turn)
            }
            _ if turn < sweeps + trees => Style::Trees,
            _ => Style::History,
        }
    }
}

/// One thing that the sweep must reach.
#[derive(Clone, Copy, Debug)]
enum Goal {
    Pair {
        producer: Opcode,
        consumer: Opcode,
    },
    /// The op's first bounded operand of this class, and its second of each class in turn.
    Boundaries {
        opcode: Opcode,
        class: usize,
    },
}

/// A goal with its types chosen.
#[derive(Clone, Copy, Debug)]
pub(super) enum Task {
    Pair { producer: Form, consumer: Form },
    Boundaries { form: Form, class: usize },
}

/// Goals on one family of types, enough for one case.
#[derive(Debug)]
struct Part {
    family: Family,
    goals: Vec<Goal>,
}

/// Every pair of a producer and a consumer on each family of types, and every pair of boundaries.
#[derive(Debug)]
pub(super) struct Sweep {
    pub repertoire: Repertoire,
    parts: Vec<Part>,
}

impl Sweep {
    pub fn new(support: &Support, focus: &Selection) -> Sweep {
        let mut types = palette(|ty| support.holds(ty));
        types.extend(&focus.types);
        let repertoire = Repertoire::new(&types, |signature| support.requires(signature));
        let is_wanted = |opcode| focus.ops.is_empty() || focus.ops.contains(&opcode);
        let mut goals = Vec::new();
        for (&(producer, family), consumers) in &repertoire.pairs() {
            for consumer in consumers.opcodes() {
                if is_wanted(producer) || is_wanted(consumer) {
                    goals.push((family, Goal::Pair { producer, consumer }));
                }
            }
        }
        for (&(opcode, family), pairs) in &repertoire.boundaries() {
            let mut classes: Vec<usize> = pairs.numbers().map(|pair| pair / CLASSES).collect();
            classes.dedup();
            for class in classes.into_iter().filter(|_| is_wanted(opcode)) {
                goals.push((family, Goal::Boundaries { opcode, class }));
            }
        }
        let families: Vec<Family> = focus.types.iter().copied().map(Family::of).collect();
        goals.retain(|(family, _)| families.is_empty() || families.contains(family));

        // A map's order may differ between machines, and a part should hold unlike goals.
        goals.sort_unstable_by_key(|&(family, goal)| (family, goal.key()));
        let mut order = random_stream(0, 0);
        let size = if support.capabilities.compiles_slowly { 10 } else { 48 };
        let mut parts = Vec::new();
        for alike in goals.chunk_by_mut(|one, next| one.0 == next.0) {
            Choices::seeded(order.fork()).shuffle(alike);
            for chunk in alike.chunks(size) {
                let goals = chunk.iter().map(|&(_, goal)| goal).collect();
                parts.push(Part { family: chunk[0].0, goals });
            }
        }
        Choices::seeded(order).shuffle(&mut parts);
        Sweep { repertoire, parts }
    }

    /// How many cases reach it all.
    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.parts.len()
    }

    /// The tasks of one part. It has none if the subject has no op to sweep.
    pub fn tasks(&self, choose: &mut Choices<'_, '_>, number: u64, focus: &Selection) -> Vec<Task> {
        let Some(position) = number.checked_rem(self.parts.len() as u64) else { return Vec::new() };
        let part = &self.parts[position as usize];
        let mut types: Vec<Type> =
            self.repertoire.types().filter(|&ty| Family::of(ty) == part.family).collect();
        // A task takes the first type that it can have, so most of them share one.
        choose.shuffle(&mut types);
        let usual_first = choose.chance(60);
        types.sort_by_key(|ty| (!focus.types.contains(ty), usual_first && ty.bits() != 128));
        let task = |&goal: &Goal| types.iter().find_map(|&ty| self.task(choose, goal, ty));
        part.goals.iter().filter_map(task).collect()
    }

    fn task(&self, choose: &mut Choices<'_, '_>, goal: Goal, ty: Type) -> Option<Task> {
        let mut form_of = |opcode, wanted: &dyn Fn(&&Form) -> bool| {
            choose.among(self.repertoire.forms_of(opcode).iter().filter(wanted)).copied()
        };
        match goal {
            Goal::Pair { producer, consumer } => {
                if !self.repertoire.consumers(producer, ty).contains(consumer as usize) {
                    return None;
                }
                Some(Task::Pair {
                    producer: form_of(producer, &|form| form.signature.result == Some(ty))?,
                    consumer: form_of(consumer, &|form| form.signature.operands().contains(&ty))?,
                })
            }
            Goal::Boundaries { opcode, class } => {
                let form = form_of(opcode, &|form| bounded_type(form.signature) == Some(ty))?;
                Some(Task::Boundaries { form, class })
            }
        }
    }
}

impl Goal {
    fn key(self) -> [usize; 3] {
        match self {
            Goal::Pair { producer, consumer } => [0, producer as usize, consumer as usize],
            Goal::Boundaries { opcode, class } => [1, opcode as usize, class],
        }
    }
}

/// The boundaries of the operand at `position`, if it is one of those that have any.
pub(super) fn boundaries_at(form: Form, position: usize) -> Option<Boundaries> {
    let opcode = form.signature.opcode;
    let lane = form.signature.operands()[position].lane();
    bounded_operands(opcode).contains(&position).then(|| Boundaries::of(opcode, position, lane))
}
