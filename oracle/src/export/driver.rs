//! Writes the program that calls the function under test and prints what it does.
//!
//! It is LLVM IR that needs no library, so `llc` and a linker can build it for any target. It is
//! compiled apart from the function, without optimization, and it keeps every address in an `i64`
//! so that it reads the same with typed and with opaque pointers.

use std::fmt::Display;
use std::ops::Range;

use sidexit_ir::case::Helper;
use sidexit_ir::{Abi, Target, Type};

use super::scene::{FailingRun, WORDS};
use super::{assembly, transcript};
use crate::machine::arena::PAGE;
use crate::machine::{HelperCall, POISON};

const SUPPORT: &str = include_str!("templates/support.ll");

struct Driver {
    target: Target,
    text: String,
    /// The strings that it prints.
    strings: Vec<String>,
}

pub(super) fn triple(target: Target) -> String {
    format!("{target}-unknown-linux-gnu")
}

pub(super) fn module(target: Target, run: &FailingRun) -> String {
    let text = format!(
        "; Calls the function under test, and prints what it does. run.sh builds it.\n\
         target triple = \"{}\"\n\n",
        triple(target)
    );
    let mut driver = Driver { target, text, strings: Vec::new() };
    driver.main(run);
    let mut symbols = Vec::new();
    for (index, (address, call)) in run.helpers.iter().enumerate() {
        let symbol = format!("helper{index}");
        driver.helper(&symbol, call);
        symbols.push((*address, symbol));
    }
    let Driver { mut text, strings, .. } = driver;
    for (index, string) in strings.iter().enumerate() {
        text += &format!("@text{index} = constant [{} x i8] c\"{string}\\00\"\n", string.len() + 1);
    }
    format!("{text}\n{SUPPORT}\n{}", assembly::lines(target, &symbols))
}

fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::F64 => "double",
        Type::F32 => "float",
        Type::I32 => "i32",
        _ => "i64",
    }
}

fn address_of(function: usize) -> String {
    format!("ptrtoint (i32 (i64)* @loop{function} to i64)")
}

impl Driver {
    fn line(&mut self, instruction: impl Display) {
        self.text += &format!("  {instruction}\n");
    }

    /// Calls a function of the support code.
    fn call(&mut self, name: &str, args: &[&dyn Display]) {
        let args: Vec<String> = args.iter().map(|arg| format!("i64 {arg}")).collect();
        self.line(format_args!("call void @{name}({})", args.join(", ")));
    }

    fn print(&mut self, string: String) {
        let size = string.len() + 1;
        let address = format!("ptrtoint ([{size} x i8]* @text{} to i64)", self.strings.len());
        self.strings.push(string);
        self.call("print", &[&address]);
    }

    fn map(&mut self, place: Range<u64>) {
        let start = place.start / PAGE * PAGE;
        if start < place.end {
            self.call("map", &[&Hex(start), &(place.end - start)]);
        }
    }

    fn main(&mut self, run: &FailingRun) {
        self.text += "define i32 @main() nounwind {\n";
        self.set_up(run);
        self.call("poison_stack", &[]);
        self.line(format_args!(
            "%result = call i64 @checked_call(i64 {}, i64 {})",
            Hex(WORDS),
            address_of(run.function)
        ));
        self.print("returns".into());
        self.call("show_word", &[&"%result", &32, &0]);
        self.call("end_line", &[]);
        for (offset, lanes) in transcript::values(run) {
            let ty = lanes.literal.ty();
            self.print(transcript::value_label(offset, lanes.literal));
            self.call(
                "show",
                &[&Hex(WORDS + offset), &ty.lane_bits(), &ty.lanes(), &lanes.made_nans],
            );
            self.call("end_line", &[]);
        }
        for buffer in run.buffers.iter().filter(|buffer| !buffer.is_empty()) {
            self.call(
                "show_bytes",
                &[&Hex(buffer.start), &Hex(buffer.end), &transcript::ADDRESS_BITS],
            );
        }
        self.call("show_changed_registers", &[]);
        self.line("ret i32 0");
        self.text += "}\n\n";
        let mut functions: Vec<usize> = run.cells.iter().map(|&(_, function)| function).collect();
        if functions.is_empty() {
            functions.push(run.function);
        }
        for function in functions {
            self.text += &format!("declare i32 @loop{function}(i64)\n");
        }
    }

    fn set_up(&mut self, run: &FailingRun) {
        let words = run.words();
        // `show` reads a word past a value.
        self.map(WORDS..WORDS + 8 * (words.len() as u64 + 1));
        for (address, word) in (WORDS..).step_by(8).zip(words) {
            self.call("set_word", &[&Hex(address), &Hex(word)]);
        }
        if let Some((first, last)) = run.cells.first().zip(run.cells.last()) {
            self.map(first.0..last.0 + 8);
        }
        for &(cell, function) in &run.cells {
            self.call("set_word", &[&Hex(cell), &address_of(function)]);
        }
        for buffer in &run.buffers {
            self.map(buffer.clone());
        }
        for (address, byte) in run.set_bytes(&run.bytes_before) {
            self.call("set_byte", &[&Hex(address), &Hex(byte.into())]);
        }
    }

    /// A helper prints its arguments, and then does its job.
    fn helper(&mut self, symbol: &str, call: &HelperCall) {
        let is_win64 = call.abi == Abi::Win64 && self.target == Target::X86_64;
        let convention = if is_win64 { "win64cc " } else { "" };
        let result = match call.result {
            None => "void",
            Some(Type::I32) if self.target == Target::Riscv64 => "signext i32",
            Some(ty) => type_name(ty),
        };
        let params = call.args.iter().enumerate();
        let params: Vec<String> =
            params.map(|(at, &ty)| format!("{} %arg{at}", type_name(ty))).collect();
        self.text += &format!(
            "\ndefine {convention}{result} @{symbol}({}) nounwind {{\n",
            params.join(", ")
        );
        self.print(transcript::call_label(call.function));
        self.line("%sum0 = add i64 0, 0");
        for (at, &ty) in call.args.iter().enumerate() {
            let name = type_name(ty);
            self.line(format_args!("%weight{at} = call i64 @take_{name}({name} %arg{at})"));
            self.line(format_args!("%term{at} = mul i64 %weight{at}, {}", at + 1));
            self.line(format_args!("%sum{} = add i64 %sum{at}, %term{at}", at + 1));
        }
        self.call("end_line", &[]);
        if call.function == Helper::Poke.id() {
            self.call("set_word", &[&"%arg0", &"%arg1"]);
        }
        self.call("spoil", &[]);
        self.give(call, &format!("%sum{}", call.args.len()));
        self.text += "}\n";
    }

    fn give(&mut self, call: &HelperCall, sum: &str) {
        let Some(ty) = call.result else { return self.line("ret void") };
        match ty {
            Type::F64 => self.line(format_args!("%result = sitofp i64 {sum} to double")),
            Type::F32 => {
                self.line(format_args!("%double = sitofp i64 {sum} to double"));
                self.line("%result = fptrunc double %double to float");
            }
            Type::I32 => self.line(format_args!("%result = trunc i64 {sum} to i32")),
            _ => {
                // The caller of a function with a narrow result may not rely on the upper bits.
                let bits = call.ret.map_or(64, |item| 8 * item.size());
                let dirt = POISON & u64::MAX.unbounded_shl(bits);
                self.line(format_args!("%result = xor i64 {sum}, {}", Hex(dirt)));
            }
        }
        self.line(format_args!("ret {} %result", type_name(ty)));
    }
}

/// An unsigned constant, as LLVM reads one.
struct Hex(u64);

impl Display for Hex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "u{:#x}", self.0)
    }
}
