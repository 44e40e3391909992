//! Parses a `set` line.

use super::Settings;
use super::cursor::{Cursor, Parsed};
use super::parse::one_of;
use crate::{Features, Optimization, Target};

const KEYS: [&str; 11] = [
    "target",
    "subject",
    "option",
    "registers",
    "features",
    "without",
    "jump_span",
    "reserved_slots",
    "frame_padding",
    "counters",
    "nursery",
];

pub(super) fn setting(settings: &mut Settings, cursor: &mut Cursor<'_>) -> Parsed<()> {
    let key = one_of(cursor, "a setting", KEYS.map(|key| (key, key)))?;
    let start = { *cursor }.atom("a value")?;
    let options = &settings.options;
    let target = options.target;
    let is_bound = !options.registers.is_empty()
        || options.features != Features::default()
        || options.jump_span != 0;
    let options = &mut settings.options;
    match key {
        "target" => {
            options.target = one_of(
                cursor,
                "a target",
                Target::EVERY.iter().map(|&target| (target.name(), target)),
            )?;
            if is_bound && options.target != target {
                return Err(
                    start.error("the target comes before the registers, features and jump span")
                );
            }
        }
        "subject" => settings.subject = Some(cursor.name("a subject's name")?.text.into()),
        "option" => {
            let name = cursor.name("an option's name")?.text.into();
            settings.choices.insert(name, cursor.atom("the option's value")?.text.into());
        }
        "jump_span" => {
            options.jump_span =
                cursor.number("a span", Settings::max_jump_span(target).into())? as u32
        }
        "reserved_slots" => {
            options.reserved_slots =
                cursor.number("a count", Settings::MAX_RESERVED_SLOTS.into())? as u16
        }
        "frame_padding" => {
            options.frame_padding =
                cursor.number("a count", Settings::MAX_FRAME_PADDING.into())? as u16
        }
        "counters" => {
            options.counters = one_of(cursor, "a switch", [("on", true), ("off", false)])?
        }
        "nursery" => {
            settings.nursery = Some(cursor.number("a size", Settings::MAX_NURSERY.into())? as u32)
        }
        "features" if target != Target::X86_64 => {
            return Err(start.error(format!("{target} has no optional features")));
        }
        _ => {}
    }
    while !cursor.is_done() {
        match key {
            "registers" => {
                let choices =
                    target.registers().iter().map(|&reg| (target.register_name(reg), reg));
                options.registers.push(one_of(cursor, "a register", choices)?);
            }
            "features" => {
                let position: usize =
                    one_of(cursor, "a feature", Features::NAMES.into_iter().zip(0..))?;
                *options.features.switches()[position] = true;
            }
            "without" => {
                let choices = Optimization::ALL
                    .iter()
                    .map(|&optimization| (optimization.name(), optimization));
                options.disabled.push(one_of(cursor, "an optimization", choices)?);
            }
            _ => break,
        }
        cursor.eat(",");
    }
    target.check_register_file(&options.registers).map_err(|cause| start.error(cause))
}
