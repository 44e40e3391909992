//! `blind survey SET SEED CASES`: the first case of a seed that shows each bug of a set.
//!
//! These are the cases at which `fuzz --first` stops. But each case is generated once for all bugs,
//! and compiled only for those that change it, so a set takes about as long as one bug.

use std::cell::Cell;
use std::process::ExitCode;
use std::rc::Rc;

use sidexit::{Config, Harness, Verdict};
use sidexit_ir::Layouts;
use sidexit_ir::case::{Case, Step};

use crate::{Bug, SETS, pass};

pub fn main(args: &[String]) -> ExitCode {
    let parsed = || {
        let [set, seed, cases] = args else { return None };
        let &(_, bugs) = SETS.iter().find(|(name, _)| name == set)?;
        Some((bugs, seed.parse().ok()?, cases.parse().ok()?))
    };
    let Some((bugs, seed, cases)) = parsed() else {
        eprintln!("usage: blind survey SET SEED CASES");
        return ExitCode::from(2);
    };
    for (bug, first) in bugs.iter().zip(first_cases(bugs, seed, cases)) {
        println!("{} {}", bug.name, first.map_or("none".into(), |index| index.to_string()));
    }
    ExitCode::SUCCESS
}

fn is_changed(case: &Case, rule: pass::Rule) -> bool {
    let mut layouts = Layouts::default();
    let mut is_changed = false;
    // A rule may learn from one unit for the next, so it must see them all.
    for step in &case.steps {
        if let Step::Struct { parent, fields, .. } = step {
            layouts.declare(*parent, fields);
        }
        if let Some((entry, unit)) = step.unit() {
            is_changed |= pass::run(rule, entry, unit, &layouts).ops != unit.ops;
        }
    }
    is_changed
}

fn first_cases(bugs: &[Bug], seed: u64, cases: u64) -> Vec<Option<u64>> {
    let mut config = Config::default();
    config.subject = Some("flawed".into());
    let mut harness = Harness::new(config).expect("a harness can be made");
    let switched_on = Rc::new(Cell::new(None));
    crate::add_pass(&mut harness, {
        let switched_on = switched_on.clone();
        move || switched_on.get()
    });
    let mut generator = harness.generator().expect("the subject was just added");
    let mut firsts = vec![None; bugs.len()];
    for index in 0..cases {
        let case = generator.numbered(seed, index, None);
        for (bug, first) in bugs.iter().zip(&mut firsts) {
            if first.is_some() || !is_changed(&case, bug.rule) {
                continue;
            }
            let mut fails_with = |rule| {
                switched_on.set(rule);
                matches!(harness.check(&case).verdict, Verdict::Finding(_))
            };
            if fails_with(Some(bug.rule)) && !fails_with(None) {
                *first = Some(index);
            }
        }
        if firsts.iter().all(Option::is_some) {
            break;
        }
    }
    firsts
}
