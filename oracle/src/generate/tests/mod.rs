//! Tests of what the generator writes, which need no compiler.

mod version_1;
mod version_2;

use sidexit_ir::case::Settings;

use super::Aim;
use crate::subject::Support;

fn outside(support: Support) -> Aim {
    let mut settings = Settings::default();
    settings.subject = Some("outside".into());
    Aim { settings, support }
}
