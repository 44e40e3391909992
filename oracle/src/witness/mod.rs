//! The three witnesses, and the outcome that each gives for a run.

pub(crate) mod arena;
pub(crate) mod decode;
pub(crate) mod emulator;
pub(crate) mod interpreter;
pub(crate) mod machine;
pub(crate) mod native;

/// Something that runs a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Witness {
    Interpreter,
    /// This CPU.
    Native,
    Unicorn,
}

impl std::fmt::Display for Witness {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["interpreter", "native", "unicorn"][*self as usize])
    }
}
