//! Writes the text of a cell's case up to and including its op, with operands that the op can take.

use sidexit_ir::{Abi, Const, Effect, Item, Opcode, Place, Takes, Type};

use super::{Cell, OperandForm};
use crate::generate::Choices;

/// What every case may use. `ITEM` stands for the draft's item.
const DECLARATIONS: &str = "\
struct A {x: ITEM}
struct B: A {}
struct C {}
object o B
array a ITEM 4
array r A 4
string t 32
buffer b 16
loop callee [i0]
i1 = int_neg(i0)
finish(i1)
";

pub(super) struct Draft {
    pub declarations: String,
    /// The loop's inputs, and the constants that the run passes for them.
    pub inputs: Vec<String>,
    pub passed: Vec<String>,
    pub ops: String,
    /// The value that the guard is about: the op's result, or else an input.
    pub subject: String,
    pub subject_type: Type,
    /// What `A.x` and the array `@a` hold.
    pub item: Item,
}

struct Drafter<'c, 'a, 'b> {
    draft: Draft,
    cell: Cell,
    choose: &'c mut Choices<'a, 'b>,
    forced: Option<[i64; 2]>,
    /// Whether a call goes to a function with answers, and not to `@weigh`.
    is_external: bool,
}

/// `forced` replaces the drawn operands of an op that has to overflow, or must not.
pub(super) fn draft(cell: Cell, choose: &mut Choices<'_, '_>, forced: Option<[i64; 2]>) -> Draft {
    let takes = cell.op.info().takes;
    let mut items = Item::ALL.to_vec();
    items.retain(|&item| takes != Takes::RawItem || item != Item::Ref);
    let item = choose.pick(&items);
    let draft = Draft {
        declarations: DECLARATIONS.replace("ITEM", item.name()),
        inputs: vec!["i90".into()],
        passed: vec!["1".into()],
        ops: String::new(),
        subject: "i90".into(),
        subject_type: Type::I64,
        item,
    };
    // `@weigh` gives no reference.
    let is_external = takes == Takes::Call && (cell.ty == Some(Type::Ref) || choose.chance(30));
    let mut drafter = Drafter { draft, cell, choose, forced, is_external };
    drafter.prepare();
    drafter.write_op();
    drafter.draft
}

/// A constant that has its type wherever it stands.
fn with_ending(constant: String, ty: Type) -> String {
    if matches!(ty, Type::I32 | Type::F32) {
        format!("{constant}_{}", ty.letter())
    } else {
        constant
    }
}

impl Drafter<'_, '_, '_> {
    /// Gives an op something to read that is not zero.
    fn prepare(&mut self) {
        match self.cell.op {
            Opcode::SaveException => {
                let exception = self.drawn(Type::Ref);
                self.draft.ops += &format!("call(@raise, {exception})\n");
            }
            Opcode::GcLoadIndexed => {
                for word in 0..4 {
                    let bits = self.choose.bits() as i64;
                    self.draft.ops +=
                        &format!("gc_store_indexed(@t, {word}, {bits}, 8, 0, descr=i64)\n");
                }
            }
            _ => {}
        }
    }

    fn write_op(&mut self) {
        let info = self.cell.op.info();
        let mut args: Vec<String> = Vec::new();
        for position in 0..info.args.len() {
            let arg = self.argument(position, args.last());
            args.push(arg);
        }
        let mut result = info.result.map(|place| self.type_at(place));
        match info.takes {
            Takes::Struct => args.push("descr=B".into()),
            Takes::Field => args.push("descr=A.x".into()),
            Takes::Item | Takes::Array | Takes::RawItem => {
                args.push(format!("descr={}", self.draft.item.name()));
            }
            Takes::Loop => {
                let constant = self.drawn(Type::I64);
                args.push(self.operand(Type::I64, constant, true));
                args.push("descr=callee".into());
            }
            Takes::Call => self.complete_call(&mut args, &mut result),
            _ => {}
        }
        if let Some(ty) = result {
            self.draft.subject = format!("{}50", ty.letter());
            self.draft.subject_type = ty;
            self.draft.ops += &format!("{} = ", self.draft.subject);
        }
        self.draft.ops += &format!("{}({})\n", info.name, args.join(", "));
    }

    /// Draws what a call passes, its convention, and the type of its result where that is free.
    fn complete_call(&mut self, args: &mut Vec<String>, result: &mut Option<Type>) {
        let ty = self.choose.pick(&Type::ALL);
        let constant = self.drawn(ty);
        let arg = self.operand(ty, constant, true);
        if self.cell.form == OperandForm::Twice {
            args.push(arg.clone());
        }
        args.push(arg);
        args.push(format!("abi={}", self.choose.pick(&Abi::ALL).name()));
        if self.cell.op.info().result == Some(Place::Any) {
            let types = Type::ALL.into_iter().filter(|&ty| self.is_external || ty != Type::Ref);
            *result = self.choose.among(types);
        }
        if self.is_external {
            let answer = result.map_or(String::new(), |ty| with_ending(self.drawn(ty), ty));
            self.draft.declarations += &format!("function f\nanswers f [{answer}]\n");
        }
    }

    fn type_at(&self, place: Place) -> Type {
        match place {
            Place::Is(ty) => ty,
            Place::Element => self.draft.item.value_type(),
            _ => self.cell.ty.unwrap_or(Type::I64),
        }
    }

    fn is_access(&self) -> bool {
        matches!(self.cell.op.effect(), Effect::Read | Effect::Write | Effect::Allocate)
            && self.cell.op != Opcode::RestoreException
    }

    fn argument(&mut self, position: usize, before: Option<&String>) -> String {
        let info = self.cell.op.info();
        let place = info.args[position];
        let ty = self.type_at(place);
        let is_last = position + 1 == info.args.len();
        match (place, info.takes) {
            (Place::ByteCount, _) => return self.choose.pick(&["1", "2", "4"]).into(),
            (Place::Scale, _) => return self.choose.pick(&["1", "2", "4", "8"]).into(),
            (_, Takes::Call) if is_last && self.is_external => return "@f".into(),
            (_, Takes::Call) if is_last => return "@weigh".into(),
            (_, Takes::Nothing) if ty == Type::Ref && self.is_access() => {
                return self.new_string(position);
            }
            _ => {}
        }
        let constant = self.constant(position, ty);
        let inline = is_last || self.choose.chance(40);
        if let Some(before) = before
            && self.cell.form == OperandForm::Twice
            && info.args[position - 1] == place
            && info.takes != Takes::RawItem
        {
            return before.clone();
        }
        self.operand(ty, constant, inline)
    }

    fn new_string(&mut self, position: usize) -> String {
        let kind = if self.cell.op.name().contains("unicode") { "unicode" } else { "str" };
        let name = format!("p8{position}");
        self.draft.ops += &format!("{name} = new{kind}(4)\n{kind}setitem({name}, 1, 77)\n");
        name
    }

    /// What the operand at `position` is. An access gets an object that suits it, and stays inside.
    fn constant(&mut self, position: usize, ty: Type) -> String {
        let info = self.cell.op.info();
        let place = info.args[position];
        let is_last = position + 1 == info.args.len();
        let is_copy = matches!(self.cell.op, Opcode::Copystrcontent | Opcode::Copyunicodecontent);
        let is_scaled = info.args.contains(&Place::Scale);
        let is_stored = place == Place::Element
            || (is_last && info.effect == Effect::Write && !is_copy && !is_scaled);
        match (info.takes, ty) {
            (Takes::Call, Type::I64) if place == Place::Word && self.choose.chance(50) => {
                "0".into()
            }
            _ if is_stored || !self.is_access() => match self.forced {
                Some(forced) => {
                    let top_bits = forced[position] >> (64 - ty.bits());
                    Const::new(ty, top_bits as u64).to_string()
                }
                None => self.drawn(ty),
            },
            (Takes::Field, Type::Ref) if info.args.get(1) == Some(&Place::Is(Type::I64)) => {
                "@r".into()
            }
            (Takes::Field, Type::Ref) => "@o".into(),
            (Takes::Item | Takes::Array, Type::Ref) => "@a".into(),
            (Takes::RawItem, _) if position == 0 && is_scaled => "@t".into(),
            (Takes::RawItem, _) if position == 0 => "@b".into(),
            (Takes::RawItem, _) if !is_scaled || is_last => self.choose.below(9).to_string(),
            _ => self.choose.below(3).to_string(),
        }
    }

    fn drawn(&mut self, ty: Type) -> String {
        if ty == Type::Ref {
            self.choose.pick(&["@o", "@o", "null"]).into()
        } else {
            self.choose.constant(ty).to_string()
        }
    }

    /// `constant` in the cell's form: as it is if it may be `inline`, and else as a new input.
    fn operand(&mut self, ty: Type, constant: String, inline: bool) -> String {
        if inline && self.cell.form == OperandForm::Constant {
            return with_ending(constant, ty);
        }
        let name = format!("{}{}", ty.letter(), self.draft.inputs.len());
        if self.cell.form == OperandForm::Spilled {
            self.draft.ops += &format!("force_spill({name})\n");
        }
        self.draft.inputs.push(name.clone());
        self.draft.passed.push(constant);
        name
    }
}
