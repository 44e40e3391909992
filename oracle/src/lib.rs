mod blame { pub fn rule_of(_: &sidexit_backend::VerifyError) -> String { String::new() } }
mod coverage;
pub mod harness;
mod verdict;
mod witness;
pub mod generate;
