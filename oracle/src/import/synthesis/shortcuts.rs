//! Ways past many obstacles at once. Taken one by one, each costs a walk from the path's start.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::walk::{Manner, Stuck, Walk};
use super::{Change, Choice, Explorer, Scenario, Unknown};

/// An unknown that has been in the way so often is moved in leaps.
const STEPS_BEFORE_LEAPS: u32 = 8;
/// After so many obstacles, the search looks ahead for more.
const OBSTACLES_BEFORE_LOOKING_AHEAD: u32 = 32;

/// What has been in the way of one search.
#[derive(Debug, Default)]
pub(super) struct Obstacles {
    count: u32,
    /// How often each unknown was the likeliest to change.
    by_unknown: FxHashMap<Unknown, u32>,
}

impl Explorer<'_> {
    /// Like [`Explorer::overcome`], but it may get much further.
    pub(super) fn advance(
        &self,
        scenario: &mut Scenario,
        stuck: &Stuck,
        obstacles: &mut Obstacles,
    ) -> Option<Result<Walk, Stuck>> {
        if self.budget.is_spent() {
            return None;
        }
        obstacles.count += 1;
        let mut further = self.leap(scenario, stuck, obstacles);
        if further.is_none() && obstacles.count > OBSTACLES_BEFORE_LOOKING_AHEAD {
            further = self.look_ahead(scenario, stuck);
        }
        further.or_else(|| self.overcome(scenario, stuck))
    }

    /// Guards that test one number against 1, 2, 3 and so on each move it on by one. This moves it
    /// twice as far each time.
    fn leap(
        &self,
        scenario: &mut Scenario,
        stuck: &Stuck,
        obstacles: &mut Obstacles,
    ) -> Option<Result<Walk, Stuck>> {
        let &(unknown, Choice::Bits(next)) = stuck.changes.first()? else { return None };
        let times = obstacles.by_unknown.entry(unknown).or_default();
        *times += 1;
        let doublings = times.checked_sub(STEPS_BEFORE_LEAPS)?;
        let &Choice::Bits(now) = scenario.choices.get(&unknown)? else { return None };
        let far = next.wrapping_add(next.wrapping_sub(now).checked_shl(doublings)?);
        self.try_changes(scenario, stuck, [(unknown, Choice::Bits(far))])
    }

    /// Walks as far again as if each guard went as it should, and makes the likeliest change for
    /// each that does not. Most guards test values of their own, so their changes do not clash.
    fn look_ahead(&self, scenario: &mut Scenario, stuck: &Stuck) -> Option<Result<Walk, Stuck>> {
        let manner = Manner::Hopeful { steps: 2 * stuck.path.len() };
        let mut changes: FxHashMap<Unknown, Choice> = FxHashMap::default();
        for (unknown, choice) in self.scout(scenario, manner).hopes {
            match changes.entry(unknown) {
                Entry::Vacant(entry) => entry.insert(choice),
                Entry::Occupied(entry) if *entry.get() == choice => continue,
                // From here on the walk is far from what the changes would make it.
                Entry::Occupied(_) => break,
            };
        }
        if changes.len() < 2 {
            return None;
        }
        self.try_changes(scenario, stuck, changes)
    }

    /// Keeps `changes` if the walk then gets past `stuck`, and gives that walk.
    fn try_changes(
        &self,
        scenario: &mut Scenario,
        stuck: &Stuck,
        changes: impl IntoIterator<Item = Change>,
    ) -> Option<Result<Walk, Stuck>> {
        let mut changed = scenario.clone();
        changed.choices.extend(changes);
        let walked = self.walk(&changed);
        if walked.as_ref().is_err_and(|again| again.path.len() <= stuck.path.len()) {
            return None;
        }
        *scenario = changed;
        Some(walked)
    }

    /// From the guard at which the walk is stuck, lets each go whichever way its values say.
    pub(super) fn drift(&self, scenario: &mut Scenario, stuck: &Stuck) -> Option<Walk> {
        let from = stuck.path.len().checked_sub(1)? as u32;
        let mut drifted = scenario.clone();
        drifted.fails.split_off(&from);
        drifted.fails.extend(self.scout(&drifted, Manner::Drifting { from }).failed);
        let walk = self.walk(&drifted).ok()?;
        *scenario = drifted;
        Some(walk)
    }
}
