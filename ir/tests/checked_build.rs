//! Tests run with overflow checks and debug assertions on. Each of our crates includes this file,
//! since a package's tests are built with that package's settings.

use std::hint::black_box;

#[test]
#[ignore = "scripts/test runs it, with the settings that it is about"]
#[should_panic(expected = "overflow")]
fn checked_build_catches_an_overflow() {
    black_box(black_box(u8::MAX) + 1);
}

#[test]
#[ignore = "scripts/test runs it, with the settings that it is about"]
#[should_panic(expected = "a debug assertion")]
fn checked_build_keeps_debug_assertions() {
    debug_assert!(black_box(false), "a debug assertion");
}
