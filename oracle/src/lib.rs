mod coverage;
pub mod harness;
mod verdict;
mod witness;
pub mod generate;
pub mod blame;
pub mod reduce;
