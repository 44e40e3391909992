//! What sidexit says to an adapter. docs/protocol.md explains each field.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use sidexit_ir::{Literal, Promises, Type};

use super::wire::Bits;

#[derive(Debug, Serialize)]
#[serde(tag = "request", rename_all = "lowercase")]
pub(super) enum Request<'a> {
    Hello {
        protocol: u64,
    },
    Case {
        target: &'a str,
        options: &'a BTreeMap<String, String>,
        listing: bool,
    },
    Function {
        r#loop: u32,
        address: u64,
        slot_size: u32,
        #[serde(flatten)]
        values: Values,
        blocks: Vec<Block>,
    },
    Loop {
        r#loop: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        address: Option<u64>,
        #[serde(flatten)]
        unit: Unit,
    },
    Bridge {
        guard: u32,
        r#loop: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        address: Option<u64>,
        #[serde(flatten)]
        unit: Unit,
    },
    Invalidate {
        r#loop: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        address: Option<u64>,
    },
    Buffer {
        size: u64,
    },
    Run {
        r#loop: u32,
        args: Vec<Bits>,
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        answers: BTreeMap<u32, Vec<Bits>>,
    },
}

impl Request<'_> {
    pub fn name(&self) -> &'static str {
        match self {
            Request::Hello { .. } => "hello",
            Request::Case { .. } => "case",
            Request::Function { .. } => "function",
            Request::Loop { .. } => "loop",
            Request::Bridge { .. } => "bridge",
            Request::Invalidate { .. } => "invalidate",
            Request::Buffer { .. } => "buffer",
            Request::Run { .. } => "run",
        }
    }

    pub fn line(&self) -> String {
        serde_json::to_string(self).expect("a request is JSON")
    }
}

#[derive(Debug, Serialize)]
pub(super) struct Unit {
    #[serde(flatten)]
    pub values: Values,
    pub inputs: Vec<u32>,
    pub ops: Vec<Op>,
}

#[derive(Debug, Serialize)]
pub(super) struct Block {
    pub params: Vec<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cold: bool,
    pub ops: Vec<Op>,
}

#[derive(Debug, Serialize)]
pub(super) struct Edge {
    pub block: u32,
    pub args: Vec<u32>,
}

#[derive(Debug, Serialize)]
pub(super) struct Op {
    op: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<u32>,
    args: Vec<u32>,
    /// The fields that only some ops have.
    #[serde(flatten)]
    fields: BTreeMap<&'static str, Field>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Field {
    Number(u64),
    Name(&'static str),
    Names(Vec<String>),
    Numbers(Vec<u32>),
    WithHoles(Vec<Option<u32>>),
    Edges(Vec<Edge>),
}

impl Op {
    pub fn new(op: &'static str, to: Option<u32>, args: Vec<u32>) -> Op {
        Op { op, to, args, fields: BTreeMap::new() }
    }

    pub fn set(&mut self, name: &'static str, field: Field) {
        self.fields.insert(name, field);
    }

    pub fn set_number(&mut self, name: &'static str, number: impl Into<u64>) {
        self.set(name, Field::Number(number.into()));
    }

    pub fn set_item(&mut self, item: Option<sidexit_ir::Item>) {
        if let Some(item) = item {
            self.set("item", Field::Name(item.name()));
        }
    }

    pub fn assume(&mut self, promises: Promises) {
        if !promises.is_empty() {
            self.set("assume", Field::Names(promises.iter().map(|one| one.to_string()).collect()));
        }
    }
}

/// Numbers the values and constants of a request in the order in which they are mentioned.
#[derive(Debug, Default, Serialize)]
pub(super) struct Values {
    types: Vec<Cow<'static, str>>,
    bits: Vec<Option<Bits>>,
    #[serde(skip)]
    by_index: FxHashMap<usize, u32>,
    #[serde(skip)]
    by_literal: FxHashMap<Literal, u32>,
}

fn type_name(ty: Type) -> Cow<'static, str> {
    match ty {
        Type::I64 => "i64".into(),
        Type::I32 => "i32".into(),
        Type::F64 => "f64".into(),
        _ => ty.name().into(),
    }
}

impl Values {
    pub fn variable(&mut self, index: usize, ty: Type) -> u32 {
        self.numbered(index, || type_name(ty))
    }

    pub fn condition(&mut self, index: usize) -> u32 {
        self.numbered(index, || "cond".into())
    }

    fn numbered(&mut self, index: usize, ty: impl FnOnce() -> Cow<'static, str>) -> u32 {
        *self.by_index.entry(index).or_insert_with(|| {
            self.types.push(ty());
            self.bits.push(None);
            self.types.len() as u32 - 1
        })
    }

    pub fn constant(&mut self, literal: Literal) -> u32 {
        *self.by_literal.entry(literal).or_insert_with(|| {
            self.types.push(type_name(literal.ty()));
            self.bits.push(Some(literal.into()));
            self.types.len() as u32 - 1
        })
    }

    /// The key of a `switch` on a `ty`.
    pub fn key(&mut self, key: i64, ty: Type) -> u32 {
        self.constant(Literal::splat(ty, i128::from(key) as u128))
    }
}
