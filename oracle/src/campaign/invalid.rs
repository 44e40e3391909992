//! Counts the cases that tested nothing, by their cause.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::subject::last_words::one_line;

/// A cause that is the commonest shows long before so many others have.
const MOST_CAUSES: usize = 32;
const LONGEST_CAUSE: usize = 300;

/// The cases whose causes differ only in their numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cause {
    /// As the first of them gave it.
    pub cause: String,
    pub first_case: u64,
    pub cases: u64,
}

/// The cases that broke a rule, or that the subject refused as past its limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Invalid {
    pub cases: u64,
    causes: Vec<Cause>,
}

fn without_digits(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_ascii_digit())
}

impl Invalid {
    pub fn count(&mut self, index: u64, cause: &str) {
        let cause = one_line(cause, LONGEST_CAUSE);
        self.cases += 1;
        self.add_cause(&Cause { cause, first_case: index, cases: 1 });
    }

    pub fn add(&mut self, later: &Invalid) {
        self.cases += later.cases;
        for cause in &later.causes {
            self.add_cause(cause);
        }
    }

    fn add_cause(&mut self, new: &Cause) {
        let is_alike = |old: &&mut Cause| without_digits(&old.cause).eq(without_digits(&new.cause));
        if let Some(old) = self.causes.iter_mut().find(is_alike) {
            old.cases += new.cases;
        } else if self.causes.len() < MOST_CAUSES {
            self.causes.push(new.clone());
        }
    }

    /// The commonest comes first.
    pub fn causes(&self) -> Vec<&Cause> {
        let mut causes: Vec<&Cause> = self.causes.iter().collect();
        causes.sort_by_key(|cause| Reverse(cause.cases));
        causes
    }

    /// Says so if these are nine in ten of `all` cases, or more.
    pub fn complaint(&self, all: u64) -> Option<String> {
        let commonest = *self.causes().first().filter(|_| 10 * self.cases >= 9 * all)?;
        Some(format!(
            "{} of {all} cases are invalid or refused, so next to nothing is tested; \
             the commonest cause ({} cases, first in case {}): {}",
            self.cases, commonest.cases, commonest.first_case, commonest.cause
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_complaint_needs_nine_in_ten_and_names_the_commonest_cause() {
        let mut invalid = Invalid::default();
        assert_eq!(invalid.complaint(0), None);
        invalid.count(0, "a rare cause");
        for index in 1..9 {
            invalid.count(index, &format!("{} values are too many", 5 * index));
        }
        assert_eq!(invalid.complaint(11), None);
        let complaint = invalid.complaint(10).unwrap();
        assert!(complaint.ends_with("(8 cases, first in case 1): 5 values are too many"));
    }
}
