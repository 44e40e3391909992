//! Runs compiled code on this CPU and this thread's stack.

use super::frames::{ExitValue, Memory};
use super::jit::Jit;
use crate::Target;
use crate::context;
use crate::ir::LoopId;
use crate::link::Linker;

/// This process's memory.
#[derive(Debug)]
pub struct HostMemory(());

impl HostMemory {
    /// # Safety
    /// It may be given only the addresses of live words that no Rust reference covers. A [`Jit`]
    /// keeps to that while one of its runs has called out.
    pub unsafe fn new() -> HostMemory {
        HostMemory(())
    }
}

impl Memory for HostMemory {
    fn read(&self, address: u64) -> u64 {
        // SAFETY: promised to `new`.
        unsafe { (address as *const u64).read() }
    }

    fn write(&mut self, address: u64, value: u64) {
        // SAFETY: promised to `new`.
        unsafe { (address as *mut u64).write(value) }
    }
}

/// The client's collector. It must not run compiled code, and a panic that leaves it aborts the
/// process.
pub trait Heap {
    /// Gives `size` zeroed bytes when the nursery is full. It may collect, with [`Jit::roots`], and
    /// hand over a new nursery with [`Jit::set_context`]. Stores into the object skip the barrier
    /// until the next call or allocation.
    fn allocate(&self, size: u64) -> u64;
    /// A reference is about to be stored in `object`, which has its barrier flag set.
    fn write_barrier(&self, object: u64);
}

/// The heap of a client whose code never allocates.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoHeap;

impl Heap for NoHeap {
    fn allocate(&self, _: u64) -> u64 {
        panic!("compiled code allocated, and there is no heap")
    }

    fn write_barrier(&self, _: u64) {}
}

struct Run<'a, L> {
    jit: &'a Jit<L>,
    heap: &'a dyn Heap,
    last_read: Option<ExitValue>,
}

type Hook<L> = extern "C" fn(&mut Run<'_, L>, u64) -> u64;

extern "C" fn exit_hook<L: Linker>(run: &mut Run<'_, L>, site: u64) -> u64 {
    let exit = run.jit.read_exit(&HostMemory(()), site).expect("compiled code names its own exits");
    run.last_read.insert(exit).first_bits()
}

extern "C" fn allocate_hook<L>(run: &mut Run<'_, L>, size: u64) -> u64 {
    run.jit.is_in_heap.set(true);
    let object = run.heap.allocate(size);
    run.jit.is_in_heap.set(false);
    object
}

extern "C" fn write_barrier_hook<L>(run: &mut Run<'_, L>, object: u64) -> u64 {
    run.jit.is_in_heap.set(true);
    run.heap.write_barrier(object);
    run.jit.is_in_heap.set(false);
    0
}

impl<L: Linker> Jit<L> {
    /// Runs a loop with the bits of its inputs. A function that it calls may run another.
    ///
    /// # Safety
    /// Compiled code checks nothing. Each access that it makes must be valid, each function that
    /// it calls must have the signature of the call, and its recursion must fit the stack.
    ///
    /// # Panics
    /// If the loop is not compiled, takes another number of inputs, or is for another target than
    /// this CPU, or if this is called from a method of [`Heap`].
    pub unsafe fn run(&self, id: LoopId, args: &[u64], heap: &dyn Heap) -> ExitValue {
        // The outer run's registers lie in the context, where this run would put its own.
        assert!(!self.is_in_heap.get(), "a loop cannot be run from inside the heap");
        assert_eq!(self.options().target, Target::HOST, "this CPU cannot run the code");
        assert_eq!(
            Some(args.len()),
            self.input_count(id),
            "the loop must be compiled, and take these inputs"
        );
        for (position, &bits) in args.iter().enumerate() {
            self.set_context(context::argument(position), bits);
        }
        let hooks: [(u64, Hook<L>); 3] = [
            (context::HOOK_EXIT, exit_hook),
            (context::HOOK_ALLOCATE, allocate_hook),
            (context::HOOK_WRITE_BARRIER, write_barrier_hook),
        ];
        for (offset, hook) in hooks {
            self.set_context(offset, hook as usize as u64);
        }
        let mut run = Run { jit: self, heap, last_read: None };
        let outer = self.context(context::HOOK_DATA);
        self.set_context(context::HOOK_DATA, &raw mut run as u64);
        let enter = self.address_space().enter as usize;
        let entry = self.loop_address(id).expect("it is compiled");
        // SAFETY: the entry stub is a C function of one word, and the caller vouches for the code.
        unsafe { std::mem::transmute::<usize, extern "C" fn(u64)>(enter)(entry) };
        self.set_context(context::HOOK_DATA, outer);
        self.returned(&HostMemory(()), run.last_read).expect("compiled code names its own exits")
    }
}
