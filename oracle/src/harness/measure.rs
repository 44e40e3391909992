//! Measures what a subject makes of a case: the size of its code, its spills and its compile time.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sidexit_ir::LoopId;
use sidexit_ir::case::{Case, Settings};

use super::{Harness, Mode};
use crate::isa::spills::{self, Entered, Spill};
use crate::machine::Image;
use crate::subject::Output;
use crate::verdict::Verdict;

/// How to measure a case.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Method {
    /// The compile time is the least of so many.
    pub repeats: u32,
    /// Whether the case's own `set` lines hold. Otherwise only its target does.
    pub keeps_settings: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Spills {
    pub stores: u64,
    pub loads: u64,
}

impl Spills {
    fn of(spill: Spill, times: u64) -> Spills {
        Spills { stores: spill.stores * times, loads: spill.loads * times }
    }
}

impl AddAssign for Spills {
    fn add_assign(&mut self, more: Spills) {
        self.stores += more.stores;
        self.loads += more.loads;
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Figures {
    /// `None` if the subject keeps its code to itself. So are the spills then.
    pub code_bytes: Option<u64>,
    /// In the code as it is at the end of the case.
    pub spills: Option<Spills>,
    /// In all of the case's runs. `None` if Unicorn could not run them.
    pub executed: Option<Spills>,
    /// `None` if the subject does not tell.
    pub compile_micros: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Measured {
    Figures(Figures),
    /// The case is invalid for this subject, or shows a bug in it.
    Failed(Verdict),
}

#[derive(Clone, Copy, Debug, Default)]
struct Size {
    bytes: u64,
    spills: Spills,
}

impl AddAssign for Size {
    fn add_assign(&mut self, more: Size) {
        self.bytes += more.bytes;
        self.spills += more.spills;
    }
}

/// Reads each piece of code as it is installed, before any patch.
#[derive(Debug, Default)]
pub(super) struct Meter {
    /// The latest function of each loop. A subject may compile a loop again for each bridge.
    functions: FxHashMap<LoopId, Size>,
    /// All that nothing replaces, if there is any.
    lasting: Option<Size>,
    /// By address, also of code that has been replaced.
    spills: BTreeMap<u64, Spill>,
    /// Whether the function that was installed last has one.
    has_frame_pointer: bool,
}

impl Meter {
    pub fn note(&mut self, image: &Image, output: &Output) {
        if let Some(unit) = &output.described {
            let code = unit.address..unit.address + u64::from(unit.code_size);
            let spills = self.find_spills(image, code, Entered::AsOurUnit);
            *self.lasting.get_or_insert_default() += Size { bytes: unit.size.into(), spills };
        }
        let mut sizes = vec![Size::default(); output.entries.len() + 1];
        // A piece belongs to the first function that was complete after it.
        let owner =
            |piece: &Range<u64>| output.entries.partition_point(|entry| entry.end <= piece.start);
        for piece in &output.installed {
            let entry = output.entries.get(owner(piece));
            let entered = match entry {
                Some(entry) if piece.contains(&entry.function) => {
                    Entered::ByCall { entry: entry.function }
                }
                _ => Entered::ByJump { has_frame_pointer: self.has_frame_pointer },
            };
            let spills = self.find_spills(image, piece.clone(), entered);
            sizes[owner(piece)] += Size { bytes: piece.end - piece.start, spills };
        }
        for piece in &output.constants {
            sizes[owner(piece)].bytes += piece.end - piece.start;
        }
        for (entry, &size) in output.entries.iter().zip(&sizes) {
            self.functions.insert(entry.id, size);
        }
        if let Some(&rest) = sizes.last().filter(|rest| rest.bytes > 0) {
            *self.lasting.get_or_insert_default() += rest;
        }
    }

    fn find_spills(&mut self, image: &Image, addresses: Range<u64>, entered: Entered) -> Spills {
        let mut code = vec![0; (addresses.end - addresses.start) as usize];
        image.code.read(addresses.start, &mut code);
        let found = spills::find(image.target, &code, addresses.start, entered);
        self.has_frame_pointer = found.has_frame_pointer;
        let mut total = Spills::default();
        for spill in found.spills {
            total += Spills::of(spill, 1);
            self.spills.insert(spill.address, spill);
        }
        total
    }

    fn size(&self) -> Option<Size> {
        let mut total = self.lasting;
        for &size in self.functions.values() {
            *total.get_or_insert_default() += size;
        }
        total
    }

    /// `blocks` says how often each stretch of code ran.
    fn executed(&self, blocks: FxHashMap<Range<u64>, u64>) -> Spills {
        let mut total = Spills::default();
        for (block, times) in blocks {
            for (_, &spill) in self.spills.range(block) {
                total += Spills::of(spill, times);
            }
        }
        total
    }
}

impl Harness {
    /// Checks `case` too, since the size of wrong code means nothing. The configuration has not
    /// been imposed on it, and it has been validated.
    pub(crate) fn measure(&mut self, mut case: Case, method: Method) -> Measured {
        if !method.keeps_settings {
            let target = case.settings.options.target;
            case.settings = Settings::default();
            case.settings.retarget(target);
        }
        self.config.impose(&mut case.settings);
        // No check runs, since its time is not the compiler's.
        case.settings.options.check = false;
        let mode = Mode { validate: false, keep_results: false, ..Mode::REPLAY };

        self.meter = Some(Meter::default());
        self.emulated.processor.count_blocks();
        let report = self.check_in(&case, mode);
        let blocks = self.emulated.processor.take_block_counts();
        let meter = self.meter.take().expect("it was just set");
        if report.verdict != Verdict::Agreed {
            return Measured::Failed(report.verdict);
        }

        let mut compile_micros = report.compile_micros;
        case.drop_runs();
        for _ in 1..method.repeats {
            let again = self.check_in(&case, mode);
            if again.verdict != Verdict::Agreed {
                return Measured::Failed(again.verdict);
            }
            compile_micros = compile_micros.min(again.compile_micros);
        }
        let size = meter.size();
        Measured::Figures(Figures {
            code_bytes: size.map(|size| size.bytes),
            spills: size.map(|size| size.spills),
            executed: (size.is_some() && report.emulated).then(|| meter.executed(blocks)),
            compile_micros: Some(compile_micros).filter(|&micros| micros > 0),
        })
    }
}
