//! Every public path of the first release, with the types that it had there.
//!
//! The compiler does the checking: this file stops building if one of them goes or changes. Its
//! lists are never run. Add what a later release makes public, and take nothing out.
#![allow(dead_code, clippy::type_complexity)]

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::fs::File;
use std::hash::Hash;
use std::io;
use std::ops::Range;
use std::process::ExitCode;

use sidexit::backend::*;

/// Stands for a value of any type.
fn a<T>() -> T {
    unreachable!("nothing here runs")
}

macro_rules! implements {
    ($ty:ty: $($bounds:tt)+) => {{
        fn check<T: $($bounds)+>() {}
        check::<$ty>()
    }};
}

macro_rules! variants {
    ($ty:ty: $($variant:ident)+) => {
        $(let _ = <$ty>::$variant;)+
    };
}

fn paths_in_sidexit() {
    implements!(sidexit::Blame: Clone + Debug + Hash + Ord);
    let _: sidexit::Stage = a::<sidexit::Blame>().stage;
    let _: String = a::<sidexit::Blame>().evidence;
    implements!(sidexit::Config: Clone + Debug + Default + Eq);
    let _: Vec<String> = a::<sidexit::Config>().faults;
    let _: bool = a::<sidexit::Config>().verify;
    let _: u64 = a::<sidexit::Config>().max_steps;
    let _: Option<Target> = a::<sidexit::Config>().target;
    let _: Option<String> = a::<sidexit::Config>().subject;
    let _: BTreeMap<String, String> = a::<sidexit::Config>().options;
    implements!(sidexit::Finding: Clone + Debug + Eq);
    let _: sidexit::Symptom = a::<sidexit::Finding>().symptom;
    let _: usize = a::<sidexit::Finding>().step;
    let _: u32 = a::<sidexit::Finding>().line;
    let _: String = a::<sidexit::Finding>().message;
    let _: Vec<(sidexit::Witness, bool)> = a::<sidexit::Finding>().machines;
    implements!(sidexit::Generator: Debug + Default);
    let _: sidexit::Generator = sidexit::Generator::new();
    let _: case::Case = sidexit::Generator::numbered(
        a::<&mut sidexit::Generator>(),
        a::<u64>(),
        a::<u64>(),
        a::<Option<usize>>(),
    );
    let _: case::Case =
        sidexit::Generator::from_bytes(a::<&mut sidexit::Generator>(), a(), a::<Option<usize>>());
    a::<sidexit::Harness>();
    let _: io::Result<sidexit::Harness> = sidexit::Harness::new(a::<sidexit::Config>());
    let _: () =
        sidexit::Harness::set_allocator(a::<&mut sidexit::Harness>(), a::<Box<dyn Allocator>>());
    let _: () = sidexit::Harness::add_subject(
        a::<&mut sidexit::Harness>(),
        a::<Box<dyn sidexit::subject::Subject>>(),
    );
    let _: io::Result<sidexit::Generator> = sidexit::Harness::generator(a::<&sidexit::Harness>());
    let _: sidexit::Report =
        sidexit::Harness::check(a::<&mut sidexit::Harness>(), a::<&case::Case>());
    a::<sidexit::Investigator>();
    let _: (sidexit::Blame, String) = sidexit::Investigator::explain(
        a::<&mut sidexit::Investigator>(),
        a::<&case::Case>(),
        a::<&sidexit::Finding>(),
    );
    let _: io::Result<sidexit::Investigator> = sidexit::Investigator::new(a::<sidexit::Config>());
    let _: &mut sidexit::Harness =
        sidexit::Investigator::harness_mut(a::<&mut sidexit::Investigator>());
    let _: sidexit::Blame = sidexit::Investigator::blame(
        a::<&mut sidexit::Investigator>(),
        a::<&case::Case>(),
        a::<&sidexit::Finding>(),
    );
    implements!(sidexit::Report: Clone + Debug);
    let _: sidexit::Verdict = a::<sidexit::Report>().verdict;
    let _: Vec<sidexit::RunResult> = a::<sidexit::Report>().runs;
    let _: u64 = a::<sidexit::Report>().machine_runs;
    let _: bool = a::<sidexit::Report>().native;
    let _: bool = a::<sidexit::Report>().emulated;
    let _: u64 = a::<sidexit::Report>().ops_compiled;
    let _: u64 = a::<sidexit::Report>().ops_executed;
    implements!(sidexit::RunResult: Clone + Debug + Eq);
    let _: String = a::<sidexit::RunResult>().exit;
    let _: Vec<String> = a::<sidexit::RunResult>().values;
    let _: Vec<sidexit::Witness> = a::<sidexit::RunResult>().witnesses;
    implements!(sidexit::Stage: Copy + Debug + Display + Hash + Ord);
    variants!(sidexit::Stage: Select Alloc Emit Osr Runtime Emulator Unknown);
    implements!(sidexit::Symptom: Copy + Debug + Hash + Ord);
    variants!(sidexit::Symptom:
        UnmetExpectation WrongResult BadAccess Convention Crash Hang Undecodable
        RejectedAllocation RejectedOsr CompilerPanic WorkerDied
    );
    implements!(sidexit::Verdict: Clone + Debug + Display + Eq);
    let _ = sidexit::Verdict::Finding(a::<sidexit::Finding>());
    let _ = sidexit::Verdict::Invalid { line: a::<u32>(), cause: a::<String>() };
    variants!(sidexit::Verdict: Agreed);
    let _: Option<&sidexit::Finding> = sidexit::Verdict::finding(a::<&sidexit::Verdict>());
    implements!(sidexit::Witness: Copy + Debug + Display + Eq + Hash);
    variants!(sidexit::Witness: Interpreter Native Unicorn);
    let _: case::Case =
        sidexit::reduce(a::<&case::Case>(), a::<u64>(), a::<fn(&case::Case) -> Option<bool>>());
}

fn paths_in_sidexit_cli() {
    let _: ExitCode = sidexit::cli::main(a());
}

fn paths_in_sidexit_fuzzing() {
    let _: () = sidexit::fuzzing::allocator(a::<&[u8]>());
    let _: case::Case = sidexit::fuzzing::case_from(a::<&[u8]>());
    let _: () = sidexit::fuzzing::differential(a::<&[u8]>());
    let _: () = sidexit::fuzzing::parser(a::<&[u8]>());
    let _: () = sidexit::fuzzing::pypy_log(a::<&[u8]>());
}

fn paths_in_sidexit_strategies() {
    implements!(sidexit::strategies::Cell: Copy + Debug + Eq);
    let _: ir::Opcode = a::<sidexit::strategies::Cell>().op;
    let _: Option<ir::Type> = a::<sidexit::strategies::Cell>().ty;
    let _: ir::Opcode = a::<sidexit::strategies::Cell>().guard;
    let _: sidexit::strategies::OperandForm = a::<sidexit::strategies::Cell>().form;
    let _: bool = a::<sidexit::strategies::Cell>().passes;
    let _: Vec<sidexit::strategies::Cell> = sidexit::strategies::Cell::all();
    let _ = sidexit::strategies::Cell::cases(a::<sidexit::strategies::Cell>());
    implements!(sidexit::strategies::OperandForm: Copy + Debug + Eq);
    variants!(sidexit::strategies::OperandForm: Register Constant Spilled Twice);
    let _: &[sidexit::strategies::OperandForm] = sidexit::strategies::OperandForm::ALL;
    implements!(sidexit::strategies::Sample: Clone + Debug);
    let _: case::Case = a::<sidexit::strategies::Sample>().case;
    let _: Option<sidexit::strategies::Cell> = a::<sidexit::strategies::Sample>().cell;
    let _ = sidexit::strategies::cases();
    let _ = sidexit::strategies::constants(a::<ir::Type>());
    let _ = sidexit::strategies::matrix(a::<fn(&sidexit::strategies::Cell) -> bool>());
}

fn paths_in_sidexit_subject() {
    implements!(sidexit::subject::Choice: Copy + Debug + Eq);
    let _ = sidexit::subject::Choice {
        name: a::<&'static str>(),
        values: a::<&'static [(&'static str, usize)]>(),
    };
    let _: &str =
        sidexit::subject::Choice::value_in(a::<sidexit::subject::Choice>(), a::<&case::Settings>());
    implements!(sidexit::subject::Refusal: Clone + Eq + Error);
    let _: sidexit::subject::Refusal = sidexit::subject::Refusal::bug(a::<String>());
    let _: sidexit::subject::Refusal = sidexit::subject::Refusal::limit(a::<String>());
    a::<sidexit::subject::Regalloc2>();
    let _: sidexit::subject::Regalloc2 = sidexit::subject::Regalloc2::ion();
    let _: sidexit::subject::Regalloc2 = sidexit::subject::Regalloc2::fastalloc();
    a::<sidexit::subject::Runtime>();
    let _: Result<u64, sidexit::subject::Refusal> =
        sidexit::subject::Runtime::install(a::<&mut sidexit::subject::Runtime>(), a::<&[u8]>());
    let _: () = sidexit::subject::Runtime::patch(
        a::<&mut sidexit::subject::Runtime>(),
        a::<u64>(),
        a::<&[u8]>(),
    );
    let _: Result<(), sidexit::subject::Refusal> = sidexit::subject::Runtime::set_entry(
        a::<&mut sidexit::subject::Runtime>(),
        a::<ir::LoopId>(),
        a::<u64>(),
    );
    let _: Result<u64, sidexit::subject::Refusal> = sidexit::subject::Runtime::entry_cell(
        a::<&mut sidexit::subject::Runtime>(),
        a::<ir::LoopId>(),
    );
    let _: Option<u64> =
        sidexit::subject::Runtime::bits(a::<&sidexit::subject::Runtime>(), a::<ir::Operand>());
    let _: (u64, &[ir::Operand]) =
        sidexit::subject::Runtime::callee(a::<&mut sidexit::subject::Runtime>(), a::<&ir::Op>());
    let _: &ir::Layouts = sidexit::subject::Runtime::layouts(a::<&sidexit::subject::Runtime>());
    let _: u64 = sidexit::subject::Runtime::allocator(a::<&sidexit::subject::Runtime>());
    let _: u64 = sidexit::subject::Runtime::exception(a::<&sidexit::subject::Runtime>());
    let _: u64 = sidexit::subject::Runtime::parents(a::<&sidexit::subject::Runtime>());
    let _: &'static str = sidexit::subject::Subject::name(a::<&dyn sidexit::subject::Subject>());
    let _: sidexit::subject::Support =
        sidexit::subject::Subject::support(a::<&dyn sidexit::subject::Subject>());
    let _: () = sidexit::subject::Subject::reset(
        a::<&mut dyn sidexit::subject::Subject>(),
        a::<&case::Settings>(),
    );
    let _: Result<(), sidexit::subject::Refusal> = sidexit::subject::Subject::compile_loop(
        a::<&mut dyn sidexit::subject::Subject>(),
        a::<&mut sidexit::subject::Runtime>(),
        a::<ir::LoopId>(),
        a::<&ir::Unit>(),
    );
    let _: Result<(), sidexit::subject::Refusal> = sidexit::subject::Subject::attach_bridge(
        a::<&mut dyn sidexit::subject::Subject>(),
        a::<&mut sidexit::subject::Runtime>(),
        a::<ir::ExitId>(),
        a::<&ir::Unit>(),
    );
    let _: Result<(), sidexit::subject::Refusal> = sidexit::subject::Subject::invalidate(
        a::<&mut dyn sidexit::subject::Subject>(),
        a::<&mut sidexit::subject::Runtime>(),
        a::<ir::LoopId>(),
    );
    let _: String = sidexit::subject::Subject::listing(a::<&dyn sidexit::subject::Subject>());
    implements!(sidexit::subject::Support: Clone + Debug + Eq);
    let _: Vec<ir::Opcode> = a::<sidexit::subject::Support>().ops;
    let _: Vec<ir::Type> = a::<sidexit::subject::Support>().types;
    let _: Vec<ir::Abi> = a::<sidexit::subject::Support>().conventions;
    let _: Vec<Target> = a::<sidexit::subject::Support>().targets;
    let _: Vec<sidexit::subject::Choice> = a::<sidexit::subject::Support>().options;
    let _: &[ir::Opcode] = sidexit::subject::Support::CORE;
    let _: sidexit::subject::Support = sidexit::subject::Support::core(a::<Target>());
    let _: sidexit::subject::Support = sidexit::subject::Support::everything(a::<Target>());
}

fn paths_in_backend() {
    implements!(AddressSpace: Clone + Debug + Eq);
    let _: u64 = a::<AddressSpace>().context;
    let _: Range<u64> = a::<AddressSpace>().code;
    let _: Range<u64> = a::<AddressSpace>().stubs;
    let _: u64 = a::<AddressSpace>().enter;
    let _: () = Allocator::allocate(
        a::<&mut dyn Allocator>(),
        a::<&mir::Code>(),
        a::<&mir::RegisterFile>(),
        a::<faults::Faults>(),
        a::<&mut mir::Allocation>(),
    );
    implements!(BadFrame: Copy + Eq + Error);
    implements!(CompileError: Clone + Eq + Error);
    let _ = CompileError::Ir(a::<ir::IrError>());
    let _ = CompileError::Options(a::<&'static str>());
    let _ = CompileError::Osr(a::<ir::IrError>());
    let _ = CompileError::Allocation(a::<VerifyError>());
    variants!(CompileError: OutOfCodeMemory OutOfCounters);
    implements!(CompiledUnit: Clone + Debug + Eq);
    let _: u64 = a::<CompiledUnit>().address;
    let _: u32 = a::<CompiledUnit>().size;
    let _: u32 = a::<CompiledUnit>().code_size;
    let _: u32 = a::<CompiledUnit>().frame_size;
    let _: Vec<(u32, u32)> = a::<CompiledUnit>().op_offsets;
    let _: u32 = a::<CompiledUnit>().end_offset;
    implements!(Counter: Copy + Debug + Eq + Hash);
    let _ = Counter::Entry(a::<ir::LoopId>());
    let _ = Counter::Label(a::<ir::LabelId>());
    let _ = Counter::Bridge(a::<ir::ExitId>());
    implements!(ExitValue: Clone + Debug + Eq);
    let _: ir::ExitId = a::<ExitValue>().exit;
    let _: Vec<Option<ir::Const>> = a::<ExitValue>().values;
    let _ = ExitValue::frames(a::<&ExitValue>());
    let _: u64 = ExitValue::first_bits(a::<&ExitValue>());
    implements!(Features: Copy + Debug + Default + Eq);
    let _: bool = a::<Features>().bmi2;
    let _: Features = Features::host();
    implements!(FreeError: Copy + Eq + Error);
    let _ = FreeError::Unknown(a::<ir::LoopId>());
    let _ = FreeError::InUse(a::<ir::LoopId>());
    let _: u64 = Heap::allocate(a::<&dyn Heap>(), a::<u64>());
    let _: () = Heap::write_barrier(a::<&dyn Heap>(), a::<u64>());
    implements!(HostMemory: Debug);
    let _: HostMemory = unsafe { HostMemory::new() };
    implements!(InlinedFrame: Copy + Debug + Eq);
    let _: &str = a::<InlinedFrame>().function;
    let _: u64 = a::<InlinedFrame>().pc;
    let _: &[Option<ir::Const>] = a::<InlinedFrame>().values;
    implements!(Instruction: Clone + Debug);
    let _: String = a::<Instruction>().name;
    let _: String = a::<Instruction>().text;
    let _: Vec<mir::Operand> = a::<Instruction>().inputs;
    let _: Vec<mir::Operand> = a::<Instruction>().temps;
    let _: Vec<mir::Operand> = a::<Instruction>().outputs;
    let _: mir::RegSet = a::<Instruction>().clobbers;
    let _: usize = a::<Instruction>().op;
    let _: Option<ir::Exit> = a::<Instruction>().exit;
    let _: Vec<mir::Operand> = a::<Instruction>().state;
    a::<Jit>();
    let _: Result<ExitValue, BadFrame> =
        Jit::<Unlinked>::read_exit(a::<&Jit>(), a::<&HostMemory>(), a::<u64>());
    let _: Result<ExitValue, BadFrame> =
        Jit::<Unlinked>::returned(a::<&Jit>(), a::<&HostMemory>(), a::<Option<ExitValue>>());
    let _: Result<ExitValue, BadFrame> =
        Jit::<Unlinked>::force(a::<&Jit>(), a::<&mut HostMemory>(), a::<u64>());
    let _: Result<Vec<u64>, BadFrame> = Jit::<Unlinked>::roots(a::<&Jit>(), a::<&HostMemory>());
    let _: Result<(), FreeError> = Jit::<Unlinked>::free(a::<&mut Jit>(), a::<&[ir::LoopId]>());
    let _: () = Jit::<Unlinked>::invalidate(a::<&Jit>(), a::<ir::LoopId>());
    let _: io::Result<Jit> = Jit::<Unlinked>::new(a::<Options>());
    let _: io::Result<Jit<Unlinked>> =
        Jit::<Unlinked>::with_linker(a::<Options>(), a::<Unlinked>());
    let _: Result<(), CompileError> = Jit::<Unlinked>::reset(a::<&mut Jit>(), a::<Options>());
    let _: () = Jit::<Unlinked>::set_allocator(a::<&mut Jit>(), a::<Box<dyn Allocator>>());
    let _: () = Jit::<Unlinked>::set_profile_agent(a::<&mut Jit>(), a::<Box<dyn ProfileAgent>>());
    let _: &Options = Jit::<Unlinked>::options(a::<&Jit>());
    let _: &Unlinked = Jit::<Unlinked>::linker(a::<&Jit>());
    let _: &mut Unlinked = Jit::<Unlinked>::linker_mut(a::<&mut Jit>());
    let _: &ir::Layouts = Jit::<Unlinked>::layouts(a::<&Jit>());
    let _: Option<ir::StructId> = Jit::<Unlinked>::declare_struct(
        a::<&mut Jit>(),
        a::<Option<ir::StructId>>(),
        a::<&[ir::Item]>(),
    );
    let _: Result<CompiledUnit, CompileError> = Jit::<Unlinked>::compile_loop(
        a::<&mut Jit>(),
        a::<ir::LoopId>(),
        a::<&str>(),
        a::<&ir::Unit>(),
    );
    let _: Result<CompiledUnit, CompileError> = Jit::<Unlinked>::compile_bridge(
        a::<&mut Jit>(),
        a::<ir::ExitId>(),
        a::<&str>(),
        a::<&ir::Unit>(),
    );
    let _: Result<CompiledUnit, CompileError> = Jit::<Unlinked>::compile_osr(
        a::<&mut Jit>(),
        a::<ir::LoopId>(),
        a::<&str>(),
        a::<&ir::Unit>(),
        a::<ir::BlockId>(),
        a::<&[osr::EntryValue]>(),
    );
    let _: Result<ir::Unit, CompileError> = Jit::<Unlinked>::osr_unit(
        a::<&mut Jit>(),
        a::<ir::LoopId>(),
        a::<&ir::Unit>(),
        a::<ir::BlockId>(),
        a::<&[osr::EntryValue]>(),
    );
    let _: Vec<(Counter, u64)> = Jit::<Unlinked>::counters(a::<&Jit>(), a::<ir::LoopId>());
    let _ = Jit::<Unlinked>::counter_offsets(a::<&Jit>(), a::<ir::LoopId>());
    let _: u64 = Jit::<Unlinked>::code_in_use(a::<&Jit>());
    let _: Option<u64> = Jit::<Unlinked>::loop_address(a::<&Jit>(), a::<ir::LoopId>());
    let _: AddressSpace = Jit::<Unlinked>::address_space(a::<&Jit>());
    let _: u64 = Jit::<Unlinked>::context(a::<&Jit>(), a::<u64>());
    let _: () = Jit::<Unlinked>::set_context(a::<&Jit>(), a::<u64>(), a::<u64>());
    let _: () = Jit::<Unlinked>::read_code(a::<&Jit>(), a::<u64>(), a::<&mut [u8]>());
    let _: () = Jit::<Unlinked>::drain_written(a::<&Jit>(), a::<fn(Range<u64>)>());
    let _: String = Jit::<Unlinked>::dump(a::<&Jit>(), a::<Stage>());
    let _: ExitValue = unsafe {
        Jit::<Unlinked>::run(a::<&Jit>(), a::<ir::LoopId>(), a::<&[u64]>(), a::<&dyn Heap>())
    };
    implements!(LinearScan: Debug + Default);
    let _: u64 = Linker::data(a::<&mut dyn Linker>(), a::<ir::GlobalId>());
    let _: u64 = Linker::function(a::<&mut dyn Linker>(), a::<ir::GlobalId>(), a::<&Signature>());
    let _: u64 = Memory::read(a::<&HostMemory>(), a::<u64>());
    let _: () = Memory::write(a::<&mut HostMemory>(), a::<u64>(), a::<u64>());
    implements!(NoHeap: Copy + Debug + Default);
    implements!(Optimization: Copy + Debug + Eq);
    variants!(Optimization:
        BarrierElision ConstantDivision ConstantShifts LoadFolding OperandFusion AddressModes
        FlagReuse Immediates CompareFusion
    );
    let _: &[Optimization] = Optimization::ALL;
    let _: &'static str = Optimization::name(a::<Optimization>());
    implements!(Options: Clone + Debug + Default + Eq);
    let _: Target = a::<Options>().target;
    let _: Vec<mir::Reg> = a::<Options>().registers;
    let _: Features = a::<Options>().features;
    let _: Vec<Optimization> = a::<Options>().disabled;
    let _: u32 = a::<Options>().jump_span;
    let _: u16 = a::<Options>().reserved_slots;
    let _: u16 = a::<Options>().frame_padding;
    let _: bool = a::<Options>().counters;
    let _: bool = a::<Options>().check;
    let _: bool = a::<Options>().verify;
    let _: faults::Faults = a::<Options>().faults;
    implements!(PerfMap<File>: Debug);
    let _: io::Result<PerfMap<File>> = PerfMap::<File>::for_this_process();
    let _: PerfMap<File> = PerfMap::<File>::new(a::<File>());
    let _: () = ProfileAgent::code_written(
        a::<&mut dyn ProfileAgent>(),
        a::<&str>(),
        a::<u64>(),
        a::<u64>(),
    );
    implements!(Signature: Copy + Debug + Eq);
    let _: ir::Abi = a::<Signature>().abi;
    let _: &[ir::Type] = a::<Signature>().args;
    let _: Option<ir::Type> = a::<Signature>().result;
    let _: Option<ir::Item> = a::<Signature>().ret;
    implements!(Stage: Copy + Debug + Eq);
    variants!(Stage: Select Alloc);
    implements!(Stream: Debug + Display);
    let _: Result<Stream, ir::IrError> =
        Stream::select(a::<&ir::Unit>(), a::<&ir::Layouts>(), a::<&Options>());
    let _: &[Instruction] = Stream::instructions(a::<&Stream>());
    let _: Vec<&str> = Stream::names(a::<&Stream>());
    let _: Option<mir::VReg> = Stream::vreg(a::<&Stream>(), a::<ir::Value>());
    let _: bool = Stream::is_float(a::<&Stream>(), a::<mir::VReg>());
    let _: bool = Stream::is_reference(a::<&Stream>(), a::<mir::VReg>());
    let _: Option<ir::Const> = Stream::constant(a::<&Stream>(), a::<mir::VReg>());
    implements!(Target: Copy + Debug + Display + Eq + Hash);
    variants!(Target: X86_64 Aarch64);
    let _: &[Target] = Target::ALL;
    let _: Target = Target::HOST;
    let _: &'static str = Target::name(a::<Target>());
    let _: Option<Target> = Target::named(a::<&str>());
    let _: &'static [mir::Reg] = Target::registers(a::<Target>());
    let _: &'static str = Target::register_name(a::<Target>(), a::<mir::Reg>());
    implements!(Unlinked: Copy + Debug + Default);
    implements!(VerifyError: Clone + Eq + Error);
    let _: ir::Line = a::<VerifyError>().line;
    let _: String = a::<VerifyError>().instruction;
    let _: Violation = a::<VerifyError>().violation;
    let _: mir::Location = a::<VerifyError>().location;
    let _: String = a::<VerifyError>().detail;
    let _: &'static str = a::<VerifyError>().likely_cause;
    implements!(Violation: Copy + Debug + Eq + Hash);
    variants!(Violation:
        Policy Move StackMap Overwritten Clobbered WrongWidth StaleReference Undefined
    );
}

fn paths_in_backend_case() {
    implements!(case::Answer: Copy + Debug + Eq);
    let _ = case::Answer::Give(a::<ir::Operand>());
    let _ = case::Answer::Raise(a::<ir::GlobalId>());
    implements!(case::Case: Clone + Debug + Default + Display + Eq);
    let _: case::Settings = a::<case::Case>().settings;
    let _: Vec<case::Step> = a::<case::Case>().steps;
    let _: case::Names = a::<case::Case>().names;
    let _: Result<case::Case, case::ParseError> = case::Case::parse(a::<&str>());
    let _: () = case::Case::renumber(a::<&mut case::Case>());
    let _: Result<(), ir::IrError> = case::Case::validate(a::<&case::Case>());
    let _: u64 = case::Case::VERSION;
    let _: usize = case::Case::MAX_BYTES;
    let _: u64 = case::Case::MAX_DATA_BYTES;
    let _: usize = case::Case::MAX_BUFFERS;
    let _ = case::Case::units(a::<&case::Case>());
    let _: Option<&ir::Unit> = case::Case::unit(a::<&case::Case>(), a::<ir::Entry>());
    let _ = case::Case::runs(a::<&case::Case>());
    let _: usize = case::Case::op_count(a::<&case::Case>());
    implements!(case::Data: Copy + Debug + Eq);
    let _ = case::Data::Buffer(a::<u64>());
    let _ = case::Data::Object(a::<ir::StructId>());
    let _ = case::Data::Array(a::<ir::Item>(), a::<u64>());
    let _ = case::Data::Records(a::<ir::StructId>(), a::<u64>());
    let _ = case::Data::Str(a::<u64>());
    let _ = case::Data::Unicode(a::<u64>());
    let _: ir::Type = case::Data::ty(a::<case::Data>());
    let _: Option<(ir::Class, u64)> = case::Data::object(a::<case::Data>());
    implements!(case::Expected: Copy + Debug + Eq);
    let _ = case::Expected::Bits(a::<ir::Const>());
    let _ = case::Expected::Global(a::<ir::GlobalId>());
    variants!(case::Expected: Anything Hole NonNull AnyNan);
    implements!(case::Helper: Copy + Debug + Eq + Hash);
    variants!(case::Helper: Weigh Poke Raise Collect Force);
    let _: [case::Helper; 5] = case::Helper::ALL;
    let _: u32 = case::Helper::FIRST_DATA_GLOBAL;
    let _: &'static str = case::Helper::name(a::<case::Helper>());
    let _: ir::GlobalId = case::Helper::id(a::<case::Helper>());
    let _: ir::Operand = case::Helper::operand(a::<case::Helper>());
    let _: Option<case::Helper> = case::Helper::of(a::<ir::Operand>());
    implements!(case::Names: Clone + Debug + Default + Eq);
    let _: String = case::Names::exit(a::<&case::Names>(), a::<ir::ExitId>());
    let _: String = case::Names::label(a::<&case::Names>(), a::<ir::LabelId>());
    let _: String = case::Names::loop_(a::<&case::Names>(), a::<ir::LoopId>());
    let _: String = case::Names::unit(a::<&case::Names>(), a::<ir::Entry>());
    let _: String = case::Names::struct_(a::<&case::Names>(), a::<ir::StructId>());
    let _: String = case::Names::field(a::<&case::Names>(), a::<ir::StructId>(), a::<u32>());
    let _: String = case::Names::global(a::<&case::Names>(), a::<ir::GlobalId>());
    let _: String = case::Names::op(a::<&case::Names>(), a::<&ir::Unit>(), a::<&ir::Op>());
    let _: String = case::Names::unit_text(a::<&case::Names>(), a::<&ir::Unit>());
    let _: String = case::Names::expected(a::<&case::Names>(), a::<case::Expected>());
    let _: String = case::Names::run(a::<&case::Names>(), a::<&case::Run>());
    implements!(case::Osr: Clone + Debug + Eq);
    let _ = case::Osr {
        id: a::<ir::LoopId>(),
        source: a::<ir::Entry>(),
        block: a::<ir::BlockId>(),
        values: a::<Vec<(ir::Value, Option<ir::Operand>)>>(),
        line: a::<ir::Line>(),
    };
    let _ = case::Osr::inputs(a::<&case::Osr>());
    implements!(case::ParseError: Clone + Eq + Error);
    let _: u32 = a::<case::ParseError>().line;
    let _: u32 = a::<case::ParseError>().column;
    let _: String = a::<case::ParseError>().cause;
    let _: case::ParseError =
        case::ParseError::locate(a::<&str>(), a::<ir::Line>(), a::<Option<&str>>(), a::<String>());
    implements!(case::Run: Clone + Debug + Eq);
    let _ = case::Run {
        target: a::<ir::LoopId>(),
        args: a::<Vec<ir::Operand>>(),
        expect: a::<Option<(ir::ExitId, Vec<case::Expected>)>>(),
        line: a::<ir::Line>(),
    };
    implements!(case::Settings: Clone + Debug + Default + Eq);
    let _: Options = a::<case::Settings>().options;
    let _: Option<u32> = a::<case::Settings>().nursery;
    let _: Option<String> = a::<case::Settings>().subject;
    let _: BTreeMap<String, String> = a::<case::Settings>().choices;
    let _: u32 = case::Settings::MAX_NURSERY;
    let _: u16 = case::Settings::MAX_RESERVED_SLOTS;
    let _: u16 = case::Settings::MAX_FRAME_PADDING;
    let _: u32 = case::Settings::max_jump_span(a::<Target>());
    let _: () = case::Settings::retarget(a::<&mut case::Settings>(), a::<Target>());
    implements!(case::Step: Clone + Debug + Eq);
    let _ = case::Step::Struct {
        parent: a::<Option<ir::StructId>>(),
        fields: a::<Vec<ir::Item>>(),
        line: a::<ir::Line>(),
    };
    let _ = case::Step::Data {
        id: a::<ir::GlobalId>(),
        data: a::<case::Data>(),
        line: a::<ir::Line>(),
    };
    let _ = case::Step::Function { id: a::<ir::GlobalId>(), line: a::<ir::Line>() };
    let _ = case::Step::Answers {
        function: a::<ir::GlobalId>(),
        answers: a::<Vec<case::Answer>>(),
        line: a::<ir::Line>(),
    };
    let _ = case::Step::Loop { id: a::<ir::LoopId>(), unit: a::<ir::Unit>() };
    let _ = case::Step::Bridge { guard: a::<ir::ExitId>(), unit: a::<ir::Unit>() };
    let _ = case::Step::Osr(a::<case::Osr>());
    let _ = case::Step::Run(a::<case::Run>());
    let _ = case::Step::Invalidate { target: a::<ir::LoopId>(), line: a::<ir::Line>() };
    let _: Option<(ir::Entry, &ir::Unit)> = case::Step::unit(a::<&case::Step>());
    let _: Option<&mut ir::Unit> = case::Step::unit_mut(a::<&mut case::Step>());
    let _: ir::Line = case::Step::line(a::<&case::Step>());
}

fn paths_in_backend_context() {
    let _: u64 = context::EXCEPTION;
    let _: u64 = context::FRAME;
    let _: u64 = context::HOOK_ALLOCATE;
    let _: u64 = context::HOOK_DATA;
    let _: u64 = context::HOOK_EXIT;
    let _: u64 = context::HOOK_WRITE_BARRIER;
    let _: u64 = context::NURSERY_LIMIT;
    let _: u64 = context::NURSERY_TOP;
    let _: u64 = context::SIZE;
    let _: u64 = context::argument(a::<usize>());
    let _: u64 = context::register(a::<mir::Reg>());
}

fn paths_in_backend_faults() {
    let _: &[faults::FaultInfo] = faults::CATALOGUE;
    implements!(faults::FaultInfo: Copy + Debug);
    let _: &'static str = a::<faults::FaultInfo>().name;
    let _: &'static str = a::<faults::FaultInfo>().stage;
    let _: Option<Target> = a::<faults::FaultInfo>().target;
    let _: &'static str = a::<faults::FaultInfo>().about;
    implements!(faults::Faults: Copy + Debug + Default + Eq);
    let _: Option<faults::Faults> = faults::Faults::with(a::<faults::Faults>(), a::<&str>());
}

fn paths_in_backend_ir() {
    implements!(ir::Abi: Copy + Debug + Default + Eq + Hash);
    variants!(ir::Abi: SysV Win64 CalleePops);
    let _: [ir::Abi; 3] = ir::Abi::ALL;
    let _: &'static str = ir::Abi::name(a::<ir::Abi>());
    implements!(ir::BlockId: Copy + Debug + Hash + Ord);
    let _ = ir::BlockId(a::<u32>());
    let _: usize = ir::BlockId::index(a::<ir::BlockId>());
    implements!(ir::Builder: Debug + Default);
    let _: ir::Builder = ir::Builder::new();
    let _: ir::Value = ir::Builder::input(a::<&mut ir::Builder>(), a::<ir::Type>());
    let _: ir::Value =
        ir::Builder::op(a::<&mut ir::Builder>(), a::<ir::Opcode>(), a::<&[ir::Operand]>());
    let _: ir::Value = ir::Builder::typed(
        a::<&mut ir::Builder>(),
        a::<ir::Opcode>(),
        a::<ir::Type>(),
        a::<&[ir::Operand]>(),
        a::<ir::Descr>(),
    );
    let _: () = ir::Builder::effect(
        a::<&mut ir::Builder>(),
        a::<ir::Opcode>(),
        a::<&[ir::Operand]>(),
        a::<ir::Descr>(),
    );
    let _: () = ir::Builder::guard(
        a::<&mut ir::Builder>(),
        a::<ir::Opcode>(),
        a::<&[ir::Operand]>(),
        a::<ir::ExitId>(),
        a::<&[ir::Operand]>(),
    );
    let _: () =
        ir::Builder::finish(a::<&mut ir::Builder>(), a::<ir::ExitId>(), a::<&[ir::Operand]>());
    let _: () =
        ir::Builder::label(a::<&mut ir::Builder>(), a::<ir::LabelId>(), a::<&[ir::Value]>());
    let _: () =
        ir::Builder::jump(a::<&mut ir::Builder>(), a::<ir::LabelId>(), a::<&[ir::Operand]>());
    let _: ir::BlockId = ir::Builder::new_block(a::<&mut ir::Builder>());
    let _: Vec<ir::Value> =
        ir::Builder::block(a::<&mut ir::Builder>(), a::<ir::BlockId>(), a::<&[ir::Type]>());
    let _: () = ir::Builder::goto(a::<&mut ir::Builder>(), a::<ir::Edge>());
    let _: () = ir::Builder::branch(
        a::<&mut ir::Builder>(),
        a::<ir::Operand>(),
        a::<ir::Edge>(),
        a::<ir::Edge>(),
    );
    let _: () = ir::Builder::push(a::<&mut ir::Builder>(), a::<ir::Op>());
    let _: &mut ir::Unit = ir::Builder::unit_mut(a::<&mut ir::Builder>());
    let _: ir::Unit = ir::Builder::build(a::<ir::Builder>());
    implements!(ir::Class: Copy + Debug + Eq + Hash);
    let _ = ir::Class::Array(a::<ir::Item>());
    let _ = ir::Class::Struct(a::<ir::StructId>());
    let _ = ir::Class::Records(a::<ir::StructId>());
    variants!(ir::Class: Str Unicode);
    let _: u32 = ir::Class::number(a::<ir::Class>());
    let _: Option<ir::Item> = ir::Class::item(a::<ir::Class>());
    implements!(ir::Const: Copy + Debug + Display + Eq + Hash);
    let _ = ir::Const { ty: a::<ir::Type>(), bits: a::<u64>() };
    let _: ir::Const = ir::Const::NULL;
    let _: ir::Const = ir::Const::new(a::<ir::Type>(), a::<u64>());
    let _: i64 = ir::Const::signed(a::<ir::Const>());
    let _: bool = ir::Const::is_nan(a::<ir::Const>());
    implements!(ir::Descr: Clone + Debug + Eq);
    let _ = ir::Descr::Struct(a::<ir::StructId>());
    let _ = ir::Descr::Field(a::<ir::StructId>(), a::<u32>());
    let _ = ir::Descr::Item(a::<ir::Item>());
    let _ = ir::Descr::Call { abi: a::<ir::Abi>(), ret: a::<Option<ir::Item>>() };
    let _ = ir::Descr::Loop(a::<ir::LoopId>());
    let _ = ir::Descr::Label(a::<ir::LabelId>());
    let _ = ir::Descr::Block(a::<ir::BlockId>());
    let _ = ir::Descr::Edges(a::<Vec<ir::Edge>>());
    variants!(ir::Descr: None);
    implements!(ir::Edge: Clone + Debug + Eq);
    let _: ir::BlockId = a::<ir::Edge>().block;
    let _: Vec<ir::Operand> = a::<ir::Edge>().args;
    let _: Option<i64> = a::<ir::Edge>().key;
    let _: ir::Edge = ir::Edge::new(a::<ir::BlockId>(), a::<Vec<ir::Operand>>());
    implements!(ir::Effect: Copy + Debug + Eq);
    variants!(ir::Effect: Pure Overflow Hint Read Write Allocate Call Guard Header Terminator);
    implements!(ir::Entry: Copy + Debug + Eq + Hash);
    let _ = ir::Entry::Loop(a::<ir::LoopId>());
    let _ = ir::Entry::Bridge(a::<ir::ExitId>());
    let _ = ir::Entry::Osr(a::<ir::LoopId>());
    implements!(ir::Exit: Clone + Debug + Eq);
    let _: ir::ExitId = a::<ir::Exit>().id;
    let _: Vec<Option<ir::Operand>> = a::<ir::Exit>().args;
    let _: Vec<ir::FrameState> = a::<ir::Exit>().frames;
    let _: ir::Exit = ir::Exit::new(a::<ir::ExitId>(), a::<Vec<Option<ir::Operand>>>());
    implements!(ir::ExitId: Copy + Debug + Hash + Ord);
    let _ = ir::ExitId(a::<u32>());
    let _: usize = ir::ExitId::index(a::<ir::ExitId>());
    implements!(ir::FrameState: Clone + Debug + Eq);
    let _ = ir::FrameState { function: a::<String>(), pc: a::<u64>(), len: a::<usize>() };
    implements!(ir::GlobalId: Copy + Debug + Hash + Ord);
    let _ = ir::GlobalId(a::<u32>());
    let _: usize = ir::GlobalId::index(a::<ir::GlobalId>());
    implements!(ir::IrError: Clone + Eq + Error);
    let _: Option<usize> = a::<ir::IrError>().op;
    let _: ir::Line = a::<ir::IrError>().line;
    let _: Option<String> = a::<ir::IrError>().token;
    let _: String = a::<ir::IrError>().cause;
    implements!(ir::Item: Copy + Debug + Eq + Hash);
    variants!(ir::Item: I8 U8 I16 U16 I32 U32 I64 F32 F64 Ref);
    let _: [ir::Item; 10] = ir::Item::ALL;
    let _: &'static str = ir::Item::name(a::<ir::Item>());
    let _: u32 = ir::Item::size(a::<ir::Item>());
    let _: bool = ir::Item::is_signed(a::<ir::Item>());
    let _: bool = ir::Item::is_narrow(a::<ir::Item>());
    let _: ir::Type = ir::Item::value_type(a::<ir::Item>());
    implements!(ir::LabelId: Copy + Debug + Hash + Ord);
    let _ = ir::LabelId(a::<u32>());
    let _: usize = ir::LabelId::index(a::<ir::LabelId>());
    implements!(ir::Layouts: Clone + Debug + Default + Eq);
    let _: usize = ir::Layouts::MAX_STRUCTS;
    let _: usize = ir::Layouts::MAX_FIELDS;
    let _: Option<ir::StructId> = ir::Layouts::declare(
        a::<&mut ir::Layouts>(),
        a::<Option<ir::StructId>>(),
        a::<&[ir::Item]>(),
    );
    let _: Option<&ir::layout::Layout> = ir::Layouts::get(a::<&ir::Layouts>(), a::<ir::StructId>());
    let _: Option<ir::layout::Field> =
        ir::Layouts::field(a::<&ir::Layouts>(), a::<ir::StructId>(), a::<u32>());
    let _: Option<u32> = ir::Layouts::stride(a::<&ir::Layouts>(), a::<ir::Class>());
    let _: Option<u64> = ir::Layouts::size_of(a::<&ir::Layouts>(), a::<ir::Class>(), a::<u64>());
    let _: bool =
        ir::Layouts::extends(a::<&ir::Layouts>(), a::<ir::StructId>(), a::<ir::StructId>());
    let _: Option<ir::Class> = ir::Layouts::class_numbered(a::<&ir::Layouts>(), a::<u32>());
    let _: () = ir::Layouts::clear(a::<&mut ir::Layouts>());
    implements!(ir::Line: Copy + Debug + Default + Eq);
    let _ = ir::Line(a::<u32>());
    implements!(ir::LoopId: Copy + Debug + Hash + Ord);
    let _ = ir::LoopId(a::<u32>());
    let _: usize = ir::LoopId::index(a::<ir::LoopId>());
    implements!(ir::Op: Clone + Debug + Eq);
    let _: ir::Opcode = a::<ir::Op>().opcode;
    let _: Option<ir::Value> = a::<ir::Op>().result;
    let _ = a::<ir::Op>().args;
    let _: ir::Descr = a::<ir::Op>().descr;
    let _: Option<Box<ir::Exit>> = a::<ir::Op>().exit;
    let _: ir::Line = a::<ir::Op>().line;
    let _: ir::Op = ir::Op::new(
        a::<ir::Opcode>(),
        a::<Option<ir::Value>>(),
        a::<&[ir::Operand]>(),
        a::<ir::Descr>(),
    );
    let _: ir::Op = ir::Op::with_exit(a::<ir::Op>(), a::<ir::Exit>());
    let _: &[ir::Edge] = ir::Op::edges(a::<&ir::Op>());
    let _: &mut [ir::Edge] = ir::Op::edges_mut(a::<&mut ir::Op>());
    let _: &[Option<ir::Operand>] = ir::Op::exit_args(a::<&ir::Op>());
    let _: Option<ir::Item> = ir::Op::item(a::<&ir::Op>(), a::<&ir::Layouts>());
    let _: ir::Class = ir::Op::array_class(a::<&ir::Op>());
    let _ = ir::Op::defs(a::<&ir::Op>());
    let _: () = ir::Op::for_each_use(a::<&ir::Op>(), a::<fn(ir::Operand)>());
    let _: () = ir::Op::for_each_use_mut(a::<&mut ir::Op>(), a::<fn(&mut ir::Operand)>());
    implements!(ir::OpInfo: Debug);
    let _: &'static str = a::<ir::OpInfo>().name;
    let _: &'static [ir::Place] = a::<ir::OpInfo>().args;
    let _: Option<ir::Place> = a::<ir::OpInfo>().result;
    let _: ir::Takes = a::<ir::OpInfo>().takes;
    let _: ir::Effect = a::<ir::OpInfo>().effect;
    implements!(ir::Opcode: Copy + Debug + Hash + Ord);
    variants!(ir::Opcode:
        IntAdd IntSub IntMul IntAnd IntOr IntXor IntNeg IntInvert UintMulHigh IntAddOvf IntSubOvf
        IntMulOvf IntLshift IntRshift UintRshift IntDiv IntMod UintDiv UintMod IntLt IntLe IntEq
        IntNe IntGt IntGe UintLt UintLe UintGt UintGe IntIsTrue IntIsZero PtrEq PtrNe
        IntForceGeZero IntSignext IntTrunc IntSext IntZext FloatAdd FloatSub FloatMul FloatTruediv
        FloatSqrt FloatNeg FloatAbs FloatLt FloatLe FloatEq FloatNe FloatGt FloatGe CastIntToFloat
        CastFloatToInt FloatToWord32 FloatDemote FloatPromote FloatToBits FloatFromBits SameAs
        ForceSpill Keepalive BeginRegion FinishRegion EnterPortalFrame LeavePortalFrame New
        NewWithVtable GetfieldGc SetfieldGc NewArray NewArrayClear ArraylenGc GetarrayitemGc
        SetarrayitemGc GetinteriorfieldGc SetinteriorfieldGc GcLoadIndexed GcStoreIndexed RawLoad
        RawStore Newstr Strlen Strgetitem Strsetitem Copystrcontent Newunicode Unicodelen
        Unicodegetitem Unicodesetitem Copyunicodecontent Call CallMayForce CallReleaseGil CondCall
        CondCallValue CallAssembler ForceToken SaveException RestoreException GuardTrue GuardFalse
        GuardValue GuardNoOverflow GuardOverflow GuardNonnull GuardIsnull GuardClass
        GuardNonnullClass GuardSubclass GuardIsObject GuardGcType GuardNoException GuardException
        GuardNotForced GuardNotInvalidated GuardAlwaysFails Label Block Jump Finish Goto Branch
        Switch
    );
    let _: &[ir::Opcode] = ir::Opcode::ALL;
    let _: &'static ir::OpInfo = ir::Opcode::info(a::<ir::Opcode>());
    let _: &'static str = ir::Opcode::name(a::<ir::Opcode>());
    let _: ir::Effect = ir::Opcode::effect(a::<ir::Opcode>());
    let _: Option<ir::Opcode> = ir::Opcode::named(a::<&str>());
    let _: bool = ir::Opcode::exits(a::<ir::Opcode>());
    let _: bool = ir::Opcode::is_variadic(a::<ir::Opcode>());
    let _ = ir::Opcode::instances(a::<ir::Opcode>());
    let _: bool = ir::Opcode::follows_its_op(a::<ir::Opcode>());
    implements!(ir::Operand: Copy + Debug + Eq + Hash);
    let _ = ir::Operand::Value(a::<ir::Value>());
    let _ = ir::Operand::Const(a::<ir::Const>());
    let _ = ir::Operand::Global(a::<ir::GlobalId>(), a::<ir::Type>());
    let _: ir::Type = ir::Operand::ty(a::<ir::Operand>());
    let _: Option<ir::Value> = ir::Operand::value(a::<ir::Operand>());
    let _: Option<ir::Const> = ir::Operand::constant(a::<ir::Operand>());
    implements!(ir::Place: Copy + Debug + Eq);
    let _ = ir::Place::Is(a::<ir::Type>());
    variants!(ir::Place: Int Float Word Any Element ByteCount Scale);
    let _: bool = ir::Place::is_generic(a::<ir::Place>());
    let _: bool = ir::Place::admits(a::<ir::Place>(), a::<ir::Type>());
    implements!(ir::StructId: Copy + Debug + Hash + Ord);
    let _ = ir::StructId(a::<u32>());
    let _: usize = ir::StructId::index(a::<ir::StructId>());
    implements!(ir::Takes: Copy + Debug + Eq);
    variants!(ir::Takes:
        Nothing Struct Class Field Item Array ArrayClass RawItem Call Loop Label Block Edges
    );
    implements!(ir::Type: Copy + Debug + Display + Hash + Ord);
    variants!(ir::Type: I64 I32 F64 F32 Ref);
    let _: [ir::Type; 5] = ir::Type::ALL;
    let _: char = ir::Type::letter(a::<ir::Type>());
    let _: bool = ir::Type::is_int(a::<ir::Type>());
    let _: bool = ir::Type::is_float(a::<ir::Type>());
    let _: u32 = ir::Type::bits(a::<ir::Type>());
    let _: u64 = ir::Type::mask(a::<ir::Type>());
    implements!(ir::Unit: Clone + Debug + Default + Eq);
    let _: Vec<ir::Value> = a::<ir::Unit>().inputs;
    let _: Vec<ir::Op> = a::<ir::Unit>().ops;
    let _: ir::Line = a::<ir::Unit>().line;
    let _: Result<(), ir::IrError> = ir::Unit::drop_unreachable_blocks(a::<&mut ir::Unit>());
    let _: usize = ir::Unit::MAX_OPS;
    let _: usize = ir::Unit::MAX_ROOTS;
    let _: usize = ir::Unit::MAX_INPUTS;
    let _: usize = ir::Unit::MAX_CALL_ARGS;
    let _: ir::Value = ir::Unit::new_value(a::<&mut ir::Unit>(), a::<ir::Type>());
    let _: usize = ir::Unit::value_count(a::<&ir::Unit>());
    let _: String = ir::Unit::value_name(a::<&ir::Unit>(), a::<ir::Value>());
    let _: String = ir::Unit::block_name(a::<&ir::Unit>(), a::<ir::BlockId>());
    let _: u64 = ir::Unit::checksum(a::<&ir::Unit>());
    implements!(ir::Value: Copy + Debug + Hash + Ord);
    let _: ir::Value = ir::Value::new(a::<usize>(), a::<ir::Type>());
    let _: usize = ir::Value::index(a::<ir::Value>());
    let _: ir::Type = ir::Value::ty(a::<ir::Value>());
}

fn paths_in_backend_ir_layout() {
    let _: ir::layout::Class = a::<ir::Class>();
    let _: u32 = ir::layout::FLAGS_OFFSET;
    implements!(ir::layout::Field: Copy + Debug + Eq);
    let _ = ir::layout::Field { item: a::<ir::Item>(), offset: a::<u32>() };
    let _: u32 = ir::layout::Field::offset_in_array(a::<ir::layout::Field>());
    let _: u32 = ir::layout::HEADER_SIZE;
    let _: u32 = ir::layout::ITEMS_OFFSET;
    let _: u32 = ir::layout::LENGTH_OFFSET;
    implements!(ir::layout::Layout: Clone + Debug + Eq);
    let _: Option<ir::StructId> = a::<ir::layout::Layout>().parent;
    let _: Vec<ir::layout::Field> = a::<ir::layout::Layout>().fields;
    let _: u32 = a::<ir::layout::Layout>().size;
    let _: u32 = a::<ir::layout::Layout>().stride;
    let _: ir::layout::Layouts = a::<ir::Layouts>();
    let _: u8 = ir::layout::NEEDS_BARRIER;
}

fn paths_in_backend_mir() {
    implements!(mir::Allocation: Clone + Debug + Default + Eq);
    let _: Vec<mir::Location> = a::<mir::Allocation>().locations;
    let _: Vec<mir::Move> = a::<mir::Allocation>().moves;
    let _: Vec<mir::StackMap> = a::<mir::Allocation>().stack_maps;
    let _: Vec<mir::Location> = a::<mir::Allocation>().roots;
    let _: u32 = a::<mir::Allocation>().slots;
    let _: Option<&[mir::Location]> =
        mir::Allocation::roots_at(a::<&mir::Allocation>(), a::<usize>());
    implements!(mir::Block: Clone + Debug + Default);
    let _: Range<usize> = a::<mir::Block>().insts;
    let _: bool = a::<mir::Block>().is_label;
    implements!(mir::Code: Clone + Debug + Default);
    let _: Vec<mir::Block> = a::<mir::Code>().blocks;
    let _: Vec<mir::Inst> = a::<mir::Code>().insts;
    let _: Vec<mir::Operand> = a::<mir::Code>().operands;
    let _: Vec<mir::VRegInfo> = a::<mir::Code>().vregs;
    let _: &[mir::Operand] = mir::Code::operands_of(a::<&mir::Code>(), a::<usize>());
    let _: &[usize] = mir::Code::succs(a::<&mir::Code>(), a::<usize>());
    let _: &[mir::Operand] = mir::Code::params(a::<&mir::Code>(), a::<usize>());
    let _: ir::Type = mir::Code::ty(a::<&mir::Code>(), a::<mir::VReg>());
    let _: bool = mir::Code::is_constant(a::<&mir::Code>(), a::<mir::VReg>());
    let _: bool = mir::Code::dominates(a::<&mir::Code>(), a::<usize>(), a::<usize>());
    implements!(mir::Inst: Clone + Debug + Default);
    let _: Range<u32> = a::<mir::Inst>().operands;
    let _: mir::RegSet = a::<mir::Inst>().clobbers;
    let _: mir::Safepoint = a::<mir::Inst>().safepoint;
    let _: u32 = a::<mir::Inst>().origin;
    let _: u32 = a::<mir::Inst>().state_len;
    let _: bool = a::<mir::Inst>().keeps_flags;
    let _: Range<usize> = mir::Inst::operand_range(a::<&mir::Inst>());
    implements!(mir::Location: Copy + Debug + Eq + Hash);
    let _ = mir::Location::Reg(a::<mir::Reg>());
    let _ = mir::Location::Slot(a::<u32>());
    let _ = mir::Location::Outgoing(a::<u32>());
    let _ = mir::Location::Const(a::<mir::VReg>());
    variants!(mir::Location: None);
    let _: Option<mir::Reg> = mir::Location::reg(a::<mir::Location>());
    let _: bool = mir::Location::is_memory(a::<mir::Location>());
    implements!(mir::Move: Copy + Debug + Eq);
    let _ = mir::Move {
        before: a::<u32>(),
        from: a::<mir::Location>(),
        to: a::<mir::Location>(),
        ty: a::<ir::Type>(),
        starts_group: a::<bool>(),
    };
    implements!(mir::Operand: Copy + Debug + Eq);
    let _: mir::VReg = a::<mir::Operand>().vreg;
    let _: mir::Role = a::<mir::Operand>().role;
    let _: mir::Policy = a::<mir::Operand>().policy;
    let _: bool = mir::Operand::is_read(a::<mir::Operand>());
    implements!(mir::Policy: Copy + Debug + Eq);
    let _ = mir::Policy::Fixed(a::<mir::Location>());
    variants!(mir::Policy: Any Recorded Register Slot SameAsFirst Edge);
    implements!(mir::Reg: Copy + Debug + Hash + Ord);
    let _: usize = mir::Reg::COUNT;
    let _: usize = mir::Reg::index(a::<mir::Reg>());
    let _: bool = mir::Reg::is_float(a::<mir::Reg>());
    let _: u8 = mir::Reg::number(a::<mir::Reg>());
    implements!(mir::RegSet: Copy + Debug + Default + Eq);
    let _: bool = mir::RegSet::contains(a::<mir::RegSet>(), a::<mir::Reg>());
    let _: bool = mir::RegSet::is_empty(a::<mir::RegSet>());
    let _ = mir::RegSet::iter(a::<mir::RegSet>());
    implements!(mir::RegisterFile: Clone + Debug);
    let _: Vec<mir::Reg> = a::<mir::RegisterFile>().preferred;
    let _: mir::RegSet = a::<mir::RegisterFile>().allowed;
    let _: mir::RegSet = a::<mir::RegisterFile>().allocatable;
    let _: mir::Reg = a::<mir::RegisterFile>().int_scratch;
    let _: mir::Reg = a::<mir::RegisterFile>().float_scratch;
    let _: u32 = a::<mir::RegisterFile>().first_slot;
    implements!(mir::Role: Copy + Debug + Eq);
    variants!(mir::Role: Use LateUse Temp Def);
    implements!(mir::Safepoint: Copy + Debug + Default + Eq);
    variants!(mir::Safepoint: No Slots SlotsAndRegisters);
    implements!(mir::StackMap: Clone + Debug + Eq);
    let _ = mir::StackMap { inst: a::<u32>(), roots: a::<Range<usize>>() };
    implements!(mir::VReg: Copy + Debug + Display + Eq + Hash);
    let _: mir::VReg = mir::VReg::HOLE;
    let _: usize = mir::VReg::index(a::<mir::VReg>());
    implements!(mir::VRegInfo: Copy + Debug + Eq);
    let _: ir::Type = a::<mir::VRegInfo>().ty;
    let _: Option<u64> = a::<mir::VRegInfo>().constant;
}

fn paths_in_backend_osr() {
    let _: (ir::Value, Option<ir::Operand>) = a::<osr::EntryValue>();
    let _: Result<Vec<ir::Value>, ir::IrError> =
        osr::values_at(a::<&ir::Unit>(), a::<ir::BlockId>());
}

/// No trait has gained a method that must be written. The released example covers `Subject`.
struct Outside;

impl Allocator for Outside {
    fn allocate(
        &mut self,
        _: &mir::Code,
        _: &mir::RegisterFile,
        _: faults::Faults,
        _: &mut mir::Allocation,
    ) {
    }
}

impl Heap for Outside {
    fn allocate(&self, _: u64) -> u64 {
        a()
    }

    fn write_barrier(&self, _: u64) {}
}

impl Linker for Outside {
    fn data(&mut self, _: ir::GlobalId) -> u64 {
        a()
    }

    fn function(&mut self, _: ir::GlobalId, _: &Signature<'_>) -> u64 {
        a()
    }
}

impl Memory for Outside {
    fn read(&self, _: u64) -> u64 {
        a()
    }

    fn write(&mut self, _: u64, _: u64) {}
}

impl ProfileAgent for Outside {
    fn code_written(&mut self, _: &str, _: u64, _: u64) {}
}

#[test]
fn the_released_lists_have_not_grown() {
    assert_eq!(Target::ALL, [Target::X86_64, Target::Aarch64]);
    assert_eq!(ir::Type::ALL.map(ir::Type::letter), ['i', 'w', 'f', 's', 'p']);
}
