//! What a generator writes for, and the settings that it draws for each case.

use std::io;

use sidexit_ir::case::Settings;
use sidexit_ir::{Features, Optimization, Options, Target};

use super::Generator;
use super::choices::Choices;
use super::focus::{self, Selection};
use crate::harness::Harness;
use crate::subject::{self, Support};

/// The target and the subject that cases are written for.
#[derive(Clone, Debug)]
pub(crate) struct Aim {
    /// What every case has.
    pub settings: Settings,
    /// Without what is excluded.
    pub support: Support,
    pub focus: Selection,
}

impl Default for Aim {
    fn default() -> Aim {
        let mut settings = Settings::default();
        settings.retarget(Target::HOST);
        Aim::new(settings, subject::own_support().in_version_1())
    }
}

impl Harness {
    /// A generator for the configured target and subject, if the subject exists and has that
    /// target and those options.
    pub fn generator(&self) -> io::Result<Generator> {
        self.aim().map(Generator::aimed).map_err(invalid_input)
    }

    /// What the configured subject supports on the configured target, on the same conditions.
    pub fn configured_support(&self) -> io::Result<Support> {
        Ok(self.aim().map_err(invalid_input)?.support)
    }

    pub(crate) fn aim(&self) -> Result<Aim, String> {
        let settings = self.config.settings();
        let mut support = self.subjects.support_for(&settings)?;
        let focus = focus::narrow(&mut support, &self.config.focus, &self.config.exclude)?;
        Ok(Aim { settings, support, focus })
    }
}

fn invalid_input(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause)
}

impl Aim {
    pub fn new(settings: Settings, support: Support) -> Aim {
        Aim { settings, support, focus: Selection::default() }
    }

    pub fn draw_settings(&self, choose: &mut Choices<'_, '_>, allocates: bool) -> Settings {
        let mut settings = self.settings.clone();
        for choice in &self.support.options {
            let weighted = choice.values.iter();
            let tickets = weighted.flat_map(|&(value, weight)| std::iter::repeat_n(value, weight));
            let (default, _) = choice.values[0];
            if let Some(value) = choose.among(tickets)
                && (value != default || choice.name == subject::Choice::VERSION)
            {
                settings.choices.entry(choice.name.into()).or_insert_with(|| value.into());
            }
        }
        if self.support.capabilities.tuning {
            draw_tuning(choose, &mut settings.options);
            if !self.support.is_version_1() && settings.options.target == Target::X86_64 {
                draw_features_of_version_2(choose, &mut settings.options.features);
            }
        }
        if self.support.capabilities.stack_maps {
            settings.nursery =
                (allocates && choose.chance(75)).then(|| choose.pick(&[0, 0, 32, 64, 256]));
        }
        settings
    }
}

/// Only version 2 has ops that these serve.
fn draw_features_of_version_2(choose: &mut Choices<'_, '_>, features: &mut Features) {
    features.bmi1 = choose.chance(40);
    features.lzcnt = choose.chance(40);
    features.popcnt = choose.chance(40);
    features.sse41 = choose.chance(40);
}

fn draw_tuning(choose: &mut Choices<'_, '_>, options: &mut Options) {
    if choose.chance(85) {
        let mut registers = options.target.registers().to_vec();
        choose.shuffle(&mut registers);
        let integers = choose.pick(&[3, 3, 4, 5, 7, 32]);
        let floats = choose.pick(&[2, 2, 3, 5, 32]);
        options.registers.extend(registers.iter().filter(|reg| !reg.is_float()).take(integers));
        options.registers.extend(registers.iter().filter(|reg| reg.is_float()).take(floats));
    }
    options.disabled =
        if choose.chance(10) { vec![choose.pick(Optimization::ALL)] } else { Vec::new() };
    options.reserved_slots =
        if choose.chance(8) { choose.pick(&[14, 29, 500, 505, 1015, 1300]) } else { 0 };
    options.counters = choose.chance(8);
    // Jumps and slots go to both sides of each limit of the target's short encodings.
    if options.target == Target::X86_64 {
        options.features.bmi2 = choose.chance(40);
        options.jump_span = if choose.chance(10) { choose.between(124, 132) as u32 } else { 0 };
        return;
    }
    if choose.chance(5) {
        let reach = if choose.chance(4) { 1 << 20 } else { 1 << 15 };
        options.jump_span = reach - 16 + 4 * choose.below(6) as u32;
    }
    if choose.chance(4) {
        options.reserved_slots = 29;
        options.frame_padding = choose.pick(&[2040, 4088, 4200]);
    }
}
