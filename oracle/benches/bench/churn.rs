//! Whether memory stays flat in a JIT that goes on compiling and freeing.

use sidexit::backend::case::Case;
use sidexit::backend::ir::{Descr, ExitId, LoopId, Unit};
use sidexit::backend::{Jit, Options};

const LOOP_AND_BRIDGE: &str = "\
[i0]
label(i0, descr=top)
i1 = int_add(i0, 1)
i2 = int_lt(i1, 9)
guard_true(i2, descr=g) [i1]
jump(i1, descr=top)
bridge g [i0]
i1 = int_mul(i0, 3)
finish(i1, i0)";
const ALIVE: u32 = 16;

fn resident_kilobytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once("VmRSS:").unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

/// A copy with the exits and the label of this cycle.
fn renamed(unit: &Unit, cycle: u32) -> Unit {
    let mut unit = unit.clone();
    for op in &mut unit.ops {
        if let Some(exit) = &mut op.exit {
            exit.id.0 += 2 * cycle;
        }
        if let Descr::Label(label) = &mut op.descr {
            label.0 = cycle;
        }
    }
    unit
}

pub fn run() {
    let case = Case::parse(LOOP_AND_BRIDGE).unwrap();
    let units: Vec<&Unit> = case.units().map(|(_, unit)| unit).collect();
    let mut jit = Jit::new(Options::default()).unwrap();
    println!("| Cycles | Resident memory | Code in use |\n|--:|--:|--:|");
    for cycle in 1..=100_000 {
        jit.compile_loop(LoopId(cycle), "", &renamed(units[0], cycle)).unwrap();
        jit.compile_bridge(ExitId(2 * cycle), "", &renamed(units[1], cycle)).unwrap();
        if cycle > ALIVE {
            jit.free(&[LoopId(cycle - ALIVE)]).unwrap();
        }
        if [1000, 10_000, 100_000].contains(&cycle) {
            println!("| {cycle} | {} kB | {} bytes |", resident_kilobytes(), jit.code_in_use());
        }
    }
}
