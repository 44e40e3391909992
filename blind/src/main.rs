//! The whole `sidexit` command, with the subject `flawed`: our back end behind an optimizer that
//! has one bug. README.md says what that is for.

use std::process::ExitCode;
use std::sync::OnceLock;

use sidexit::Harness;

mod pass;
mod site;
mod survey;

const BUG_VARIABLE: &str = "SIDEXIT_BLIND_BUG";

struct Bug {
    name: &'static str,
    rule: pass::Rule,
}

/// Declares the bugs of a set. Each is a module with a function `rewrite`.
macro_rules! bugs {
    ($($name:ident),* $(,)?) => {
        $(mod $name;)*

        pub const BUGS: &[crate::Bug] =
            &[$(crate::Bug { name: stringify!($name), rule: $name::rewrite }),*];
    };
}

/// Declares the sets. Each is a module that calls `bugs!`.
macro_rules! sets {
    ($($set:ident),*) => {
        $(mod $set;)*

        const SETS: &[(&str, &[Bug])] = &[$((stringify!($set), $set::BUGS)),*];
    };
}

sets!(practice, first_trial, second_trial);

/// The rule of the bug that is on. A worker inherits the variable, and looks it up again.
static RULE: OnceLock<pass::Rule> = OnceLock::new();

fn add_flawed(harness: &mut Harness) {
    add_pass(harness, || RULE.get().copied());
}

fn add_pass(harness: &mut Harness, switched_on: impl Fn() -> Option<pass::Rule> + 'static) {
    let added = harness.add_pass(
        "flawed",
        Box::new(move |entry, unit, layouts| match switched_on() {
            Some(rule) => pass::run(rule, entry, unit, layouts),
            None => unit.clone(),
        }),
    );
    added.expect("the harness has just made the same back end");
}

fn main() -> ExitCode {
    if let Some(name) = std::env::var_os(BUG_VARIABLE) {
        let mut bugs = SETS.iter().flat_map(|(_, bugs)| *bugs);
        let Some(bug) = bugs.find(|bug| name == bug.name) else {
            eprintln!("error: {BUG_VARIABLE}: no bug is named {name:?}; `blind list` lists them");
            return ExitCode::from(2);
        };
        RULE.get_or_init(|| bug.rule);
    }
    if std::env::args_os().skip(1).eq(["list"]) {
        let mut text = String::new();
        for (set, bugs) in SETS {
            for bug in *bugs {
                text += &format!("{} {set}\n", bug.name);
            }
        }
        print!("{text}");
        return ExitCode::SUCCESS;
    }
    let args: Vec<String> = std::env::args_os().map(|arg| arg.to_string_lossy().into()).collect();
    if let [_, command, rest @ ..] = &args[..]
        && command == "survey"
    {
        return survey::main(rest);
    }
    sidexit::cli::main(add_flawed)
}
