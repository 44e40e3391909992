//! The planted faults: the `faults` command, and where each can act, so that no user takes a
//! fault's absence for a blind harness.

use std::path::Path;

use serde_json::json;
use sidexit_ir::Target;
use sidexit_ir::case::{Case, Settings};
use sidexit_ir::faults::{CATALOGUE, FaultInfo};

use super::output::{Output, note};
use crate::harness::Config;
use crate::subject::{ALLOCATOR, OWN_NAME};

pub(super) fn list() -> Output {
    let mut text = String::new();
    let mut faults = Vec::new();
    for &FaultInfo { name, stage, target, about, .. } in CATALOGUE {
        let target = target.map(Target::name);
        text += &format!("{name:24} {stage:8} {:8} {about}\n", target.unwrap_or("both"));
        faults.push(json!({ "name": name, "stage": stage, "target": target, "about": about }));
    }
    Output::ok(text, faults.into())
}

pub(super) fn warn_of_absence(config: &Config, path: &Path, case: &Case) {
    if let Some(absence) = absence(config, case.settings.clone()) {
        note(&format!("warning: {}: {absence}", path.display()));
    }
}

pub(super) fn faults(config: &Config) -> impl Iterator<Item = &'static FaultInfo> {
    CATALOGUE.iter().filter(|fault| config.faults.iter().any(|name| name == fault.name))
}

/// Why one of the faults is not in the compiler that a case with these settings gets.
pub(super) fn absence(config: &Config, mut settings: Settings) -> Option<String> {
    config.impose(&mut settings);
    let target = settings.options.target;
    let subject = settings.subject.as_deref().unwrap_or(OWN_NAME);
    let (own_allocator, _) = ALLOCATOR.values[0];
    faults(config).find_map(|fault| {
        let place = if fault.target.is_some_and(|own| own != target) {
            format!("not in the code for {target}")
        } else if subject != OWN_NAME {
            format!("in the subject {OWN_NAME} alone")
        } else if fault.stage == "alloc" && ALLOCATOR.value_in(&settings) != own_allocator {
            format!("in the allocator {own_allocator} alone")
        } else {
            return None;
        };
        Some(format!("the fault {} is {place}", fault.name))
    })
}
