//! Cases have their focus, and nothing that is excluded.

use sidexit_ir::case::Case;
use sidexit_ir::{Opcode, Target, Type};

use super::{ops_of, outside, replay};
use crate::generate::Generator;
use crate::generate::focus::narrow;
use crate::subject::Support;

fn generator(focus: &str, exclude: &str) -> Result<Generator, String> {
    let names = |list: &str| list.split_terminator(',').map(String::from).collect::<Vec<_>>();
    let mut aim = outside(Support::version_2(Target::X86_64));
    aim.support.capabilities.compiles_slowly = true;
    aim.focus = narrow(&mut aim.support, &names(focus), &names(exclude))?;
    Ok(Generator::aimed(aim))
}

fn cases(focus: &str, exclude: &str, count: u64) -> Vec<Case> {
    let mut generator = generator(focus, exclude).unwrap();
    let cases: Vec<Case> = (0..count).map(|index| generator.numbered(2, index, None)).collect();
    for case in &cases {
        case.validate().unwrap_or_else(|error| panic!("{error}\n{case}"));
        replay(case, &mut ());
    }
    cases
}

fn has_type(case: &Case, ty: Type) -> bool {
    let mut found = case.units().any(|(_, unit)| unit.inputs.iter().any(|input| input.ty() == ty));
    for op in ops_of(case) {
        found |= op.defs().any(|value| value.ty() == ty);
        op.for_each_use(|operand| found |= operand.ty() == ty);
    }
    found
}

#[test]
fn any_op_can_be_the_focus() {
    for &opcode in Opcode::ALL {
        let cases = cases(opcode.name(), "", 6);
        let with_it =
            cases.iter().filter(|case| ops_of(case).any(|op| op.opcode == opcode)).count();
        assert!(with_it >= 4, "{}: {with_it} of 6", opcode.name());
    }
}

#[test]
fn a_type_can_be_the_focus_alone_or_with_an_op() {
    for name in ["i12", "f32x4", "i128", "f32", "ref"] {
        let ty = Type::named(name).unwrap();
        assert!(cases(name, "", 30).iter().all(|case| has_type(case, ty)), "{name}");
    }
    let is_it = |op: &sidexit_ir::Op| op.opcode == Opcode::IntMod && op.args[0].ty() == Type::I16;
    let with_it =
        cases("int_mod,i16", "", 40).iter().filter(|case| ops_of(case).any(is_it)).count();
    assert!(with_it > 28, "{with_it} of 40");
}

#[test]
fn no_case_has_an_excluded_op() {
    for names in
        ["int_mul,select,raw_load", "int_add,int_lt,guard_true", "label,block,call,same_as"]
    {
        let excluded: Vec<Opcode> =
            names.split(',').map(|name| Opcode::named(name).unwrap()).collect();
        let has_one = |case: &Case| ops_of(case).any(|op| excluded.contains(&op.opcode));
        assert!(cases("", "", 40).iter().any(has_one));
        let narrowed = cases("", names, 300);
        assert_eq!(narrowed.iter().find(|case| has_one(case)).map(Case::to_string), None);
        assert!(narrowed.iter().map(Case::op_count).sum::<usize>() > 3000);
    }
}

#[test]
fn no_case_has_an_excluded_type() {
    for name in ["i32", "f64", "ref", "i1", "i64"] {
        let ty = Type::named(name).unwrap();
        let with_it = cases("", name, 300).into_iter().find(|case| has_type(case, ty));
        assert_eq!(with_it.map(|case| case.to_string()), None, "{name}");
    }
}

#[test]
fn a_name_that_cannot_be_had_is_refused() {
    let refusal = |focus, exclude| generator(focus, exclude).unwrap_err();
    assert!(refusal("int_mdo", "").contains("--focus: \"int_mdo\" is no op and no type"));
    assert!(refusal("", "i999").contains("--exclude"));
    assert!(refusal("int_mod", "int_mod").contains("int_mod is excluded"));
    assert!(refusal("float_demote", "f32,f32x2,f32x4,f32x8").contains("float_demote"));
    assert!(refusal("", "finish").contains("finish"));
}
