use std::collections::BTreeMap;

use sidexit_backend::case::{Case, Data, Expected, Run, Step};
use sidexit_backend::ir::{GlobalId, Operand};
use sidexit_backend::{Jit, Linker, NoHeap, Signature};

const PAGE: usize = 4096;

/// The address and the size of each buffer.
#[derive(Default)]
struct Buffers(BTreeMap<GlobalId, (u64, usize)>);

impl Buffers {
    /// A buffer ends where a page does, which aligns its atomics.
    fn add(&mut self, id: GlobalId, size: usize) {
        let memory = vec![0u8; size + PAGE].leak().as_mut_ptr() as usize;
        let end = (memory + size).next_multiple_of(PAGE);
        self.0.insert(id, ((end - size) as u64, size));
    }

    fn bytes(&self) -> impl Iterator<Item = u8> {
        let addresses = self.0.values().flat_map(|&(start, size)| start..start + size as u64);
        // SAFETY: the memory is never freed, and no compiled code is running.
        addresses.map(|address| unsafe { (address as *const u8).read() })
    }
}

/// A case with objects or calls is only compiled, so any address will do for those.
impl Linker for Buffers {
    fn data(&mut self, id: GlobalId) -> u64 {
        self.0.get(&id).map_or(1 << 40, |&(address, _)| address)
    }

    fn function(&mut self, _: GlobalId, _: &Signature<'_>) -> u64 {
        1 << 40
    }
}

/// Compiles and runs a case, and panics unless each run gives what it expects. `set_bytes` has the
/// position and the value of each byte of the buffers that is not zero in the end.
pub fn play(text: &str, faults: &[&str], verify: bool, set_bytes: &[(usize, u8)]) {
    let case = Case::parse(text).unwrap();
    let mut options = case.settings.options.clone();
    options.verify = verify;
    for name in faults {
        options.faults = options.faults.with(name).expect("the fault is in the catalogue");
    }
    let mut jit = Jit::with_linker(options, Buffers::default()).unwrap();
    for step in &case.steps {
        match step {
            Step::Struct { parent, fields, .. } => _ = jit.declare_struct(*parent, fields),
            Step::Data { id, data: Data::Buffer(size), .. } => {
                jit.linker_mut().add(*id, *size as usize);
            }
            Step::Loop { id, unit } => _ = jit.compile_loop(*id, "", unit).unwrap(),
            Step::Bridge { guard, unit } => _ = jit.compile_bridge(*guard, "", unit).unwrap(),
            Step::Osr(osr) => {
                let unit = case.unit(osr.source).unwrap();
                jit.compile_osr(osr.id, "", unit, osr.block, &osr.values).unwrap();
            }
            Step::Invalidate { target, .. } => jit.invalidate(*target),
            Step::Run(run) => check_run(&mut jit, run),
            _ => {}
        }
    }
    let seen: Vec<_> = jit.linker().bytes().enumerate().filter(|&(_, byte)| byte != 0).collect();
    assert_eq!(seen, set_bytes, "the buffers differ");
}

fn check_run(jit: &mut Jit<Buffers>, run: &Run) {
    let bits = |&arg: &Operand| match arg {
        Operand::Global(id, _) => jit.linker_mut().data(id),
        _ => arg.constant().unwrap().bits,
    };
    let args: Vec<u64> = run.args.iter().map(bits).collect();
    // SAFETY: the interpreter has found the run valid. It calls nothing, and touches only buffers.
    let left = unsafe { jit.run(run.target, &args, &NoHeap) };
    let (exit, values) = run.expect.as_ref().unwrap();
    assert_eq!(left.exit, *exit, "the exit differs");
    assert_eq!(left.values.len(), values.len(), "the number of values differs");
    for (seen, expected) in left.values.iter().zip(values) {
        let is_right = match (*expected, *seen) {
            (Expected::Bits(wanted), Some(seen)) => seen == wanted,
            (Expected::AnyNan, Some(seen)) => seen.is_nan(),
            (Expected::Hole, None) => true,
            _ => false,
        };
        assert!(is_right, "a value is {seen:?}, not {expected:?}");
    }
}
