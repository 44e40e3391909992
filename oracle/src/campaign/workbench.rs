//! What a worker process works with: a harness, and what it makes only when it is needed.

use std::io;

use crate::blame::Investigator;
use crate::harness::{Config, Harness};

/// Changes each harness that a worker makes.
pub type Customize = fn(&mut Harness);

pub(super) struct Workbench {
    pub harness: Harness,
    investigator: Option<Investigator>,
    customize: Customize,
}

impl Workbench {
    pub fn new(config: Config, customize: Customize) -> io::Result<Workbench> {
        let mut harness = Harness::new(config)?;
        customize(&mut harness);
        Ok(Workbench { harness, investigator: None, customize })
    }

    pub fn investigator(&mut self) -> io::Result<&mut Investigator> {
        match &mut self.investigator {
            Some(investigator) => Ok(investigator),
            absent => {
                let mut investigator = Investigator::new(self.harness.config.clone())?;
                (self.customize)(investigator.harness_mut());
                Ok(absent.insert(investigator))
            }
        }
    }
}
