//! The syntax of a PyPy log: sections, and in those of optimized traces a header and one op a line.

use super::capture::Prefix;

/// Why a unit cannot be imported, and the line of the log that shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Flaw {
    pub line: u32,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Header<'a> {
    /// A loop or an entry bridge, by its number.
    Loop(&'a str),
    /// The address of the guard.
    Bridge(&'a str),
}

/// The lines of one optimized trace.
#[derive(Debug, Default)]
pub(super) struct Section<'a> {
    pub line: u32,
    pub header: Option<Header<'a>>,
    /// The header's text.
    pub title: &'a str,
    /// The inputs and then the ops, each with its line number and without its offset.
    pub lines: Vec<(u32, &'a str)>,
    pub is_whole: bool,
    /// What stands before the header, and so before each line.
    prefix: Prefix<'a>,
}

enum Marker<'a> {
    Opens(&'a str),
    Closes(&'a str),
}

/// Reads `[timestamp] {name` or `[timestamp] name}`, whatever stands before it.
fn marker(line: &str) -> Option<Marker<'_>> {
    let (stamp, rest) = line.rsplit_once('[')?.1.split_once(']')?;
    let is_name = |name: &&str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    if !stamp.chars().all(|c| c.is_ascii_hexdigit() || c == '#') {
        return None;
    }
    let rest = rest.trim();
    let opens = rest.strip_prefix('{').filter(is_name).map(Marker::Opens);
    opens.or_else(|| rest.strip_suffix('}').filter(is_name).map(Marker::Closes))
}

fn holds_a_trace(section: &str) -> bool {
    matches!(section, "jit-log-opt-loop" | "jit-log-opt-bridge")
}

fn header(title: &str) -> Option<Header<'_>> {
    match title.split_whitespace().take(5).collect::<Vec<_>>()[..] {
        ["Loop", number, ..] => Some(Header::Loop(number)),
        ["bridge", "out", "of", "Guard", address] => Some(Header::Bridge(address)),
        _ => None,
    }
}

fn start_of_header(line: &str) -> Option<usize> {
    // A prefix may hold a few `#` too, and a damaged line any number.
    let mut signs = line.match_indices('#').map(|(at, _)| at).take(4);
    signs.find(|&at| header(&line[at + 1..]).is_some())
}

fn without_offset(line: &str) -> &str {
    let prefixed = line.strip_prefix('+').and_then(|rest| rest.split_once(':'));
    prefixed
        .filter(|(offset, _)| offset.parse::<u64>().is_ok())
        .map_or(line, |(_, op)| op.trim_start())
}

/// The sections of optimized traces, in order. Any other may lie around, between or inside them.
pub(super) fn sections(log: &str) -> Vec<Section<'_>> {
    let mut found: Vec<Section<'_>> = Vec::new();
    let mut is_open = false;
    // The outermost section of another kind that is open.
    let mut nested = None;
    // The program's own text is printed raw, so a loop's header or a remark may span lines.
    let mut runs_on_until = None;
    // Each terminal on the way adds a carriage return.
    let lines = log.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    for (number, whole) in (1..).zip(lines.map(str::trim)) {
        let open = found.last_mut().filter(|_| is_open);
        let line = open.as_ref().map_or(whole, |section| section.prefix.strip(whole));
        let is_text = is_open && (line.starts_with('#') || remark(without_offset(line)).is_some());
        match (marker(whole).filter(|_| !is_text), open) {
            (Some(Marker::Opens(name)), _) if holds_a_trace(name) => {
                found.push(Section { line: number, ..Section::default() });
                is_open = true;
                nested = None;
                runs_on_until = None;
            }
            (Some(Marker::Closes(name)), Some(section)) if holds_a_trace(name) => {
                section.is_whole = true;
                is_open = false;
            }
            (_, Some(_)) if runs_on_until.is_some() => {
                runs_on_until = runs_on_until.filter(|&end| !line.ends_with(end));
            }
            (Some(Marker::Opens(name)), _) => nested = nested.or(Some(name)),
            (Some(Marker::Closes(name)), _) if nested == Some(name) => nested = None,
            (None, Some(section)) if nested.is_none() => runs_on_until = section.add(number, line),
            _ => {}
        }
    }
    found
}

const MERGE_POINT: &str = "debug_merge_point(";

/// For an op that is only there to be read in the log, its text.
pub(super) fn remark(op: &str) -> Option<&str> {
    if let Some(point) = op.strip_prefix(MERGE_POINT) {
        return Some(point.split_once('\'').map_or(point, |(_, text)| text).trim_end_matches("')"));
    }
    op.starts_with("jit_debug(").then_some(op)
}

impl<'a> Section<'a> {
    /// Takes a line. If its text goes on in the next, gives the way that it will end.
    fn add(&mut self, number: u32, mut line: &'a str) -> Option<&'static str> {
        if self.header.is_none()
            && let Some(start) = start_of_header(line)
        {
            self.prefix = Prefix(&line[..start]);
            line = &line[start..];
            // Blank lines before the header have had a prefix too.
            let prefix = self.prefix;
            self.lines.retain(|(_, earlier)| !prefix.strip(earlier).is_empty());
        }
        let end = match (line.strip_prefix('#'), without_offset(line)) {
            (Some(title), _) if self.header.is_none() => {
                self.header = header(title);
                self.title = title.trim();
                matches!(self.header, Some(Header::Loop(_))).then_some("ops")
            }
            (Some(_), _) | (_, "" | "--end of the loop--") => None,
            (_, op) => {
                self.lines.push((number, op));
                remark(op).map(|_| if op.starts_with(MERGE_POINT) { "')" } else { ")" })
            }
        };
        end.filter(|end| !line.ends_with(end))
    }
}

/// `result = name(args, descr=...) [fail args]`
#[derive(Debug, PartialEq, Eq)]
pub(super) struct OpLine<'a> {
    pub result: Option<&'a str>,
    pub name: &'a str,
    pub args: Vec<&'a str>,
    pub descr: Option<&'a str>,
    pub fail_args: Vec<&'a str>,
}

/// Splits at the commas that no parenthesis encloses.
fn items(text: &str) -> Vec<&str> {
    let mut depth = 0i32;
    let is_separator = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// Reads `[a, b]`.
pub(super) fn list(text: &str) -> Option<Vec<&str>> {
    Some(items(text.strip_prefix('[')?.strip_suffix(']')?))
}

pub(super) fn op_line(line: &str) -> Option<OpLine<'_>> {
    let (head, mut rest) = line.split_once('(')?;
    let (result, name) = match head.split_once('=') {
        Some((result, name)) => (Some(result.trim()), name),
        None => (None, head),
    };
    let mut fail_args = Vec::new();
    if rest.ends_with(']') {
        let (call, brackets) = rest.split_at(rest.rfind('[')?);
        fail_args = list(brackets)?;
        rest = call.trim_end();
    }
    let call = rest.strip_suffix(')')?;
    let (args, descr) = match call.split_once("descr=") {
        Some((args, descr)) => (args, Some(descr.trim())),
        None => (call, None),
    };
    Some(OpLine { result, name: name.trim(), args: items(args), descr, fail_args })
}
