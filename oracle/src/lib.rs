//! A differential fuzzer for JIT back ends.
//!
//! A [`Harness`] compiles a case and runs it on three witnesses: a reference interpreter, the CPU,
//! and Unicorn on the same bytes. A [`Generator`] makes cases, [`reduce`] shrinks one that fails,
//! and an [`Investigator`] finds the stage to blame. [`strategies`] serves proptest, [`fuzzing`]
//! serves libFuzzer, and [`cli`] is the `sidexit` command.
//!
//! ```
//! use sidexit::backend::case::Case;
//! use sidexit::{Config, Harness, Verdict};
//!
//! let text = "[i0]\ni1 = int_mul(i0, 7)\nfinish(i1, descr=done)\nrun main(6) => done [42]";
//! let report = Harness::new(Config::default())?.check(&Case::parse(text)?);
//! assert_eq!(report.verdict, Verdict::Agreed);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate links Unicorn, so a program built with it falls under the GPL, version 2.

mod blame;
mod campaign;
pub mod cli;
mod corpus;
mod coverage;
mod export;
pub mod fuzzing;
mod generate;
mod harness;
mod import;
mod isa;
mod machine;
mod outcome;
mod paths;
mod promote;
mod reduce;
mod report;
pub mod strategies;
pub mod subject;
mod verdict;
mod witness;

pub use blame::{Blame, Investigator, Stage};
pub use generate::Generator;
pub use harness::{Config, Harness, Report};
pub use reduce::reduce;
pub use sidexit_backend as backend;
pub use verdict::{Finding, RunResult, Symptom, Verdict, Witness};
