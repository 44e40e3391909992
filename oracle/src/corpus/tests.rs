//! Mutants of wide cases, for subjects that support all of version 2 or none of it.

use std::path::Path;

use sidexit_ir::case::Case;
use sidexit_ir::{Op, Opcode, Promises, Target};

use super::rehearse::LIMITS;
use super::{Corpus, Mutator};
use crate::generate::Aim;
use crate::promote::with_expectations;
use crate::subject::Support;

const HOST: &str = "
    loop count [i0]
    label(i0, descr=top)
    i1 = int_add(i0, 1)
    i2 = int_le(i1, 9)
    guard_true(i2) [i1]
    jump(i1, descr=top)
    run count(2)";

const LANES: &str = "
    buffer b 32
    loop lanes [v0: i16x8]
    v2: i16x8 = int_add(v0, 3, assume=nsw)
    v3: i16x8 = vec_shuffle(v0, v2, <0, 9, 2, 11, 4, 13, 6, 15>)
    raw_store(@b, 8, v3, descr=i16x8)
    v4: i16 = atomic_add(@b, 8, 5)
    finish(v3, v4)
    run lanes(<1, 2, 3, 4, 5, 6, 7, 8>)";

/// It checks that each is valid and keeps to `support`.
fn mutants(folder: &Path, support: &Support) -> Vec<Case> {
    let corpus = Corpus::load(folder, LIMITS.max_steps).unwrap();
    let aim = Aim { support: support.clone(), ..Aim::default() };
    let mut mutator = Mutator::new(corpus, aim).unwrap();
    let mutants: Vec<Case> = (0..400).map(|index| mutator.numbered(1, index)).collect();
    for case in &mutants {
        let read = Case::parse(&case.to_string()).unwrap_or_else(|error| panic!("{error}\n{case}"));
        assert!(with_expectations(&read, LIMITS.max_steps).is_ok(), "{case}");
        assert!(support.check_steps(&read).is_ok(), "{case}");
    }
    mutants
}

fn has(case: &Case, wanted: impl Fn(&Op) -> bool) -> bool {
    case.ops().any(wanted)
}

#[test]
fn a_subject_of_the_first_release_is_handed_nothing_new() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/wide");
    for support in [Support::core(Target::HOST), Support::everything(Target::HOST)] {
        assert!(mutants(&folder, &support).iter().all(Case::is_version_1));
    }
    let wide = mutants(&folder, &Support::version_2(Target::HOST));
    assert!(wide.iter().filter(|case| !case.is_version_1()).count() > 300);
}

#[test]
fn a_file_whose_runs_are_too_long_gives_only_splices() {
    let folder = tempfile::tempdir().unwrap();
    let long = HOST.replace("i1, 9", "i1, 99999").replace("jump(", "i3 = int_mul(i1, i1)\njump(");
    std::fs::write(folder.path().join("host.trace"), HOST).unwrap();
    std::fs::write(folder.path().join("long.trace"), long).unwrap();
    let corpus = Corpus::load(folder.path(), 10 * LIMITS.max_steps).unwrap();
    let mut mutator = Mutator::new(corpus, Aim::default()).unwrap();
    for index in 0..40 {
        let mutant = mutator.numbered(1, index);
        assert!(mutant.runs().next().is_some(), "{mutant}");
    }
}

#[test]
fn wide_cases_are_mutated_and_spliced() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("host.trace"), HOST).unwrap();
    std::fs::write(folder.path().join("lanes.trace"), LANES).unwrap();
    let mutants = mutants(folder.path(), &Support::version_2(Target::HOST));
    let count = |holds: &dyn Fn(&Case) -> bool| mutants.iter().filter(|case| holds(case)).count();

    let vector = Case::parse(LANES).unwrap().runs().next().unwrap().args[0];
    let varies_the_vector = |case: &Case| {
        case.runs().any(|run| run.args[0].ty() == vector.ty() && run.args[0] != vector)
    };
    assert!(count(&varies_the_vector) > 20);

    for spliced in [Opcode::VecShuffle, Opcode::RawStore, Opcode::AtomicAdd] {
        let is_in_the_host = |case: &Case| {
            has(case, |op| op.opcode == Opcode::Jump) && has(case, |op| op.opcode == spliced)
        };
        assert!(count(&is_in_the_host) > 5, "{spliced:?}");
    }

    let is_new = |op: &Op| !op.opcode.is_version_1() && !LANES.contains(op.opcode.name());
    assert!(count(&|case| has(case, is_new)) > 100);
    assert!(count(&|case| has(case, |op| op.promises.contains(Promises::NUW))) > 5);
}
