//! This crate's tests run with overflow checks and debug assertions on.

#[path = "../../ir/tests/checked_build.rs"]
mod checks;
