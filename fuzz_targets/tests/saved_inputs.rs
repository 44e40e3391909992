//! libFuzzer keeps the input on which the compiler hangs, and its case can be printed.
//!
//! With [`FUZZER`] set, this program is a libFuzzer target whose allocator spins on one input.

use std::ffi::{c_char, c_int};
use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use sidexit::backend::faults::Faults;
use sidexit::backend::mir::{Allocation, Code, RegisterFile};
use sidexit::backend::{Allocator, LinearScan};
use sidexit::fuzzing;

const FUZZER: &str = "SIDEXIT_TEST_FUZZER";
const FATAL: &[u8] = b"the input that hangs";

static IS_FATAL: AtomicBool = AtomicBool::new(false);

struct Spinning(LinearScan);

impl Allocator for Spinning {
    fn allocate(&mut self, code: &Code, file: &RegisterFile, faults: Faults, out: &mut Allocation) {
        while IS_FATAL.load(Ordering::Relaxed) {
            std::hint::spin_loop();
        }
        self.0.allocate(code, file, faults, out);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    IS_FATAL.store(bytes == FATAL, Ordering::Relaxed);
    fuzzing::allocator(bytes);
});

type Callback = unsafe extern "C" fn(*const u8, usize) -> c_int;

unsafe extern "C" {
    fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> c_int;
    fn LLVMFuzzerRunDriver(argc: &mut c_int, argv: &mut *const *const c_char, test: Callback);
}

fn fuzz() {
    fuzzing::customize(|harness| harness.set_allocator(Box::new(Spinning(LinearScan::default()))));
    let args = [c"fuzzer".as_ptr(), c"-runs=0".as_ptr(), c"corpus".as_ptr()];
    // SAFETY: these are what a C program's `main` would pass.
    unsafe { LLVMFuzzerRunDriver(&mut 3, &mut args.as_ptr(), LLVMFuzzerTestOneInput) }
}

fn main() {
    if std::env::var_os(FUZZER).is_some() {
        return fuzz();
    }
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("corpus")).unwrap();
    fs::write(dir.path().join("corpus/seed"), FATAL).unwrap();
    let mut fuzzer = Command::new(std::env::current_exe().unwrap());
    fuzzer.env(FUZZER, "1").env("SIDEXIT_PRINT_CASE", "1").current_dir(&dir);
    let output = fuzzer.output().unwrap();

    let log = String::from_utf8_lossy(&output.stderr);
    assert!(log.contains("the compiler hangs"), "{:?}\n{log}", output.status);
    let mut saved = fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap());
    let crash = saved.find(|entry| entry.file_name().to_string_lossy().starts_with("crash-"));
    assert_eq!(fs::read(crash.expect("the input is saved").path()).unwrap(), FATAL);
    let last_unit = fuzzing::case_from(FATAL).to_string();
    let header = last_unit.lines().find(|line| line.starts_with("loop ")).unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(header));
}
