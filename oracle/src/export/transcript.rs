//! What the driver prints if the code is right.
//!
//! A number is the hexadecimal bits of each lane. A NaN that arithmetic made is `nan`, since its
//! bits are not fixed.

use std::fmt::Write;

use anyhow::{Result, ensure};
use sidexit_ir::case::Names;
use sidexit_ir::{GlobalId, Literal};

use super::scene::{FailingRun, WORDS};
use crate::outcome::{Datum, Lanes};

/// Nobody reads more, and the driver prints a character at a time.
const MOST_BYTES: usize = 64 << 10;
/// The bits of an address that are printed.
pub(super) const ADDRESS_BITS: u32 = 40;

/// The values of the exit, each with its offset in the words. A hole takes none.
pub(super) fn values(run: &FailingRun) -> Vec<(u64, Lanes)> {
    let mut values = Vec::new();
    let mut offset = 0;
    for lanes in run.outcome.values.iter().filter_map(|&datum| lanes_of(datum)) {
        values.push((offset, lanes));
        offset += 8 * lanes.literal.ty().words() as u64;
    }
    values
}

fn lanes_of(datum: Datum) -> Option<Lanes> {
    match datum {
        Datum::Bits(constant) => Some(Literal::from(constant).into()),
        Datum::AnyNan(ty) => Some(Lanes { literal: Literal::zero(ty), made_nans: 1 }),
        Datum::Wide(lanes) => Some(lanes),
        _ => None,
    }
}

fn hex(value: u128, bits: u32) -> String {
    format!(" 0x{value:0digits$x}", digits = bits.div_ceil(4) as usize)
}

fn number(lanes: Lanes) -> String {
    let ty = lanes.literal.ty();
    let lane = |index: u32| {
        if lanes.is_made_nan(index) {
            " nan".into()
        } else {
            hex(lanes.literal.lane(index), ty.lane_bits())
        }
    };
    (0..ty.lanes()).map(lane).collect()
}

/// What stands before a value of the exit.
pub(super) fn value_label(offset: u64, literal: Literal) -> String {
    format!("{} at words+{offset}:", literal.ty().name())
}

pub(super) fn call_label(function: GlobalId) -> String {
    format!("call {}:", Names::default().global(function))
}

fn check_size(text: &str) -> Result<()> {
    ensure!(
        text.len() <= MOST_BYTES,
        "the run's values, calls and bytes take more than {} KiB to write down; try `sidexit min`",
        MOST_BYTES >> 10
    );
    Ok(())
}

fn write_bytes(run: &FailingRun, bytes: &[u8], text: &mut String) -> Result<()> {
    for (address, byte) in run.set_bytes(bytes) {
        writeln!(text, "byte at{}:{}", hex(address.into(), ADDRESS_BITS), hex(byte.into(), 8))?;
        check_size(text)?;
    }
    check_size(text)
}

pub(super) fn expected(run: &FailingRun) -> Result<String> {
    let outcome = &run.outcome;
    let mut text = String::new();
    for (index, &(function, start)) in outcome.calls.iter().enumerate() {
        let end = outcome.calls.get(index + 1).map_or(outcome.arguments.len(), |next| next.1);
        text += &call_label(function);
        for mut lanes in outcome.arguments[start..end].iter().filter_map(|&arg| lanes_of(arg)) {
            // A helper cannot know where its NaN came from.
            lanes.made_nans |= u32::from(lanes.literal.lane_is_nan(0));
            text += &number(lanes);
        }
        text += "\n";
        check_size(&text)?;
    }
    writeln!(text, "returns{}", hex(run.exit_number().into(), 32))?;
    for (offset, lanes) in values(run) {
        writeln!(text, "{}{}", value_label(offset, lanes.literal), number(lanes))?;
    }
    write_bytes(run, &outcome.buffers, &mut text)?;
    Ok(text)
}

/// The call and what it finds in memory, in the same form.
pub(super) fn input(run: &FailingRun) -> Result<String> {
    let mut text = format!("loop{}(words = {WORDS:#x})\n", run.function);
    let mut offset = 0;
    for &input in &run.inputs {
        writeln!(text, "{}{}", value_label(offset, input), number(input.into()))?;
        offset += 8 * input.ty().words() as u64;
    }
    for buffer in &run.buffers {
        writeln!(text, "{} zeroed bytes at {:#x}", buffer.end - buffer.start, buffer.start)?;
    }
    write_bytes(run, &run.bytes_before, &mut text)?;
    Ok(text)
}
