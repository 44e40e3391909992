//! Where a planted fault can act, so that no user takes its absence for a blind harness.

use sidexit_ir::case::Settings;
use sidexit_ir::faults::{CATALOGUE, FaultInfo};

use crate::harness::Config;
use crate::subject::{ALLOCATOR, OWN_NAME};

pub(super) fn faults(config: &Config) -> impl Iterator<Item = &'static FaultInfo> {
    CATALOGUE.iter().filter(|fault| config.faults.iter().any(|name| name == fault.name))
}

/// Why one of the faults is not in the compiler that a case with these settings gets.
pub(super) fn absence(config: &Config, mut settings: Settings) -> Option<String> {
    config.impose(&mut settings);
    let (target, own_allocator) = (settings.options.target, ALLOCATOR.values[0].0);
    faults(config).find_map(|fault| {
        let place = if fault.target.is_some_and(|own| own != target) {
            format!("not in the code for {target}")
        } else if settings.subject.is_some() {
            format!("in the subject {OWN_NAME} alone")
        } else if fault.stage == "alloc" && ALLOCATOR.value_in(&settings) != own_allocator {
            format!("in the allocator {own_allocator} alone")
        } else {
            return None;
        };
        Some(format!("the fault {} is {place}", fault.name))
    })
}
