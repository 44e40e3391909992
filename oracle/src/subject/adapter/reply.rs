//! What an adapter answers after its greeting. Nothing in it is trusted.

use std::ops::Range;

use serde::Deserialize;
use sidexit_ir::{ExitId, Literal, Type};

use super::request::Request;
use super::wire::{Bits, Bytes, Flaw, parse};
use crate::machine::in_one_of;

/// An atomic or a vector in a buffer is aligned as if the buffer ended at a page.
const BUFFER_END_ALIGNMENT: u64 = 32;
const ADDRESS_LIMIT: u64 = 1 << 53;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reply {
    pub error: Option<String>,
    pub limit: Option<String>,
    pub listing: Option<String>,
    pub micros: Option<f64>,
    #[serde(default)]
    pub restart: bool,
    code: Option<Bytes>,
    entry: Option<u64>,
    patches: Option<Vec<Patch>>,
    address: Option<u64>,
    exit: Option<u32>,
    values: Option<Vec<Bits>>,
    buffers: Option<Vec<Bytes>>,
    calls: Option<Vec<Called>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Called {
    pub callee: u32,
    pub args: Vec<Bits>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Patch {
    pub address: u64,
    pub bytes: Bytes,
}

/// The fields that only the replies to some requests have.
pub(super) fn fields_for(request: &Request<'_>) -> &'static [&'static str] {
    match request {
        Request::Function { .. } | Request::Loop { address: Some(_), .. } => {
            &["code", "entry", "patches"]
        }
        Request::Bridge { address: Some(_), .. } | Request::Invalidate { address: Some(_), .. } => {
            &["code", "patches"]
        }
        Request::Buffer { .. } => &["address"],
        Request::Run { .. } => &["exit", "values", "buffers", "calls"],
        _ => &[],
    }
}

/// Machine code that is safe to install.
#[derive(Debug)]
pub(super) struct Code {
    pub bytes: Vec<u8>,
    pub entry: u64,
    pub patches: Vec<Patch>,
}

/// What a run in the adapter's own runtime left.
#[derive(Debug)]
pub(crate) struct Ran {
    pub exit: ExitId,
    /// `None` is a hole.
    pub values: Vec<Option<Literal>>,
    pub buffers: Vec<u8>,
    pub calls: Vec<Called>,
}

fn missing(field: &str) -> Flaw {
    Flaw::new(field, "it is missing")
}

impl Reply {
    pub fn parse(line: &[u8], fields: &[&str]) -> Result<Reply, Flaw> {
        let reply: Reply = parse(line)?;
        let present = [
            ("code", reply.code.is_some()),
            ("entry", reply.entry.is_some()),
            ("patches", reply.patches.is_some()),
            ("address", reply.address.is_some()),
            ("exit", reply.exit.is_some()),
            ("values", reply.values.is_some()),
            ("buffers", reply.buffers.is_some()),
            ("calls", reply.calls.is_some()),
        ];
        match present.iter().find(|(field, is_there)| *is_there && !fields.contains(field)) {
            Some((field, _)) => Err(Flaw::new(*field, "it does not belong in this reply")),
            None => Ok(reply),
        }
    }

    /// The code is to lie at `address`, which is added to `installed`, the case's code so far.
    pub fn into_code(
        self,
        address: u64,
        needs_entry: bool,
        installed: &mut Vec<Range<u64>>,
    ) -> Result<Code, Flaw> {
        let Bytes(bytes) = self.code.unwrap_or_default();
        let entry = self.entry.unwrap_or(0);
        if needs_entry && bytes.is_empty() {
            return Err(Flaw::new("code", "it is missing or empty"));
        }
        if needs_entry && entry >= bytes.len() as u64 {
            return Err(Flaw::new("entry", "it is no offset in the code"));
        }
        if !bytes.is_empty() {
            installed.push(address..address + bytes.len() as u64);
        }
        let patches = self.patches.unwrap_or_default();
        for (position, patch) in patches.iter().enumerate() {
            let place = patch.address..patch.address.saturating_add(patch.bytes.0.len() as u64);
            if !in_one_of(installed, &place) {
                let field = format!("patches[{position}].address");
                return Err(Flaw::new(field, "the patch lies outside the code"));
            }
        }
        Ok(Code { bytes, entry, patches })
    }

    /// The new buffer is added to `buffers`.
    pub fn into_buffer(self, size: u64, buffers: &mut Vec<Range<u64>>) -> Result<u64, Flaw> {
        let address = self.address.ok_or_else(|| missing("address"))?;
        let end = address.saturating_add(size);
        let cause = if address == 0 || end >= ADDRESS_LIMIT {
            "it is no address"
        } else if !end.is_multiple_of(BUFFER_END_ALIGNMENT) {
            "the buffer does not end at a multiple of 32"
        } else if buffers.iter().any(|other| other.start < end && address < other.end) {
            "the buffer overlaps another"
        } else {
            buffers.push(address..end);
            return Ok(address);
        };
        Err(Flaw::new("address", cause))
    }

    /// `types_of` gives the types of an exit's values, if the case has that exit.
    pub fn into_ran<'a>(
        self,
        types_of: impl FnOnce(ExitId) -> Option<&'a [Option<Type>]>,
        buffers: &[Range<u64>],
    ) -> Result<Ran, Flaw> {
        let exit = ExitId(self.exit.ok_or_else(|| missing("exit"))?);
        let types = types_of(exit).ok_or_else(|| Flaw::new("exit", "the case has no such exit"))?;
        let mut bits = self.values.unwrap_or_default().into_iter();
        let count = types.iter().flatten().count();
        if bits.len() != count {
            return Err(Flaw::new("values", format!("expected {count}, not {}", bits.len())));
        }
        let values = types.iter().map(|ty| ty.and_then(|ty| Some(bits.next()?.as_type(ty))));

        let contents = self.buffers.unwrap_or_default();
        if contents.len() != buffers.len() {
            let cause = format!("expected {}, not {}", buffers.len(), contents.len());
            return Err(Flaw::new("buffers", cause));
        }
        let mut all_bytes = Vec::new();
        for (position, (Bytes(bytes), buffer)) in contents.iter().zip(buffers).enumerate() {
            let size = buffer.end - buffer.start;
            if bytes.len() as u64 != size {
                let cause = format!("expected {size} bytes, not {}", bytes.len());
                return Err(Flaw::new(format!("buffers[{position}]"), cause));
            }
            all_bytes.extend_from_slice(bytes);
        }
        Ok(Ran {
            exit,
            values: values.collect(),
            buffers: all_bytes,
            calls: self.calls.unwrap_or_default(),
        })
    }
}
