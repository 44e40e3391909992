//! Writes the case for one cell of the matrix. It lists the ways in which the guard could be set
//! up, and takes the first that the interpreter finds to pass or fail as the cell says.

use sidexit_ir::case::{Case, Expected};
use sidexit_ir::{Abi, Const, Effect, Item, Opcode, Place, Takes, Type};

use super::{Cell, OperandForm};
use crate::generate::Choices;
use crate::promote::with_expectations;

/// The text of a case up to and including the cell's op.
struct Draft {
    declarations: String,
    /// Each input's name and the constant that the run passes.
    inputs: Vec<(String, String)>,
    ops: String,
    /// The op's result, or else an input.
    subject: (String, Type),
    /// What `A.x` and the array `@a` hold.
    item: Item,
}

/// A constant that has its type wherever it stands.
fn with_ending(constant: String, ty: Type) -> String {
    if matches!(ty, Type::I32 | Type::F32) {
        format!("{constant}_{}", ty.letter())
    } else {
        constant
    }
}

fn operand(draft: &mut Draft, cell: Cell, ty: Type, constant: String, inline: bool) -> String {
    if inline && cell.form == OperandForm::Constant {
        return with_ending(constant, ty);
    }
    let name = format!("{}{}", ty.letter(), draft.inputs.len());
    if cell.form == OperandForm::Spilled {
        draft.ops += &format!("force_spill({name})\n");
    }
    draft.inputs.push((name.clone(), constant));
    name
}

fn drawn(choose: &mut Choices<'_, '_>, ty: Type) -> String {
    if ty == Type::Ref {
        choose.pick(&["@o", "@o", "null"]).into()
    } else {
        choose.constant(ty).to_string()
    }
}

/// `forced` replaces the drawn operands of an op that has to overflow, or must not.
fn draft(cell: Cell, choose: &mut Choices<'_, '_>, forced: Option<[i64; 2]>) -> Draft {
    let (info, generic) = (cell.op.info(), cell.ty.unwrap_or(Type::I64));
    let item =
        choose.pick(&Item::ALL[..Item::ALL.len() - usize::from(info.takes == Takes::RawItem)]);
    let declarations = format!(
        "struct A {{x: {0}}}\nstruct B: A {{}}\nstruct C {{}}\nobject o B\narray a {0} 4\narray r A 4\nstring t 32\nbuffer b 16\n\
         loop callee [i0]\ni1 = int_neg(i0)\nfinish(i1)\n",
        item.name()
    );
    let mut draft = Draft {
        declarations,
        inputs: vec![("i90".into(), "1".into())],
        ops: String::new(),
        subject: ("i90".into(), Type::I64),
        item,
    };
    let is_access = matches!(info.effect, Effect::Read | Effect::Write | Effect::Allocate)
        && cell.op != Opcode::RestoreException;
    let is_copy = matches!(cell.op, Opcode::Copystrcontent | Opcode::Copyunicodecontent);
    let is_indexed = info.args.contains(&Place::Scale);
    // `@weigh` gives no reference.
    let is_external = info.takes == Takes::Call && (generic == Type::Ref || choose.chance(30));
    match cell.op {
        Opcode::SaveException => {
            draft.ops += &format!("call(@raise, {})\n", drawn(choose, Type::Ref))
        }
        Opcode::GcLoadIndexed => (0..4).for_each(|word| {
            draft.ops += &format!(
                "gc_store_indexed(@t, {word}, {}, 8, 0, descr=i64)\n",
                choose.bits() as i64
            )
        }),
        _ => {}
    }
    let mut args: Vec<String> = Vec::new();
    for (position, &place) in info.args.iter().enumerate() {
        let ty = match place {
            Place::Is(ty) => ty,
            Place::Element => item.value_type(),
            _ => generic,
        };
        let is_last = position + 1 == info.args.len();
        let is_stored = place == Place::Element
            || (is_last && info.effect == Effect::Write && !is_copy && !is_indexed);
        let constant = match (info.takes, ty) {
            _ if place == Place::ByteCount => {
                args.push(choose.pick(&["1", "2", "4"]).into());
                continue;
            }
            _ if place == Place::Scale => {
                args.push(choose.pick(&["1", "2", "4", "8"]).into());
                continue;
            }
            (Takes::Call, _) if is_last => {
                args.push(if is_external { "@f" } else { "@weigh" }.into());
                continue;
            }
            (Takes::Call, Type::I64) if place == Place::Word && choose.chance(50) => "0".into(),
            (Takes::Nothing, Type::Ref) if is_access => {
                let new = if info.name.contains("unicode") { "newunicode" } else { "newstr" };
                draft.ops += &format!(
                    "p8{position} = {new}(4)\n{}(p8{position}, 1, 77)\n",
                    new.replace("new", "") + "setitem"
                );
                args.push(format!("p8{position}"));
                continue;
            }
            _ if is_stored || !is_access => forced.map_or_else(
                || drawn(choose, ty),
                |forced| Const::new(ty, (forced[position] >> (64 - ty.bits())) as u64).to_string(),
            ),
            (Takes::Field, Type::Ref) if info.args.get(1) == Some(&Place::Is(Type::I64)) => {
                "@r".into()
            }
            (Takes::Field, Type::Ref) => "@o".into(),
            (Takes::Item | Takes::Array, Type::Ref) => "@a".into(),
            (Takes::RawItem, _) if position == 0 => if is_indexed { "@t" } else { "@b" }.into(),
            (Takes::RawItem, _) if !is_indexed || is_last => choose.below(9).to_string(),
            _ => choose.below(3).to_string(),
        };
        let repeats = cell.form == OperandForm::Twice
            && position > 0
            && info.args[position - 1] == place
            && info.takes != Takes::RawItem;
        let inline = is_last || choose.chance(40);
        args.push(if repeats {
            args[position - 1].clone()
        } else {
            operand(&mut draft, cell, ty, constant, inline)
        });
    }
    let mut result = info.result.map(|place| match place {
        Place::Is(ty) => ty,
        Place::Element => item.value_type(),
        _ => generic,
    });
    match info.takes {
        Takes::Struct => args.push("descr=B".into()),
        Takes::Field => args.push("descr=A.x".into()),
        Takes::Item | Takes::Array | Takes::RawItem => args.push(format!("descr={}", item.name())),
        Takes::Loop => args.extend([
            operand(&mut draft, cell, Type::I64, drawn(choose, Type::I64), true),
            "descr=callee".into(),
        ]),
        Takes::Call => {
            let ty = choose.pick(&Type::ALL);
            let arg = operand(&mut draft, cell, ty, drawn(choose, ty), true);
            args.extend(std::iter::repeat_n(arg, 1 + usize::from(cell.form == OperandForm::Twice)));
            args.push(format!("abi={}", choose.pick(&Abi::ALL).name()));
            if info.result == Some(Place::Any) {
                result = Some(choose.pick(&Type::ALL[..4 + usize::from(is_external)]));
            }
            if is_external {
                let answer = result.map_or(String::new(), |ty| with_ending(drawn(choose, ty), ty));
                draft.declarations += &format!("function f\nanswers f [{answer}]\n");
            }
        }
        _ => {}
    }
    if let Some(ty) = result {
        draft.subject = (format!("{}50", ty.letter()), ty);
        draft.ops += &format!("{} = ", draft.subject.0);
    }
    draft.ops += &format!("{}({})\n", info.name, args.join(", "));
    draft
}

/// The ways to set up the guard: the ops before it and its arguments.
fn setups(
    cell: Cell,
    Draft { subject: (subject, ty), item, .. }: &Draft,
    seen: Option<Const>,
) -> Vec<(String, String)> {
    let direct = |args: &str| (String::new(), args.to_string());
    let after = |ops: String, args: &str| (ops + "\n", args.to_string());
    let references = || {
        [
            direct(subject),
            after("p60 = same_as(@o)".into(), "p60"),
            after("p60 = same_as(null)".into(), "p60"),
        ]
    };
    let objects = || references().into_iter().chain([after("p60 = same_as(@a)".into(), "p60")]);
    match cell.guard {
        Opcode::GuardTrue | Opcode::GuardFalse if ty.is_int() => {
            vec![direct(subject), after(format!("i60 = int_is_zero({subject})"), "i60")]
        }
        Opcode::GuardTrue | Opcode::GuardFalse => ["eq", "ne"]
            .map(|test| {
                after(
                    format!(
                        "i60 = {}_{test}({subject}, {subject})",
                        if ty.is_float() { "float" } else { "ptr" }
                    ),
                    "i60",
                )
            })
            .into(),
        Opcode::GuardValue => {
            let near = seen
                .filter(|_| *ty != Type::Ref)
                .into_iter()
                .flat_map(|seen| [seen, Const::new(*ty, seen.bits ^ 1)]);
            near.map(|value| format!("{subject}, {value}"))
                .chain([
                    format!("{subject}, @o"),
                    format!("{subject}, null"),
                    "i90, 1".into(),
                    "i90, 2".into(),
                ])
                .map(|args| direct(&args))
                .collect()
        }
        Opcode::GuardNonnull | Opcode::GuardIsnull => references().into(),
        Opcode::GuardClass | Opcode::GuardNonnullClass | Opcode::GuardSubclass => references()
            .into_iter()
            .flat_map(|(ops, object)| {
                ["A", "B", "C"].map(|class| (ops.clone(), format!("{object}, {class}")))
            })
            .collect(),
        Opcode::GuardIsObject => objects().collect(),
        Opcode::GuardGcType => objects()
            .flat_map(|(ops, object)| {
                [item.name(), "A"].map(|held| (ops.clone(), format!("{object}, {held}")))
            })
            .collect(),
        Opcode::GuardNoException => {
            vec![
                direct(""),
                after("call(@raise, @o)".into(), ""),
                after("restore_exception(null)".into(), ""),
            ]
        }
        Opcode::GuardException => {
            ["A", "B"].map(|class| after("call(@raise, @o)".into(), class)).into()
        }
        Opcode::GuardNoOverflow | Opcode::GuardOverflow if cell.op.effect() != Effect::Overflow => {
            [1, i64::MAX]
                .map(|addend| after(format!("i60 = int_add_ovf(i90, {addend})"), ""))
                .into()
        }
        Opcode::GuardNotForced => {
            let forcing = [0, 1].map(|forces| {
                after(format!("p60 = force_token()\ncall_may_force(@force, p60, {forces})"), "")
            });
            [direct("")].into_iter().chain(forcing).collect()
        }
        _ => vec![direct("")],
    }
}

pub(super) fn case(cell: Cell, choose: &mut Choices<'_, '_>) -> Case {
    let quarter = 1 << 62;
    let retries = [[0, 0], [quarter, quarter], [i64::MIN, quarter]]
        .map(Some)
        .into_iter()
        .filter(|_| cell.op.effect() == Effect::Overflow);
    let found = [None].into_iter().chain(retries).find_map(|forced| {
        let draft = draft(cell, choose, forced);
        let (names, constants): (Vec<&str>, Vec<&str>) = draft.inputs.iter().map(|(name, constant)| (name.as_str(), constant.as_str())).unzip();
        let subject = &draft.subject.0;
        let invalidates = if cell.guard == Opcode::GuardNotInvalidated && !cell.passes { "invalidate main\n" } else { "" };
        // The op may need a guard of its own just behind it.
        let companions = ["", "guard_no_overflow() []\n", "guard_overflow() []\n", "guard_not_forced() []\n"];
        let completed = |rest: &str, exit: &str| {
            companions.iter().find_map(|companion| {
                let (declarations, inputs, ops, args) = (&draft.declarations, names.join(", "), &draft.ops, constants.join(", "));
                let text = format!("{declarations}loop main [{inputs}]\n{ops}{companion}{rest}finish({subject}, descr=passed)\n{invalidates}run main({args})");
                let case = with_expectations(&Case::parse(&text).ok()?, 1000).ok()?;
                let taken = case.runs().next()?.expect.as_ref()?.0;
                (case.names.exit(taken) == exit).then_some(case)
            })
        };
        let seen = (cell.guard == Opcode::GuardValue).then(|| completed("", "passed")).flatten();
        let seen = seen.and_then(|case| if let Expected::Bits(bits) = case.runs().next()?.expect.as_ref()?.1[0] { Some(bits) } else { None });
        let fail_args = if cell.form == OperandForm::Twice { format!("{subject}, i90, {subject}") } else { format!("{subject}, i90") };
        setups(cell, &draft, seen).into_iter().find_map(|(ops, args)| {
            let guard = format!("{ops}{}({args}{}descr=failed) [{fail_args}]\n", cell.guard.name(), if args.is_empty() { "" } else { ", " });
            completed(&guard, if cell.passes { "passed" } else { "failed" })
        })
    });
    found.unwrap_or_else(|| panic!("no way to set up {cell:?} is listed"))
}
