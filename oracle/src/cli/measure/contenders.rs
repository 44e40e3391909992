//! Turns subjects, targets and options into the list of what is compared.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use sidexit_ir::Target;

use super::{Input, Measure};
use crate::campaign::worker::{Crew, Description};
use crate::cli::checking::{LLVM_LIBRARY, greet};
use crate::harness::Config;
use crate::subject::{NONE_NAME, OWN_NAME};

const MOST_CONTENDERS: usize = 100;

/// A subject with one value for each of the options that are given.
pub(super) struct Contender {
    pub label: String,
    pub version: Option<String>,
    pub crew: Crew,
}

/// An option and the values that are asked for, in order.
struct Axis {
    name: String,
    values: Vec<String>,
}

/// A subject on a target.
struct Base {
    crew: Crew,
    /// The name and the values of each option that it has.
    options: Vec<(String, Vec<String>)>,
}

impl Base {
    fn values_of(&self, name: &str) -> &[String] {
        self.options.iter().find(|(own, _)| own == name).map_or(&[], |(_, values)| values)
    }
}

pub(super) fn of(args: &Measure, inputs: &[Input]) -> Result<Vec<Contender>> {
    let mut targets: Vec<Option<Target>> = args.target.iter().copied().map(Some).collect();
    if targets.is_empty() {
        targets.push(None);
    }
    let mut bases = Vec::new();
    for subject in subjects(args)? {
        for &target in &targets {
            let crew = varied(&subject, |config| config.target = target);
            bases.push(Base { options: describe(&crew, inputs)?.options, crew });
        }
    }
    let axes = axes(&args.option);
    for axis in &axes {
        check_known(axis, &bases)?;
    }

    let mut contenders = Vec::new();
    for base in &bases {
        for options in combinations(base, &axes)? {
            let crew = varied(&base.crew, |config| config.options = options);
            let version = describe(&crew, inputs)?.version;
            contenders.push(Contender { label: label(&crew.config), version, crew });
        }
    }
    Ok(contenders)
}

fn subjects(args: &Measure) -> Result<Vec<Crew>> {
    let mut names = args.subject.clone();
    if names.is_empty() && args.subject_cmd.is_empty() {
        names.push(OWN_NAME.into());
    }
    let crew_for = |name: String| {
        // No verifier runs, since its time is not the compiler's.
        let config = Config {
            subject: Some(name),
            verify: false,
            max_steps: args.max_steps,
            ..Config::default()
        };
        let library = args.llvm_library.iter().map(|path| (LLVM_LIBRARY, path.into()));
        Crew::new(config, library.collect())
    };
    let mut crews = Vec::new();
    for name in names {
        ensure!(name != NONE_NAME, "--subject {NONE_NAME} compiles nothing to measure");
        crews.push(crew_for(name));
    }
    for command in &args.subject_cmd {
        let adapter = greet(command)?;
        let crew = crews.push_mut(crew_for(adapter.name().into()));
        crew.config.has_adapter = true;
        crew.adapter = Some(adapter);
    }
    Ok(crews)
}

fn varied(crew: &Crew, change: impl FnOnce(&mut Config)) -> Crew {
    let mut config = crew.config.clone();
    change(&mut config);
    Crew { adapter: crew.adapter.clone(), ..Crew::new(config, crew.environment.clone()) }
}

/// Asks about the first of the cases' targets that the subject has. Fails if it has none, or is not
/// installed.
fn describe(crew: &Crew, inputs: &[Input]) -> Result<Description> {
    let mut worker = crew.worker();
    let mut failure = None;
    for &target in Target::EVERY {
        if inputs.iter().any(|input| input.target == target) {
            match worker.describe(&format!("set target {target}\n[]\nfinish()")) {
                Ok(description) => return Ok(description),
                Err(error) => failure = Some(error),
            }
        }
    }
    Err(failure.expect("there is a case"))
}

fn axes(options: &[(String, String)]) -> Vec<Axis> {
    let mut axes: Vec<Axis> = Vec::new();
    for (name, list) in options {
        let values = list.split(',').map(String::from);
        match axes.iter_mut().find(|axis| axis.name == *name) {
            Some(axis) => axis.values.extend(values),
            None => axes.push(Axis { name: name.clone(), values: values.collect() }),
        }
    }
    axes
}

/// Each value must be one of some subject's.
fn check_known(Axis { name, values }: &Axis, bases: &[Base]) -> Result<()> {
    let mut known: Vec<&str> = Vec::new();
    let mut names: Vec<&str> = Vec::new();
    for base in bases {
        known.extend(base.values_of(name).iter().map(String::as_str));
        names.extend(base.options.iter().map(|(name, _)| name.as_str()));
    }
    for list in [&mut known, &mut names] {
        list.sort_unstable();
        list.dedup();
    }
    ensure!(
        !known.is_empty(),
        "no subject here has an option {name}; their options are [{}]",
        names.join(", ")
    );
    if let Some(value) = values.iter().find(|value| !known.contains(&value.as_str())) {
        bail!("no subject here has the {name} {value:?}; there are {}", known.join(", "));
    }
    Ok(())
}

/// A subject passes over the values that it lacks, and keeps its default if it lacks them all.
fn combinations(base: &Base, axes: &[Axis]) -> Result<Vec<BTreeMap<String, String>>> {
    let mut combinations = vec![BTreeMap::new()];
    for Axis { name, values } in axes {
        let mut longer = Vec::new();
        for shorter in &combinations {
            for value in values.iter().filter(|value| base.values_of(name).contains(value)) {
                longer.push_mut(shorter.clone()).insert(name.clone(), value.clone());
            }
        }
        ensure!(
            longer.len() <= MOST_CONTENDERS,
            "the options have more than {MOST_CONTENDERS} combinations"
        );
        if !longer.is_empty() {
            combinations = longer;
        }
    }
    Ok(combinations)
}

fn label(config: &Config) -> String {
    let mut words: Vec<String> = config.subject.iter().cloned().collect();
    words.extend(config.target.map(|target| target.to_string()));
    words.extend(config.options.iter().map(|(name, value)| format!("{name}={value}")));
    words.join(" ")
}
