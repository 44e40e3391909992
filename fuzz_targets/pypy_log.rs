#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sidexit::fuzzing::pypy_log(bytes));
