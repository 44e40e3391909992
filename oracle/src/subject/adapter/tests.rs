use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use serde_json::{Value, json};
use sidexit_ir::case::Settings;
use sidexit_ir::{ExitId, LoopId, Opcode, Target, Type, Unit};

use super::function::{self, is_core_of_functions, is_op_of_functions};
use super::greeting::Greeting;
use super::reply::Reply;
use super::{Adapter, Subject, Support};
use crate::machine::in_one_of;
use crate::subject::function::{Program, Spellings};
use crate::subject::{Refusal, Runtime};
use crate::{Config, Harness, Verdict};

const EVERY_FIELD: [&str; 8] =
    ["code", "entry", "patches", "address", "exit", "values", "buffers", "calls"];
const CODE_ADDRESS: u64 = 4096;
const EXIT_TYPES: [Option<Type>; 3] = [Some(Type::I64), None, Some(Type::F32)];
const BUFFER: Range<u64> = 62..64;

/// A valid one, with these fields changed.
fn greeting_with(changes: Value) -> String {
    let mut greeting = json!({
        "protocol": 1, "name": "mine", "version": "1", "mode": "patch", "targets": ["x86_64"],
    });
    greeting.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    greeting.to_string()
}

#[test]
fn a_wrong_greeting_is_refused_by_its_field() {
    let option = |name: &str| json!({ "name": name, "values": ["a"] });
    for (changes, expected) in [
        (
            json!({ "protocol": 2, "new": 1 }),
            "field `protocol`: this sidexit speaks version 1, not",
        ),
        (json!({ "opps": [] }), "field `opps`: unknown field `opps`, expected one of"),
        (json!({ "name": "my jit" }), "field `name`: expected 1 to 32 letters"),
        (json!({ "name": "llvm" }), "field `name`: a built-in subject"),
        (json!({ "version": "1\n2" }), "field `version`: expected one line"),
        (json!({ "version": 1 }), "field `version`: invalid type: integer `1`, expected a string"),
        (json!({ "mode": "code" }), "field `mode`: unknown variant `code`, expected one of"),
        (json!({ "targets": [] }), "field `targets`: expected at least one"),
        (json!({ "targets": ["x86"] }), "field `targets[0]`: expected x86_64, aarch64 or riscv64"),
        (json!({ "types": ["i64", "u8"] }), "field `types[1]`: expected a type"),
        (json!({ "ops": ["int_mul", "mul"] }), "field `ops[1]`: the IR has no op \"mul\""),
        (json!({ "ops": [3] }), "field `ops[0]`: invalid type: integer `3`, expected an op's name"),
        (json!({ "ops": [{ "op": "int_mul", "types": ["i8"] }] }), "field `ops[0].types`: i8 is"),
        (
            json!({ "ops": [{ "op": "int_and", "requires": ["nsw"] }] }),
            "field `ops[0].requires`: int_and takes no promise nsw",
        ),
        (json!({ "mode": "function", "ops": ["new"] }), "field `ops[0]`: a function has no op"),
        (json!({ "mode": "function", "types": ["ref"] }), "field `types`: ref needs the type i32"),
        (json!({ "mode": "run", "types": ["ref"] }), "field `types`: the mode `run` cannot"),
        (json!({ "options": [option("a"), option("a")] }), "field `options[1].name`: this name is"),
        (
            json!({ "options": [{ "name": "a", "values": ["x", "y"], "weights": [1] }] }),
            "field `options[0].weights`: expected a number",
        ),
    ] {
        let flaw = Greeting::parse(greeting_with(changes).as_bytes()).unwrap_err().to_string();
        assert!(flaw.starts_with(expected), "{flaw}");
    }
}

#[test]
fn an_entry_narrows_its_op_by_type_target_and_promise() {
    let line = greeting_with(json!({
        "targets": ["x86_64", "aarch64"],
        "types": ["i32", "i8"],
        "ops": [
            "int_and",
            { "op": "int_mul", "types": ["i32"] },
            { "op": "int_xor", "targets": ["aarch64"] },
            { "op": "int_lshift", "requires": ["in_range"] },
            { "op": "int_add", "types": ["i64"] },
        ],
    }));
    let adapter = Adapter::from_greeting("mine", line).unwrap();
    let taken = |target, opcode| {
        let all = [Type::I64, Type::I32, Type::I8, Type::I16];
        let signatures = adapter.on(target).support.signatures(opcode, &all).into_iter();
        let names =
            signatures.map(|(it, promises)| format!("{}{promises}", it.operands()[0].name()));
        names.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(taken(Target::X86_64, Opcode::IntAnd), "i32 i64 i8");
    assert_eq!(taken(Target::X86_64, Opcode::IntMul), "i32");
    assert_eq!(taken(Target::X86_64, Opcode::IntXor), "");
    assert_eq!(taken(Target::Aarch64, Opcode::IntXor), "i32 i64 i8");
    assert_eq!(taken(Target::X86_64, Opcode::IntLshift), "i32in_range i64in_range i8in_range");
    assert_eq!(taken(Target::X86_64, Opcode::IntAdd), "i32 i64");
    assert_eq!(taken(Target::X86_64, Opcode::IntSub), "i32 i64 i8");
}

/// Reads `line` as a reply of this kind, and checks that what passes is safe to use.
fn read(kind: &str, line: &[u8]) -> Result<(), String> {
    let reply = Reply::parse(line, &EVERY_FIELD).map_err(|flaw| flaw.to_string())?;
    let checked = match kind {
        "code" => {
            let earlier = 1024..1032;
            let mut installed = vec![earlier];
            reply.into_code(CODE_ADDRESS, true, &mut installed).map(|code| {
                assert!(code.entry < code.bytes.len() as u64);
                let own = CODE_ADDRESS..CODE_ADDRESS + code.bytes.len() as u64;
                for patch in code.patches {
                    let place = patch.address..patch.address + patch.bytes.0.len() as u64;
                    assert!(in_one_of(&[1024..1032, own.clone()], &place));
                }
            })
        }
        "buffer" => reply.into_buffer(2, &mut [BUFFER].into()).map(|address| {
            assert!(address % 32 == 30 && address != BUFFER.start);
        }),
        _ => {
            let types_of = |exit| (exit == ExitId(3)).then_some(&EXIT_TYPES[..]);
            reply.into_ran(types_of, &[BUFFER]).map(|ran| {
                let types = ran.values.iter().map(|value| value.map(|value| value.ty()));
                assert!(types.eq(EXIT_TYPES) && ran.buffers.len() == 2);
            })
        }
    };
    checked.map_err(|flaw| flaw.to_string())
}

#[test]
fn a_wrong_reply_is_refused_by_its_field() {
    let patching = |address: u64| {
        json!({ "code": "90c3", "patches": [{ "address": address, "bytes": "0000" }] }).to_string()
    };
    for address in [1024, 1030, 4096] {
        assert_eq!(read("code", patching(address).as_bytes()), Ok(()));
    }
    for address in [0, 1023, 1031, 2000, 4095, 4097, u64::MAX] {
        let flaw = read("code", patching(address).as_bytes()).unwrap_err();
        assert_eq!(flaw, "field `patches[0].address`: the patch lies outside the code");
    }
    for (kind, line, expected) in [
        ("code", "compiling...", "it is no JSON object (only replies may go to stdout): compil"),
        ("code", r#"{"code":"c3""#, "it is no JSON: EOF while parsing an object at column 12"),
        ("code", r#"{"code":"c3"} {}"#, "it is no JSON: trailing characters at column 15"),
        ("code", "{}", "field `code`: it is missing"),
        ("code", r#"{"code":"c"}"#, "field `code`: expected two hex digits for each byte"),
        ("code", r#"{"code":"0xc3"}"#, "field `code`: expected hex digits alone"),
        ("code", r#"{"code":"c3","entry":1}"#, "field `entry`: it is no offset in the code"),
        ("code", r#"{"patches":[{"address":"1"}]}"#, "field `patches[0].address`: invalid type"),
        ("buffer", r#"{"address":64}"#, "field `address`: the buffer does not end at a multiple"),
        ("buffer", r#"{"address":62}"#, "field `address`: the buffer overlaps another"),
        ("run", r#"{"exit":4}"#, "field `exit`: the case has no such exit"),
        ("run", r#"{"exit":3,"values":["1"]}"#, "field `values`: expected 2, not 1"),
        ("run", r#"{"exit":3,"values":["1","-1"]}"#, "field `values[1]`: expected hex digits"),
        ("run", r#"{"exit":3,"values":["1","1"]}"#, "field `buffers`: expected 1, not 0"),
        (
            "run",
            r#"{"exit":3,"values":["1","1"],"buffers":["00"]}"#,
            "field `buffers[0]`: expected 2 bytes, not 1",
        ),
    ] {
        let flaw = read(kind, line.as_bytes()).unwrap_err();
        assert!(flaw.starts_with(expected), "{line}: {flaw}");
    }
    let misplaced = Reply::parse(br#"{"code":"c3"}"#, &[]).unwrap_err();
    assert_eq!(misplaced.to_string(), "field `code`: it does not belong in this reply");
}

fn mutated(line: &str, random: &mut fastrand::Rng) -> Vec<u8> {
    #[rustfmt::skip]
    const PIECES: [&str; 16] = [
        "0", "9", "f", "-", ",", "\"", "[", "{}", "null", "1e999", "é", "\\u0000", "\\n",
        "18446744073709551615", "9007199254740992", "[[[[[[[[[[[[[[[[",
    ];
    let mut bytes = line.as_bytes().to_vec();
    for _ in 0..random.usize(1..=3) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..4));
        let piece = match random.u8(..4) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            2 => bytes[start..end].repeat(random.usize(2..40)),
            _ => random.choice(PIECES).unwrap().into(),
        };
        bytes.splice(start..end, piece);
    }
    bytes
}

#[test]
fn no_line_makes_the_readers_panic_or_pass_what_is_unsafe() {
    let greeting = greeting_with(json!({
        "mode": "function",
        "types": ["i32", "f32x4"],
        "ops": ["int_mul", { "op": "select", "types": ["i32"] }],
        "options": [{ "name": "opt", "values": ["0", "3"], "weights": [10, 90] }],
    }));
    let mut random = fastrand::Rng::with_seed(1);
    for (kind, line) in [
        ("hello", &*greeting),
        ("code", r#"{"code":"9090c3","entry":1,"patches":[{"address":1028,"bytes":"e9000000"}]}"#),
        ("buffer", r#"{"address":126,"micros":1.5,"listing":"a\nb","restart":true}"#),
        (
            "run",
            r#"{"exit":3,"values":["ff","1"],"buffers":["00ff"],"calls":[{"callee":0,"args":[]}]}"#,
        ),
    ] {
        let mut accepted = 0;
        for _ in 0..4000 {
            let line = mutated(line, &mut random);
            let result = match kind {
                "hello" => {
                    Adapter::from_greeting("a", String::from_utf8_lossy(&line).into()).map(drop)
                }
                _ => read(kind, &line),
            };
            accepted += usize::from(result.is_ok());
            let flaw = result.err().unwrap_or_default();
            assert!(flaw.len() < 2000 && !flaw.contains(char::is_control), "{flaw}");
        }
        assert!((20..2000).contains(&accepted), "{kind}: {accepted}");
    }
}

/// Makes the requests of the mode `function`, and checks them instead of sending them.
struct Inspector {
    adapter: Adapter,
    program: Program,
    spellings: Spellings,
    ops_seen: Rc<Cell<usize>>,
}

impl Inspector {
    fn inspect(&mut self, runtime: &mut Runtime<'_>, loops: Vec<LoopId>) -> Result<(), Refusal> {
        let greeting = self.adapter.greeting;
        for id in loops {
            let repertoire = &self.adapter.on(runtime.target()).repertoire;
            let function = repertoire.with_dialect(self.spellings, |dialect| {
                self.program.function(id, runtime, dialect)
            })?;
            let request = serde_json::to_value(function::request(&function, 0)).unwrap();
            for ty in request["types"].as_array().unwrap().iter().filter(|&ty| ty != "cond") {
                let is_held =
                    Type::named(ty.as_str().unwrap()).is_some_and(|ty| greeting.holds(ty));
                assert!(is_held, "the type {ty}");
            }
            let blocks = request["blocks"].as_array().unwrap();
            for op in blocks.iter().flat_map(|block| block["ops"].as_array().unwrap()) {
                let name = op["op"].as_str().unwrap();
                let is_listed = greeting.ops.iter().any(|listed| listed.0.op == name);
                assert!(is_listed || is_core_of_functions(name), "the op {name}");
                self.ops_seen.update(|count| count + 1);
            }
        }
        Ok(())
    }
}

impl Subject for Inspector {
    fn name(&self) -> &'static str {
        "inspector"
    }

    fn support(&self) -> Support {
        let mut support = self.adapter.on(Target::X86_64).support.clone();
        support.capabilities.interprets_only = true;
        support
    }

    fn reset(&mut self, settings: &Settings) {
        self.program = Program::default();
        self.spellings = Spellings::of(settings);
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let loops = self.program.add_loop(id, unit);
        self.inspect(runtime, loops)
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let loops = self.program.add_bridge(guard, unit);
        self.inspect(runtime, loops)
    }
}

#[test]
fn a_function_holds_only_what_the_adapter_has_listed() {
    let others = ["switch", "call", "slot_address", "int_add_checked", "uint_mul_checked"];
    let names = Opcode::ALL.iter().map(|opcode| opcode.name()).chain(others);
    let names: Vec<&str> = names.filter(|name| is_op_of_functions(name)).collect();
    let ops_seen = Rc::new(Cell::new(0));
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let percent = [0, 30, 60, 90][seed as usize % 4];
        let mut types = vec!["i32", "f64", "f32", "i8", "i24", "i128", "i32x4", "f32x4"];
        types.retain(|_| random.bool());
        let mut ops = names.clone();
        ops.retain(|_| random.u8(..100) < percent);
        if seed % 3 == 0 {
            types.extend(["ref", "i32"]);
            ops.extend(super::repertoire::NEEDED_FOR_OBJECTS);
        }
        let line = greeting_with(json!({ "mode": "function", "types": types, "ops": ops }));
        let config = Config {
            subject: Some("inspector".into()),
            target: Some(Target::X86_64),
            ..Config::default()
        };
        let mut harness = Harness::new(config).unwrap();
        harness.add_subject(Box::new(Inspector {
            adapter: Adapter::from_greeting("mine", line.clone()).unwrap(),
            program: Program::default(),
            spellings: Spellings::default(),
            ops_seen: ops_seen.clone(),
        }));
        let mut generator = harness.generator().unwrap();
        for index in 0..25 {
            let case = generator.numbered(seed, index, None);
            assert_eq!(harness.check(&case).verdict, Verdict::Agreed, "{line}\n{case}");
        }
    }
    assert!(ops_seen.get() > 10_000);
}
