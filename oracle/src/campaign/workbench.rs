//! What a worker process works with: a harness, and an investigator with a harness of its own.
//!
//! Each reserves gigabytes of address space. Where a limit leaves no room for both, they take
//! turns: one is dropped before the other is made.

use std::io;

use crate::blame::Investigator;
use crate::harness::{Config, Harness};
use crate::machine::arena::Pages;
use crate::machine::limits::explain_shortage;
use crate::subject::Connection;

/// More than the address space of one harness.
const HARNESS_BYTES: u64 = 3 << 30;
/// This much is left for the compiler, whose failure to get memory would look like its own bug.
const SPARE_BYTES: u64 = 400 << 20;

/// Changes each harness that a worker makes.
pub type Customize = fn(&mut Harness);

pub(super) struct Workbench {
    pub config: Config,
    harness: Option<Harness>,
    investigator: Option<Investigator>,
    customize: Customize,
    pub adapter: Option<Connection>,
}

fn has_room_for_another() -> bool {
    Pages::new(HARNESS_BYTES + SPARE_BYTES).is_ok()
}

pub(super) fn check_spare_room() -> io::Result<()> {
    Pages::new(SPARE_BYTES).map(drop).map_err(explain_shortage)
}

impl Workbench {
    pub fn new(
        config: Config,
        customize: Customize,
        adapter: Option<Connection>,
    ) -> io::Result<Workbench> {
        let mut bench = Workbench { config, harness: None, investigator: None, customize, adapter };
        bench.harness()?;
        Ok(bench)
    }

    pub fn harness(&mut self) -> io::Result<&mut Harness> {
        match &mut self.harness {
            Some(harness) => Ok(harness),
            absent => {
                self.investigator.take_if(|_| !has_room_for_another());
                let mut harness = Harness::new(self.config.clone()).map_err(explain_shortage)?;
                (self.customize)(&mut harness);
                harness.add_adapter(self.adapter.as_ref());
                check_spare_room()?;
                Ok(absent.insert(harness))
            }
        }
    }

    pub fn investigator(&mut self) -> io::Result<&mut Investigator> {
        match &mut self.investigator {
            Some(investigator) => Ok(investigator),
            absent => {
                self.harness.take_if(|_| !has_room_for_another());
                let mut investigator =
                    Investigator::new(self.config.clone()).map_err(explain_shortage)?;
                (self.customize)(investigator.harness_mut());
                investigator.harness_mut().add_adapter(self.adapter.as_ref());
                Ok(absent.insert(investigator))
            }
        }
    }
}
