//! The reply to `hello`: who the adapter is, and what it supports.

use std::path::PathBuf;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use sidexit_ir::{Abi, Opcode, Promises, Target, Type};

use super::function::is_op_of_functions;
use super::repertoire::{NEEDED_FOR_OBJECTS, Repertoire};
use super::wire::{Flaw, parse};
use crate::subject::function::SPELLING;
use crate::subject::{BUILT_IN_NAMES, Choice};

pub(super) const PROTOCOL: u64 = 1;
const MOST_NAME_CHARS: usize = 32;
const MOST_VERSION_CHARS: usize = 200;
const MOST_WEIGHT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Mode {
    Function,
    Patch,
    Run,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Greeting {
    #[serde(rename = "protocol")]
    _protocol: u64,
    pub name: String,
    pub version: String,
    pub mode: Mode,
    pub targets: Vec<Named<Target>>,
    #[serde(default)]
    pub types: Vec<Named<Type>>,
    #[serde(default)]
    pub ops: Vec<Listed>,
    #[serde(default)]
    pub conventions: Vec<Named<Abi>>,
    #[serde(default)]
    pub options: Vec<Drawn>,
    #[serde(default)]
    pub slow: bool,
    pub sources: Option<Vec<PathBuf>>,
}

/// An entry of `ops`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub op: String,
    pub types: Option<Vec<Named<Type>>>,
    pub targets: Option<Vec<Named<Target>>>,
    #[serde(default)]
    requires: Vec<Named<Promises>>,
}

impl Entry {
    pub fn requires(&self) -> Promises {
        self.requires.iter().fold(Promises::NONE, |all, one| all | one.0)
    }
}

/// An entry, or just its op's name.
#[derive(Debug)]
pub(super) struct Listed(pub Entry);

impl<'de> Deserialize<'de> for Listed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Listed, D::Error> {
        struct NameOrEntry;

        impl<'de> Visitor<'de> for NameOrEntry {
            type Value = Entry;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an op's name, or an object with the field `op`")
            }

            fn visit_str<E: Error>(self, name: &str) -> Result<Entry, E> {
                Ok(Entry { op: name.into(), ..Entry::default() })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Entry, A::Error> {
                Entry::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(NameOrEntry).map(Listed)
    }
}

/// An entry of `options`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Drawn {
    pub name: String,
    pub values: Vec<String>,
    weights: Option<Vec<usize>>,
    targets: Option<Vec<Named<Target>>>,
}

impl Drawn {
    /// For another target it is never drawn, so a case that states it can still be moved there.
    pub fn choice(&'static self, target: Target) -> Choice {
        let is_drawn = admits(&self.targets, target);
        let weight = |position: usize| match &self.weights {
            _ if !is_drawn => 0,
            Some(weights) => weights[position],
            None => 1,
        };
        let values = self.values.iter().enumerate().map(|(at, value)| (value.as_str(), weight(at)));
        Choice { name: &self.name, values: values.collect::<Vec<_>>().leak() }
    }
}

/// Whether a list that may be left out lets `wanted` through.
pub(super) fn admits<T: PartialEq>(list: &Option<Vec<Named<T>>>, wanted: T) -> bool {
    list.as_ref().is_none_or(|list| list.contains(&Named(wanted)))
}

/// One of the IR's own things, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Named<T>(pub T);

pub(super) trait HasName: Sized {
    const EXPECTED: &str;

    fn from_name(name: &str) -> Option<Self>;
}

impl HasName for Type {
    const EXPECTED: &str = "a type such as i64, f32, ref or i16x8";

    fn from_name(name: &str) -> Option<Type> {
        Type::named(name)
    }
}

impl HasName for Target {
    const EXPECTED: &str = "x86_64, aarch64 or riscv64";

    fn from_name(name: &str) -> Option<Target> {
        Target::named(name)
    }
}

impl HasName for Abi {
    const EXPECTED: &str = "sysv, win64 or callee_pops";

    fn from_name(name: &str) -> Option<Abi> {
        Abi::ALL.into_iter().find(|abi| abi.name() == name)
    }
}

impl HasName for Promises {
    const EXPECTED: &str = "nsw, nuw, exact, disjoint or in_range";

    fn from_name(name: &str) -> Option<Promises> {
        Promises::named(name)
    }
}

impl<'de, T: HasName> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Named<T>, D::Error> {
        let name = String::deserialize(deserializer)?;
        let unknown = || D::Error::custom(format!("expected {}, not {name:?}", T::EXPECTED));
        T::from_name(&name).map(Named).ok_or_else(unknown)
    }
}

fn require(holds: bool, field: impl Into<String>, cause: impl Into<String>) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw::new(field, cause)) }
}

/// It must be fit to stand in a case's `set` line.
fn require_name(name: &str, field: String) -> Result<(), Flaw> {
    let is_name = (1..=MOST_NAME_CHARS).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    require(is_name, field, format!("expected 1 to {MOST_NAME_CHARS} letters, digits and _"))
}

impl Greeting {
    pub fn parse(line: &[u8]) -> Result<Greeting, Flaw> {
        /// Another version may have other fields, so this one is read first.
        #[derive(Deserialize)]
        struct Versioned {
            protocol: u64,
        }

        let Versioned { protocol } = parse(line)?;
        let cause = format!("this sidexit speaks version {PROTOCOL}, not {protocol}");
        require(protocol == PROTOCOL, "protocol", cause)?;
        let mut greeting: Greeting = parse(line)?;
        greeting.types.push(Named(Type::I64));
        greeting.conventions.push(Named(Abi::SysV));
        greeting.check_identity()?;
        for (position, Listed(entry)) in greeting.ops.iter().enumerate() {
            greeting.check_entry(entry, &format!("ops[{position}]"))?;
        }
        for position in 0..greeting.options.len() {
            greeting.check_option(position)?;
        }
        greeting.check_objects()?;
        Ok(greeting)
    }

    pub fn holds(&self, ty: Type) -> bool {
        self.types.contains(&Named(ty))
    }

    fn check_identity(&self) -> Result<(), Flaw> {
        require_name(&self.name, "name".into())?;
        let is_free = !BUILT_IN_NAMES.contains(&self.name.as_str());
        require(is_free, "name", "a built-in subject has this name")?;
        let is_one_line = (1..=MOST_VERSION_CHARS).contains(&self.version.chars().count())
            && !self.version.contains(char::is_control);
        let cause = format!("expected one line of 1 to {MOST_VERSION_CHARS} characters");
        require(is_one_line, "version", cause)?;
        require(!self.targets.is_empty(), "targets", "expected at least one")
    }

    fn check_entry(&self, entry: &Entry, field: &str) -> Result<(), Flaw> {
        let name = &entry.op;
        for Named(ty) in entry.types.iter().flatten() {
            let cause = format!("{} is not among the adapter's own `types`", ty.name());
            require(self.holds(*ty), format!("{field}.types"), cause)?;
        }
        if self.mode == Mode::Function {
            require(is_op_of_functions(name), field, format!("a function has no op {name:?}"))?;
            let cause = "the mode `function` cannot require a promise";
            return require(entry.requires.is_empty(), format!("{field}.requires"), cause);
        }
        let Some(opcode) = Opcode::named(name).filter(|opcode| opcode.name() == name) else {
            return Err(Flaw::new(field, format!("the IR has no op {name:?}")));
        };
        let wrong = entry.requires().without(opcode.info().promises);
        let cause = format!("{name} takes no promise {wrong}");
        require(wrong.is_empty(), format!("{field}.requires"), cause)
    }

    fn check_option(&self, position: usize) -> Result<(), Flaw> {
        let Drawn { name, values, weights, .. } = &self.options[position];
        let field = |part: &str| format!("options[{position}].{part}");
        require_name(name, field("name"))?;
        let is_new = self.options[..position].iter().all(|earlier| earlier.name != *name);
        require(is_new && name != SPELLING.name, field("name"), "this name is taken")?;
        require(!values.is_empty(), field("values"), "expected at least one")?;
        for (at, value) in values.iter().enumerate() {
            require_name(value, field(&format!("values[{at}]")))?;
        }
        let fits = |weights: &Vec<usize>| {
            weights.len() == values.len() && weights.iter().all(|&weight| weight <= MOST_WEIGHT)
        };
        let cause = format!("expected a number up to {MOST_WEIGHT} for each value");
        require(weights.as_ref().is_none_or(fits), field("weights"), cause)
    }

    fn check_objects(&self) -> Result<(), Flaw> {
        if !self.holds(Type::Ref) {
            return Ok(());
        }
        require(self.mode != Mode::Run, "types", "the mode `run` cannot have the type ref")?;
        let has_all = |&Named(target): &Named<Target>| Repertoire::new(self, target).has_objects();
        let cause = format!("ref needs the type i32 and {}", NEEDED_FOR_OBJECTS.join(", "));
        require(self.mode == Mode::Patch || self.targets.iter().all(has_all), "types", cause)
    }
}
