//! Which of our ops each of PyPy's is. Most have the same name and operands.

use rustc_hash::FxHashMap;
use sidexit_ir::{Const, Effect, Item, Opcode, Takes, Type};

use super::descriptor::{self, tagged, wrapped};
use super::log::OpLine;
use super::program::{Arg, Buffer, Descr, Function, Kind, Op, Place};
use super::translate::{Translated, Translator, quoted};

/// Where the items of PyPy's arrays and of its strings start.
const ARRAY_ITEMS: i64 = 16;
const STRING_ITEMS: i64 = 24;
/// The buffer through which a single-precision float's bits pass.
const SCRATCH: Arg = Arg::Buffer(Buffer::At(0));

fn number(value: i64) -> Arg {
    Arg::Const(value.into())
}

fn our_name(name: &str) -> &str {
    match name {
        "instance_ptr_eq" => "ptr_eq",
        "instance_ptr_ne" => "ptr_ne",
        "getfield_gc_pure" => "getfield_gc",
        "getarrayitem_gc_pure" => "getarrayitem_gc",
        "call_pure" | "call_loopinvariant" => "call",
        // Like the cached hash, the length is a word of the string's header.
        "strhash" => "strlen",
        "unicodehash" => "unicodelen",
        // It leaves the trace if a raw allocation gave null.
        "check_memory_error" => "guard_true",
        other => other,
    }
}

impl<'a> Translator<'a, '_> {
    /// The op without its result and fail args. Ops that have to precede it are added on the way.
    pub fn op(&mut self, line: &OpLine<'a>) -> Translated<Op<'a>> {
        let ending =
            ["_i", "_r", "_f", "_n"].iter().find_map(|ending| line.name.strip_suffix(ending));
        let name = our_name(ending.unwrap_or(line.name));
        let mut args =
            line.args.iter().map(|text| self.arg(text)).collect::<Translated<Vec<Arg>>>()?;
        let unreadable = || format!("{} cannot have the operands and descr that it has", line.name);
        let mut op = match (name, &args[..]) {
            (
                "getfield_raw" | "setfield_raw" | "getarrayitem_raw" | "setarrayitem_raw"
                | "raw_load" | "raw_store",
                _,
            ) => self
                .raw_access(name, &args, line.descr.unwrap_or_default())?
                .ok_or_else(unreadable)?,
            ("gc_load_indexed" | "gc_store_indexed", _) => {
                indexed_access(line, args).ok_or_else(unreadable)?
            }
            ("cast_singlefloat_to_float", &[bits]) => {
                let single = self.reinterpret(bits, Item::U32, Item::F32)?;
                Op::new(Opcode::FloatPromote, vec![single], Descr::None)
            }
            ("cast_float_to_singlefloat", _) => {
                let single = self.add_value(Opcode::FloatDemote, Type::F32, args, Descr::None)?;
                let bits = self.reinterpret(single, Item::F32, Item::U32)?;
                Op::new(Opcode::SameAs, vec![bits], Descr::None)
            }
            // No case may depend on an object's address.
            ("cast_ptr_to_int" | "cast_int_to_ptr", _) => {
                Op::new(Opcode::Call, args, self.function(name, None))
            }
            // Our exception carries its own class.
            ("save_exc_class", []) => Op::new(Opcode::SameAs, vec![number(0)], Descr::None),
            ("restore_exception", &[_, value]) => {
                Op::new(Opcode::RestoreException, vec![value], Descr::None)
            }
            // It keeps its fail args for a later forcing, and never fails.
            ("guard_not_forced_2", []) => Op::new(Opcode::GuardFalse, vec![number(0)], Descr::None),
            _ => {
                let is_pypys =
                    |opcode: &Opcode| !matches!(opcode.info().takes, Takes::Block | Takes::Edges);
                let opcode = Opcode::named(name).filter(is_pypys);
                let mut opcode =
                    opcode.ok_or_else(|| format!("no op is named {}", quoted(line.name)))?;
                let descr = self.descr(&mut opcode, line, &mut args)?.ok_or_else(unreadable)?;
                Op::new(opcode, args, descr)
            }
        };
        if op.opcode.effect() == Effect::Guard {
            op.address = line.descr.and_then(|descr| tagged(descr, "Guard")).unwrap_or_default();
        }
        Ok(op)
    }

    /// Appends an op, now that its result is known.
    pub fn complete(&mut self, mut op: Op<'a>) -> Translated<()> {
        let result = op.result.map(|result| result.ty());
        let functions = &mut self.linker.program.functions;
        if let Some(ty) = op.store_to_match().and(result) {
            functions.number(Function::writer(ty));
        }
        match &mut op.descr {
            Descr::Call(function, _) => {
                *function = functions.number(Function { result, ..functions.items[*function] })
            }
            // When a callee leaves by a guard, PyPy's interpreter gives the result, and that is not
            // in the log.
            Descr::Loop(_) => {
                let descr =
                    Descr::Call(functions.number(Function { name: "resume", result }), None);
                let resume = Op {
                    result: op.result.take(),
                    is_added: true,
                    ..Op::new(Opcode::Call, Vec::new(), descr)
                };
                self.push(resume)?;
            }
            _ => {}
        }
        self.push(op)
    }

    fn function(&mut self, name: &'a str, ret: Option<Item>) -> Descr {
        Descr::Call(self.linker.program.functions.number(Function { name, result: None }), ret)
    }

    /// Takes out of `args` what our descr holds. Gives `None` if the line lacks it.
    fn descr(
        &mut self,
        opcode: &mut Opcode,
        line: &OpLine<'a>,
        args: &mut Vec<Arg>,
    ) -> Translated<Option<Descr>> {
        use Opcode::*;
        let text = line.descr.unwrap_or_default();
        let program = &mut self.linker.program;
        let bare = |text: &'a str| wrapped(text, "ConstClass").unwrap_or(text);
        Ok(match (*opcode, opcode.info().takes) {
            (GuardGcType, _) | (_, Takes::Class) => {
                let Some(Arg::Const(_)) = args.pop() else { return Ok(None) };
                line.args.last().map(|class| Descr::Class(program.classes.number(bare(class))))
            }
            (Newstr | Strlen | Strgetitem | Strsetitem | Copystrcontent, _) => {
                Some(Descr::Kind(Kind::Str))
            }
            (Newunicode | Unicodelen | Unicodegetitem | Unicodesetitem | Copyunicodecontent, _) => {
                Some(Descr::Kind(Kind::Unicode))
            }
            (NewArray | NewArrayClear | ArraylenGc | GetarrayitemGc | SetarrayitemGc, _) => {
                descriptor::array(text).map(Descr::Kind)
            }
            (GetfieldGc | SetfieldGc | GetinteriorfieldGc | SetinteriorfieldGc, _) => {
                descriptor::field(text).map(|field| Descr::Field(program.fields.number(field)))
            }
            (New | NewWithVtable, _) => descriptor::size(text).map(|size| {
                program.site_sizes.push(size);
                Descr::Site(program.site_sizes.len() - 1)
            }),
            (Label, _) => wrapped(text, "TargetToken").map(|token| {
                let label = program.labels.len();
                let place = Place { unit: program.units.len(), op: self.unit.ops.len() };
                program.labels.push((token, place));
                self.linker.labels.insert(token, label);
                Descr::Label(label)
            }),
            (Jump, _) => {
                let label =
                    wrapped(text, "TargetToken").and_then(|token| self.linker.labels.get(token));
                Some(Descr::Label(*label.ok_or("it jumps to a label that is in no imported unit")?))
            }
            (CallAssembler, _) => {
                match tagged(text, "Loop").and_then(|number| self.linker.loops.get(number)) {
                    Some(&target) => Some(Descr::Loop(target)),
                    // It was compiled before its target was.
                    None => {
                        *opcode = CallMayForce;
                        Some(self.function("portal", None))
                    }
                }
            }
            (_, Takes::Call) => {
                let position =
                    usize::from(matches!(opcode, CondCall | CondCallValue | CallReleaseGil));
                let Some(&function) = line.args.get(position) else { return Ok(None) };
                let name = if let Arg::Value(_) = args.remove(position) {
                    "indirect"
                } else {
                    bare(function)
                };
                if *opcode == CallReleaseGil {
                    // The first operand says what to do with errno.
                    args.remove(0);
                }
                let mut ret = None;
                if line.name.ends_with("_i") && *opcode != CondCallValue {
                    ret = descriptor::result_size(text)
                        .and_then(|size| descriptor::integer_item(size, size == 4))
                        .filter(|item| item.is_narrow());
                }
                Some(self.function(name, ret))
            }
            (_, Takes::Nothing) => Some(Descr::None),
            _ => None,
        })
    }

    fn reinterpret(&mut self, value: Arg, from: Item, to: Item) -> Translated<Arg> {
        let store = Op::new(Opcode::RawStore, vec![SCRATCH, number(0), value], Descr::Item(from));
        self.push(Op { is_added: true, ..store })?;
        self.add_value(Opcode::RawLoad, to.value_type(), vec![SCRATCH, number(0)], Descr::Item(to))
    }

    fn compute(&mut self, opcode: Opcode, left: Arg, right: Arg) -> Translated<Arg> {
        self.add_value(opcode, Type::I64, vec![left, right], Descr::None)
    }

    fn raw_access(&mut self, name: &str, args: &[Arg], descr: &str) -> Translated<Option<Op<'a>>> {
        let (base, offset, item, stored) =
            match (descriptor::field(descr), descriptor::array(descr), args) {
                (Some(field), _, [base, stored @ ..]) => {
                    (*base, number(field.offset.into()), field.item, stored)
                }
                (_, Some(Kind::Array(item)), [base, index, stored @ ..]) => {
                    let scale = if name.starts_with("raw") { 1 } else { item.size().into() };
                    let offset = match *index {
                        Arg::Const(index) => number(index.signed().wrapping_mul(scale)),
                        _ if scale == 1 => *index,
                        _ => self.compute(Opcode::IntMul, *index, number(scale))?,
                    };
                    (*base, offset, item, stored)
                }
                _ => return Ok(None),
            };
        if item == Item::Ref {
            // Raw memory holds no references here, so unknown code keeps this one.
            let keeper = self.function("raw_reference", None);
            return Ok(Some(Op::new(Opcode::Call, args.to_vec(), keeper)));
        }
        let address = match base {
            Arg::Const(address) => [Arg::Buffer(Buffer::At(address.bits)), offset],
            _ => [Arg::Buffer(Buffer::Computed), self.compute(Opcode::IntAdd, base, offset)?],
        };
        let opcode = if stored.is_empty() { Opcode::RawLoad } else { Opcode::RawStore };
        Ok(Some(Op::new(opcode, [&address, stored].concat(), Descr::Item(item))))
    }

    /// `guard_gc_type` names a type by a number of the collector's, so the object's use has to tell
    /// which.
    pub fn settle_type_guards(&mut self) {
        let mut uses: FxHashMap<usize, Descr> = FxHashMap::default();
        for op in self.unit.ops.iter_mut().rev() {
            let Some(Arg::Value(object)) = op.args.first() else {
                if op.opcode == Opcode::GuardGcType {
                    op.opcode = Opcode::GuardClass;
                }
                continue;
            };
            match (op.opcode, uses.get(&object.index())) {
                (Opcode::GuardGcType, Some(Descr::Field(_))) => op.opcode = Opcode::GuardClass,
                (Opcode::GuardGcType, Some(&array @ Descr::Kind(Kind::Array(_)))) => {
                    op.descr = array
                }
                (Opcode::GuardGcType, _) => {
                    op.opcode = Opcode::GuardNonnull;
                    op.descr = Descr::None;
                }
                (Opcode::GetinteriorfieldGc | Opcode::SetinteriorfieldGc, _) => {}
                (opcode, _) if matches!(opcode.effect(), Effect::Read | Effect::Write) => {
                    uses.insert(object.index(), op.descr);
                }
                _ => {}
            }
        }
    }
}

/// PyPy's operands end in a scale, an offset from the object's start, and a size that is negative
/// if signed.
fn indexed_access<'a>(line: &OpLine<'a>, mut args: Vec<Arg>) -> Option<Op<'a>> {
    let [.., Arg::Const(scale), Arg::Const(offset), Arg::Const(size)] = args[..] else {
        return None;
    };
    let [scale, offset, size] = [scale, offset, size].map(Const::signed);
    args.truncate(args.len() - 3);
    if !matches!(scale, 1 | 2 | 4 | 8) {
        return None;
    }
    let is_store = line.name.contains("store");
    let is_float = if is_store { args.last()?.ty().is_float() } else { line.name.ends_with("_f") };
    let item =
        if is_float { Item::F64 } else { descriptor::integer_item(size.unsigned_abs(), size < 0)? };
    let first_item = if offset >= STRING_ITEMS { STRING_ITEMS } else { ARRAY_ITEMS };
    args.extend([number(scale), number(offset.wrapping_sub(first_item))]);
    let opcode = if is_store { Opcode::GcStoreIndexed } else { Opcode::GcLoadIndexed };
    Some(Op::new(opcode, args, Descr::Item(item)))
}
