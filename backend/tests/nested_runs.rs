//! A run from inside the heap would overwrite the saved registers of the run that called it.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sidexit_backend::case::{Case, Step};
use sidexit_backend::ir::LoopId;
use sidexit_backend::{Heap, Jit, NoHeap, Options};

const CASE: &str = "
loop outer [i0]
p1 = newstr(3)
finish(i0, p1)

loop inner [i0]
guard_true(i0) [i0]
finish()
";

struct RunsALoop<'a> {
    jit: &'a Jit,
    object: [Cell<u64>; 4],
    was_refused: Cell<bool>,
}

impl Heap for RunsALoop<'_> {
    fn allocate(&self, _: u64) -> u64 {
        // SAFETY: the loop touches no memory and calls nothing.
        let run = || unsafe { self.jit.run(LoopId(1), &[0], &NoHeap) };
        self.was_refused.set(catch_unwind(AssertUnwindSafe(run)).is_err());
        self.object.as_ptr() as u64
    }

    fn write_barrier(&self, _: u64) {}
}

#[test]
fn a_run_from_inside_the_heap_is_refused() {
    let mut jit = Jit::new(Options::default()).unwrap();
    for step in Case::parse(CASE).unwrap().steps {
        if let Step::Loop { id, unit } = step {
            jit.compile_loop(id, "", &unit).unwrap();
        }
    }
    let heap = RunsALoop { jit: &jit, object: Default::default(), was_refused: Cell::new(false) };
    // SAFETY: the loop writes only to the object that the heap gives it.
    let left = unsafe { jit.run(LoopId(0), &[42], &heap) };
    assert!(heap.was_refused.get());
    assert_eq!(left.values[0], Some(42i64.into()));
    // SAFETY: as in `allocate`.
    let left = unsafe { jit.run(LoopId(1), &[0], &NoHeap) };
    assert_eq!(left.values, [Some(0i64.into())]);
}
