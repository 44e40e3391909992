//! Bounds the search by the size of its case.
//!
//! Each try walks a path from its start. So a loop with n bridges takes n² steps to search, and its
//! runs would take as many to replay. Real traces need a small part of the budget.

use std::cell::Cell;
use std::collections::BTreeSet;

use crate::import::program::Program;

/// What may be spent for each op and each operand of a case. An op that is walked costs as much as
/// it counts here, but for its fail args.
const WORK_FOR_EACH_PART: u64 = 250;
/// A small case may have a hard obstacle too.
const WORK_FOR_ANY_CASE: u64 = 300_000;

#[derive(Debug)]
pub(super) struct Budget {
    total: u64,
    spent: Cell<u64>,
}

impl Budget {
    pub fn for_case(program: &Program<'_>, units: &BTreeSet<usize>) -> Budget {
        let parts = program.ops_of(units).map(|(_, op)| 1 + op.args.len() + op.fail_args.len());
        let total = WORK_FOR_ANY_CASE + WORK_FOR_EACH_PART * parts.sum::<usize>() as u64;
        Budget { total, spent: Cell::new(0) }
    }

    /// Adds a little, for the runs that come after the search for coverage.
    pub fn top_up(&mut self) {
        self.total = self.total.max(self.spent.get() + self.total / 8);
    }

    pub fn spend(&self, work: usize) {
        self.spent.set(self.spent.get() + work as u64);
    }

    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    pub fn is_spent(&self) -> bool {
        self.spent.get() >= self.total
    }

    pub fn percent_spent(&self) -> u64 {
        100 * self.spent.get() / self.total
    }
}
