//! Imports run one way: each top-level module of a crate uses only those that come before it.
//!
//! Every path that goes through the crate's root counts, in a `use` or anywhere else, whether it
//! starts with `crate` or climbs there with `super`. A name that the root re-exports stands for the
//! module that it comes from. Unit tests may use anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

const IR: &str = "target faults ids options types constant operand item layout promises rule \
    opcode signature unit error cfg liveness entrance declarations typing check builder case";
const BACKEND: &str = "faults ir mir context link support alloc osr select emit x64 a64 target \
    pipeline stream runtime inspect simulate";
const ORACLE: &str = "paths verdict outcome isa machine witness coverage subject harness generate \
    reduce blame corpus promote export import campaign report strategies fuzzing cli";

/// A crate's files, by their paths below `src` and without `.rs`.
type Sources = BTreeMap<String, String>;

/// The length of the comment or the literal that `text` starts with.
fn skipped_length(text: &str) -> Option<usize> {
    let past = |start: usize, end: &str| Some(start + text[start..].find(end)? + end.len());
    if text.starts_with("//") {
        return past(0, "\n").or(Some(text.len()));
    }
    if text.starts_with("/*") {
        return past(2, "*/");
    }
    if let Some(raw) = text.strip_prefix("br").or(text.strip_prefix('r')) {
        let quoted = raw.trim_start_matches('#').strip_prefix('"')?;
        let hashes = &raw[..raw.len() - quoted.len() - 1];
        return past(text.len() - quoted.len(), &format!("\"{hashes}"));
    }
    let mut chars = text.char_indices();
    let (_, quote) = chars.next()?;
    let is_char = text.starts_with("'\\") || text.chars().nth(2) == Some('\'');
    if quote != '"' && !(quote == '\'' && is_char) {
        return None;
    }
    while let Some((at, c)) = chars.next() {
        if c == '\\' {
            chars.next();
        } else if c == quote {
            return Some(at + 1);
        }
    }
    None
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Names, `::`, and single marks.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        if let Some(length) = skipped_length(text) {
            text = &text[length..];
            continue;
        }
        let length = match text.find(|c| !is_in_name(c)).unwrap_or(text.len()) {
            0 if text.starts_with("::") => 2,
            0 => first.len_utf8(),
            length => length,
        };
        if !first.is_whitespace() {
            tokens.push(&text[..length]);
        }
        text = &text[length..];
    }
    tokens
}

/// Follows a path or a use tree that starts `depth` modules below the root, and collects the names
/// that it takes from the root. Gives the tokens after it.
fn follow<'a, 't>(
    tokens: &'t [&'a str],
    depth: usize,
    names: &mut BTreeSet<&'a str>,
) -> &'t [&'a str] {
    match tokens {
        ["crate", "::", rest @ ..] => follow(rest, 0, names),
        ["super", "::", rest @ ..] => follow(rest, depth.saturating_sub(1), names),
        ["self", "::", rest @ ..] => follow(rest, depth, names),
        ["{", ..] => {
            let mut rest = tokens;
            while let ["{" | ",", item @ ..] = rest {
                rest = if item[0] == "}" { item } else { follow(item, depth, names) };
            }
            &rest[1..]
        }
        [name, rest @ ..] => {
            if depth == 0 {
                names.insert(name);
            }
            match rest {
                ["::", more @ ..] => follow(more, depth + 1, names),
                ["as", _, more @ ..] => more,
                _ => rest,
            }
        }
        [] => tokens,
    }
}

/// The names that a file takes from the root. Its module lies `depth` below that.
fn names_from_root(text: &str, depth: usize) -> BTreeSet<&str> {
    let tokens = tokens(text);
    let mut names = BTreeSet::new();
    // For each open brace, the name of the inline module that it starts.
    let mut open: Vec<Option<&str>> = Vec::new();
    let mut rest = &tokens[..];
    while let [_, after @ ..] = rest {
        let depth = depth + open.iter().flatten().count();
        rest = match rest {
            ["mod", name, "{", body @ ..] => {
                open.push(Some(name));
                body
            }
            ["{", ..] => {
                open.push(None);
                after
            }
            ["}", ..] => {
                open.pop();
                after
            }
            ["crate" | "super", "::", ..] if !open.contains(&Some("tests")) => {
                follow(rest, depth, &mut names)
            }
            _ => after,
        };
    }
    names
}

/// The module that each name in the root stands for. A name from another crate stands for none.
fn origins(root: &str) -> BTreeMap<&str, Option<&str>> {
    let tokens = tokens(root);
    let modules: BTreeSet<&str> =
        tokens.windows(2).filter(|pair| pair[0] == "mod").map(|pair| pair[1]).collect();
    let mut origins = BTreeMap::new();
    for statement in tokens.split(|&token| token == ";") {
        let Some(start) = statement.iter().position(|&token| token == "use") else { continue };
        let path = &statement[start + 1..];
        let first = path.iter().find(|token| !["crate", "self", "::"].contains(token));
        let module = first.copied().filter(|first| modules.contains(first));
        for (position, &name) in path.iter().enumerate() {
            if matches!(path.get(position + 1), None | Some(&("," | "}"))) && name != "*" {
                origins.insert(name, module);
            }
        }
    }
    origins.extend(modules.iter().map(|&module| (module, Some(module))));
    origins
}

fn violations(sources: &Sources, order: &str) -> Vec<String> {
    let rank = |module: &str| order.split_whitespace().position(|listed| listed == module);
    let origins = origins(&sources["lib"]);
    let mut found = Vec::new();
    for module in order.split_whitespace().filter(|module| !origins.contains_key(module)) {
        found.push(format!("{module} is in the order, and is no module"));
    }
    for (path, text) in sources {
        let parts: Vec<&str> = path.split('/').filter(|&part| part != "mod").collect();
        if matches!(parts[..], ["lib" | "main"]) || parts.contains(&"tests") {
            continue;
        }
        let Some(own_rank) = rank(parts[0]) else {
            found.push(format!("{path}.rs has no place in the order"));
            continue;
        };
        for name in names_from_root(text, parts.len()) {
            match origins.get(name) {
                None => found.push(format!("{path}.rs uses {name}, from no one module")),
                Some(Some(module)) if rank(module) > Some(own_rank) => {
                    found.push(format!("{path}.rs uses {module}, which comes later"));
                }
                Some(_) => {}
            }
        }
    }
    found
}

#[track_caller]
fn assert_in_order(package: &str, order: &str) {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(package).join("src");
    let mut sources = Sources::new();
    for entry in WalkDir::new(&src) {
        let path = entry.unwrap().into_path();
        let relative = path.strip_prefix(&src).unwrap().to_str().unwrap();
        if let Some(name) = relative.strip_suffix(".rs") {
            sources.insert(name.into(), fs::read_to_string(&path).unwrap());
        }
    }
    let found = violations(&sources, order);
    assert!(found.is_empty(), "in {package}/src:\n{}", found.join("\n"));
}

#[test]
fn the_ir_imports_one_way() {
    assert_in_order("ir", IR);
}

#[test]
fn the_back_end_imports_one_way() {
    assert_in_order("backend", BACKEND);
}

#[test]
fn the_oracle_imports_one_way() {
    assert_in_order("oracle", ORACLE);
}

/// The violations in a crate whose modules are `low` and `high`, with this one file.
fn violations_in(path: &str, text: &str) -> Vec<String> {
    let root = "mod high; mod low; pub use high::{Top, x::Y as Alias}; pub use low::Base; \
        pub use std::fmt::Debug;";
    let sources = [("lib", root), (path, text)];
    violations(&sources.map(|(path, text)| (path.into(), text.into())).into(), "low high")
}

#[test]
fn each_way_to_import_upward_is_caught() {
    for (path, text) in [
        ("low", "use crate::high::Top;"),
        ("low", "use crate::{low::{A, B as C}, Debug, high::{self, Top},};"),
        ("low", "use super::high;"),
        ("low/mod", "use super::{Base, high};"),
        ("low/inner", "use super::super::high::Top;"),
        ("low/inner", "use super::{super::high::Top, Own};"),
        ("low", "mod inner { use super::super::high; }"),
        ("low", "use crate::Top;"),
        ("low", "use crate::{Alias as Other};"),
        ("low", "fn f() -> char { crate::high::g('\"', \"\\\"\") }"),
        ("low", "fn f<'a>(_: &'a str) { g('\"', r#\"\"\"#); crate::Top::<u8>::new(); }"),
        ("low", "mod tests { fn f() {} } use crate::high;"),
    ] {
        let expected = format!("{path}.rs uses high, which comes later");
        assert_eq!(violations_in(path, text), [expected], "{text}");
    }
    assert_eq!(violations_in("low", "use crate::*;"), ["low.rs uses *, from no one module"]);
    assert_eq!(violations_in("new", ""), ["new.rs has no place in the order"]);
}

#[test]
fn what_only_looks_like_an_upward_import_passes() {
    for (path, text) in [
        ("high", "use crate::{Base, Debug, Top, low::high};"),
        ("low/inner", "use super::high;"),
        ("low", "/// [crate::high]\n/* crate::high */ const TEXT: &str = \"crate::high\";"),
        ("low", "mod tests { use crate::high; }"),
        ("low/tests", "use crate::high;"),
    ] {
        assert_eq!(violations_in(path, text), [""; 0], "{text}");
    }
}
