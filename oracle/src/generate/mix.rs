//! The ops and guards that a case's statements are drawn from.
//!
//! Each case leaves most of them out (swarm testing), so that those it keeps meet each other often.

use sidexit_ir::{Effect, Opcode, Place, Takes, Type};

use super::choices::Choices;
use super::storage::{is_access, takes_index};
use super::theme::Theme;
use super::tune::opposite;
use crate::subject::Support;

/// Which families of ops a case may use.
#[derive(Clone, Copy, Debug)]
pub(super) struct Families {
    pub heap: bool,
    pub raw: bool,
    pub calls: bool,
}

impl Families {
    fn allow(self, opcode: Opcode, number_types: &[Type]) -> bool {
        const REFERENCE: Place = Place::Is(Type::Ref);
        let info = opcode.info();
        let places = || info.args.iter().chain(&info.result);
        let has_type = |place: &Place| number_types.iter().any(|&ty| place.admits(ty));
        if !places().all(|place| *place == REFERENCE || has_type(place)) {
            return false;
        }
        match opcode {
            Opcode::RawLoad | Opcode::RawStore => self.raw,
            Opcode::GuardNoException => self.calls,
            Opcode::SaveException | Opcode::RestoreException => self.calls && self.heap,
            _ if opcode.follows_its_op() => false,
            _ => match info.effect {
                Effect::Header | Effect::Terminator => false,
                Effect::Call => self.calls,
                _ => self.heap || places().all(|&place| place != REFERENCE),
            },
        }
    }
}

/// How an op gets into a case's mix.
struct Odds {
    /// How often it does, in a hundred.
    percent: u32,
    /// Its weight once it is in.
    tickets: usize,
}

impl Odds {
    /// There are far fewer ops with effects than without, so they get more tickets.
    fn of(opcode: Opcode, density: u32, theme: Theme) -> Odds {
        let info = opcode.info();
        let is_indexed = takes_index(opcode);
        let is_copy = matches!(opcode, Opcode::Copystrcontent | Opcode::Copyunicodecontent);
        let (percent, tickets) = match (info.effect, info.takes) {
            (_, Takes::RawItem | Takes::Field) if theme.favours(opcode) && !is_indexed => (97, 12),
            (_, Takes::Item) if theme.favours(opcode) => (95, 8),
            _ if theme.favours(opcode) && is_copy => (90, 10),
            _ if theme.favours(opcode) => (75, if is_access(opcode) { 4 } else { 3 }),
            (Effect::Guard, _) => (50, 1),
            // Now and then a case sends many values to their slots.
            _ if opcode == Opcode::ForceSpill => (25, 1 + density / 15),
            (Effect::Pure | Effect::Overflow | Effect::Hint, _) => (density, 1),
            _ if opcode == Opcode::CondCallValue => (40, 1 + density / 60),
            (Effect::Call, _) => (60, 1 + density / 30),
            _ if theme.is_about_memory() => (10, 1),
            (_, Takes::RawItem | Takes::Field) if is_indexed => (40, 1 + density / 60),
            (_, Takes::RawItem) => (90, 2 + density / 10),
            (_, Takes::Field) => (80, 2 + density / 20),
            _ => (50, 1),
        };
        Odds { percent, tickets: tickets as usize }
    }
}

/// Whether a subject takes the op, and the opposite that tuning may turn it into.
fn is_supported(support: &Support, opcode: Opcode) -> bool {
    support.has(opcode) && opposite(opcode).is_none_or(|other| support.has(other))
}

/// Each op is listed as often as its weight.
#[derive(Debug)]
pub(super) struct Mix {
    pub ops: Vec<Opcode>,
    pub guards: Vec<Opcode>,
}

impl Mix {
    pub fn draw(
        choose: &mut Choices<'_, '_>,
        support: &Support,
        theme: Theme,
        families: Families,
        number_types: &[Type],
        focus: Option<Opcode>,
    ) -> Mix {
        let densities: &[u32] =
            if theme == Theme::Anything { &[15, 30, 60, 100] } else { &[5, 10, 20] };
        let density = choose.pick(densities);
        let mut mix =
            Mix { ops: vec![Opcode::IntAdd], guards: vec![Opcode::GuardTrue, Opcode::GuardFalse] };
        let is_possible =
            |opcode| families.allow(opcode, number_types) && is_supported(support, opcode);
        for &opcode in Opcode::VERSION_1.iter().filter(|&&opcode| is_possible(opcode)) {
            let odds = Odds::of(opcode, density, theme);
            if choose.chance(odds.percent) {
                mix.list_of(opcode).extend(std::iter::repeat_n(opcode, odds.tickets));
            }
        }
        if let Some(opcode) = focus.filter(|&opcode| opcode.is_version_1() && is_possible(opcode)) {
            let list = mix.list_of(opcode);
            list.extend(std::iter::repeat_n(opcode, list.len().div_ceil(2)));
        }
        mix
    }

    fn list_of(&mut self, opcode: Opcode) -> &mut Vec<Opcode> {
        if opcode.effect() == Effect::Guard { &mut self.guards } else { &mut self.ops }
    }
}
