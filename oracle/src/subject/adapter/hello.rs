//! Starts an adapter, and waits for its greeting.

use std::time::{Duration, Instant};

use serde::Deserialize;

use super::child::{Child, Patience, Silence};
use super::greeting::{Greeting, PROTOCOL};
use super::request::Request;
use super::wire::{Flaw, parse, shortened};
use crate::subject::last_words::quotation;

/// Short enough for the command to have failed within ten seconds.
pub(super) const FIRST_LIMIT: Duration = Duration::from_secs(8);
/// For an adapter that has greeted before. The workers may now be loading the machine.
pub(super) const LATER_LIMIT: Duration = Duration::from_secs(120);
const PREPARING_LIMIT: Duration = Duration::from_secs(20 * 60);
const MOST_PREPARING_LINES: u64 = 100;
/// A greeting is passed to the workers as an argument.
const MOST_BYTES: usize = 1 << 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Preparing {
    preparing: String,
}

pub(super) struct Greeted {
    pub child: Child,
    pub greeting: Greeting,
    pub line: String,
}

/// The error says all that is known. `hear` is told what the adapter is preparing.
pub(super) fn start(
    words: &[String],
    limit: Duration,
    hear: &mut dyn FnMut(&str),
) -> Result<Greeted, String> {
    let mut child = Child::start(words).map_err(|error| format!("cannot start it: {error}"))?;
    child.queue(&Request::Hello { protocol: PROTOCOL }.line());
    let greeted = wait_for_greeting(&mut child, limit, hear);
    let printed = child.take_printed();
    match greeted {
        Ok((greeting, line)) => Ok(Greeted { child, greeting, line }),
        Err(cause) => Err(format!("{cause}{}", quotation(&printed).trim_end())),
    }
}

fn wait_for_greeting(
    child: &mut Child,
    mut limit: Duration,
    hear: &mut dyn FnMut(&str),
) -> Result<(Greeting, String), String> {
    let started = Instant::now();
    loop {
        let read = child.read_line(Patience::Until(started + limit), MOST_BYTES);
        let line = read.map_err(|silence| describe(silence, limit, child.surplus()))?;
        let number = child.lines_read;
        let placed = |flaw: Flaw| format!("line {number} of its output: {flaw}");
        if let Ok(Preparing { preparing }) = parse(&line) {
            if number > MOST_PREPARING_LINES {
                return Err(format!("it says over {MOST_PREPARING_LINES} times that it prepares"));
            }
            hear(&shortened(&preparing, 200));
            limit = PREPARING_LIMIT;
            continue;
        }
        let greeting = Greeting::parse(&line).map_err(placed)?;
        if !child.surplus().is_empty() {
            let flaw = Flaw::quoting("it answers no request", child.surplus());
            return Err(format!("line {} of its output: {flaw}", number + 1));
        }
        return Ok((greeting, String::from_utf8_lossy(&line).into_owned()));
    }
}

fn describe(silence: Silence, limit: Duration, unfinished: &[u8]) -> String {
    let manner = match silence {
        Silence::Exited(status) => format!("it exits with status {status} before its greeting"),
        Silence::Signalled(signal) => format!("it dies of signal {signal} before its greeting"),
        Silence::TooLong => format!("its greeting is over {} KiB long", MOST_BYTES >> 10),
        Silence::OutOfTime => format!(
            "it does not answer `hello` within {} seconds (does it flush its output?)",
            limit.as_secs()
        ),
    };
    if unfinished.is_empty() {
        return manner;
    }
    Flaw::quoting(format!("{manner}, and this line of it has no end"), unfinished).to_string()
}
