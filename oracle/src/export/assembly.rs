//! The part of a driver that LLVM's IR cannot say: its entry, its system calls, and a call that
//! checks the registers.
//!
//! The table `registers` has a row of four words for each register that a callee must keep: the
//! value that the function gets, the value that it leaves, the driver's own value, and the name.

use sidexit_ir::Target;

use super::scene::HELPERS;
use crate::isa::{Convention, Isa};
use crate::machine::POISON;

const GIVEN: usize = 0;
const LEFT: usize = 8;
const SAVED: usize = 16;
const ROW: usize = 32;

/// One target's instructions. `{r}` is a register, `{n}` a number and `{s}` a symbol.
struct Syntax {
    /// Comes before all else.
    preamble: &'static str,
    /// Calls `main`, and makes its result the first argument.
    start: &'static str,
    system_call: &'static str,
    /// The numbers of the system calls.
    write: usize,
    mmap: usize,
    exit: usize,
    /// Points the register `base` at the table.
    find_table: &'static str,
    base: usize,
    load: &'static str,
    store: &'static str,
    load_float: &'static str,
    store_float: &'static str,
    load_stack_pointer: &'static str,
    store_stack_pointer: &'static str,
    /// Calls the second argument, with the stack aligned.
    call: &'static str,
    jump: &'static str,
    floats: usize,
    /// Those that a library relies on.
    untouched: &'static [usize],
}

const X86_64: Syntax = Syntax {
    preamble: ".text",
    start: "call main; mov %eax, %edi",
    system_call: "mov %rcx, %r10; mov ${n}, %eax; syscall; ret",
    write: 1,
    mmap: 9,
    exit: 231,
    find_table: "lea registers(%rip), %r11",
    base: 11,
    load: "mov {n}(%r11), %{r}",
    store: "mov %{r}, {n}(%r11)",
    load_float: "movq {n}(%r11), %{r}",
    store_float: "movq %{r}, {n}(%r11)",
    load_stack_pointer: "mov {n}(%r11), %rsp",
    store_stack_pointer: "mov %rsp, {n}(%r11)",
    call: "sub $8, %rsp; call *%rsi; add $8, %rsp",
    jump: "jmp {s}",
    floats: 16,
    untouched: &[],
};

const AARCH64: Syntax = Syntax {
    preamble: ".text; .balign 4",
    start: "bl main",
    system_call: "mov x8, {n}; svc 0; ret",
    write: 64,
    mmap: 222,
    exit: 94,
    find_table: "adrp x17, registers; add x17, x17, :lo12:registers",
    base: 17,
    load: "ldr {r}, [x17, {n}]",
    store: "str {r}, [x17, {n}]",
    load_float: "ldr {r}, [x17, {n}]",
    store_float: "str {r}, [x17, {n}]",
    load_stack_pointer: "ldr x16, [x17, {n}]; mov sp, x16",
    store_stack_pointer: "mov x16, sp; str x16, [x17, {n}]",
    call: "blr x1",
    jump: "b {s}",
    floats: 32,
    untouched: &[],
};

const RISCV64: Syntax = Syntax {
    preamble: ".text; .option norelax",
    start: "call main",
    system_call: "li a7, {n}; ecall; ret",
    write: 64,
    mmap: 222,
    exit: 94,
    find_table: "lla x5, registers",
    base: 5,
    load: "ld {r}, {n}(x5)",
    store: "sd {r}, {n}(x5)",
    load_float: "fld {r}, {n}(x5)",
    store_float: "fsd {r}, {n}(x5)",
    load_stack_pointer: "ld sp, {n}(x5)",
    store_stack_pointer: "sd sp, {n}(x5)",
    call: "jalr x11",
    jump: "tail {s}",
    floats: 32,
    // The global pointer and the thread pointer.
    untouched: &[3, 4],
};

struct Register {
    name: String,
    load: &'static str,
    store: &'static str,
}

impl Register {
    fn load(&self, offset: usize) -> String {
        with_number(self.load, offset).replace("{r}", &self.name)
    }

    fn store(&self, offset: usize) -> String {
        with_number(self.store, offset).replace("{r}", &self.name)
    }
}

fn with_number(pattern: &str, number: usize) -> String {
    pattern.replace("{n}", &number.to_string())
}

struct Assembler {
    syntax: &'static Syntax,
    convention: &'static Convention,
    lines: Vec<String>,
}

/// The `module asm` lines of a driver. `helpers` has each helper's address and symbol.
pub(super) fn lines(target: Target, helpers: &[(u64, String)]) -> String {
    let syntax = match target {
        Target::X86_64 => &X86_64,
        Target::Aarch64 => &AARCH64,
        Target::Riscv64 => &RISCV64,
        _ => unreachable!("{target} has no driver"),
    };
    let convention = &Isa::of(target).convention;
    let mut assembler = Assembler { syntax, convention, lines: Vec::new() };
    assembler.system();
    assembler.checked_call();
    assembler.spoil();
    assembler.table();
    assembler.add(".section .helpers, \\22ax\\22");
    for (address, symbol) in helpers {
        assembler.add(format!(
            ".org {}; {}",
            address - HELPERS,
            syntax.jump.replace("{s}", symbol)
        ));
    }
    assembler.add(".text");
    assembler.lines.iter().map(|line| format!("module asm \"{line}\"\n")).collect()
}

impl Assembler {
    fn add(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn integer(&self, number: usize) -> Register {
        let Syntax { load, store, .. } = *self.syntax;
        Register { name: self.convention.name(number).into(), load, store }
    }

    fn float(&self, number: usize) -> Register {
        let name = format!("{}{number}", self.convention.float_prefix);
        Register { name, load: self.syntax.load_float, store: self.syntax.store_float }
    }

    /// In the order of their rows. The stack pointer's row comes after them.
    fn kept(&self) -> Vec<Register> {
        let integers = self.convention.kept.iter().copied();
        let integers = integers.filter(|number| !self.syntax.untouched.contains(number));
        let floats = self.convention.kept_floats.iter().map(|&number| self.float(number));
        integers.map(|number| self.integer(number)).chain(floats).collect()
    }

    fn system(&mut self) {
        let syntax = self.syntax;
        self.add(syntax.preamble);
        // It goes on into `system_exit`. If the C library is linked, its own entry takes over.
        self.add(format!(".weak _start; _start: {}", syntax.start));
        self.add(format!("system_exit: {}", with_number(syntax.system_call, syntax.exit)));
        self.add(format!("system_write: {}", with_number(syntax.system_call, syntax.write)));
        self.add(format!("system_mmap: {}", with_number(syntax.system_call, syntax.mmap)));
    }

    /// `checked_call(words, function)` gives the function's result.
    fn checked_call(&mut self) {
        let syntax = self.syntax;
        let kept = self.kept();
        let stack_row = ROW * kept.len();
        let link = self.convention.link.map(|number| self.integer(number));
        self.add(format!("checked_call: {}", syntax.find_table));
        for (index, register) in kept.iter().enumerate() {
            let row = ROW * index;
            self.add(format!("{}; {}", register.store(row + SAVED), register.load(row + GIVEN)));
        }
        self.add(with_number(syntax.store_stack_pointer, stack_row + GIVEN));
        self.lines.extend(link.iter().map(|link| link.store(stack_row + SAVED)));
        self.poison(&self.convention.arguments[..2]);
        self.add(syntax.call);
        self.add(syntax.find_table);
        for (index, register) in kept.iter().enumerate() {
            let row = ROW * index;
            self.add(format!("{}; {}", register.store(row + LEFT), register.load(row + SAVED)));
        }
        self.add(with_number(syntax.store_stack_pointer, stack_row + LEFT));
        self.add(with_number(syntax.load_stack_pointer, stack_row + GIVEN));
        self.lines.extend(link.iter().map(|link| link.load(stack_row + SAVED)));
        self.add("ret");
    }

    /// A helper calls `spoil()`, so that no register that it may change holds a value by luck.
    fn spoil(&mut self) {
        self.add(format!("spoil: {}", self.syntax.find_table));
        self.poison(&[]);
        self.add("ret");
    }

    /// Loads the table's first word into each register that a callee may change.
    fn poison(&mut self, except: &[usize]) {
        let convention = self.convention;
        let integers = convention.spoiled.iter().copied();
        let integers = integers.filter(|at| *at != self.syntax.base && !except.contains(at));
        let floats = (0..self.syntax.floats).filter(|at| !convention.kept_floats.contains(at));
        let registers = integers.map(|at| self.integer(at)).chain(floats.map(|at| self.float(at)));
        let loads: Vec<String> = registers.map(|register| register.load(GIVEN)).collect();
        self.lines.extend(loads.chunks(4).map(|chunk| chunk.join("; ")));
    }

    /// A row with no name ends it.
    fn table(&mut self) {
        let stack_pointer = self.integer(self.convention.stack_pointer);
        self.add(".data; .balign 8; registers:");
        for (index, register) in self.kept().iter().chain([&stack_pointer]).enumerate() {
            let given = POISON + 0x1_0001_0000 * index as u64;
            self.add(format!(
                ".quad {given:#x}, 0, 0; .asciz \\22{}\\22; .balign 8",
                register.name
            ));
        }
        self.add(".quad 0, 0, 0, 0");
    }
}
