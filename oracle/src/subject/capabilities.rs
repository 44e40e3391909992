//! What a subject can do besides compiling loops as plain C functions.

/// The harness, the generator and blame ask these, and never which subject it is. The default
/// describes a subject that keeps to the plain convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Capabilities {
    /// It makes no code, so the interpreter is the only witness.
    pub interprets_only: bool,
    /// Its exits are tables that it reads itself, so their size has no limit.
    pub exit_tables: bool,
    /// It can say where its frames hold references, so the collector may move objects.
    pub stack_maps: bool,
    /// It counts entries, labels and bridges when a case sets `counters`.
    pub counters: bool,
    /// Blame can look into its stages, and planted faults act on them.
    pub stage_evidence: bool,
    /// It heeds a case's register file, features, disabled optimizations and padding.
    pub tuning: bool,
    /// It is handed units as they are written, with the unchecked blocks that nothing reaches.
    pub unreachable_blocks: bool,
    /// A step costs it no more than that step's unit. Others may compile the whole case anew.
    pub patches_in_place: bool,
    /// A compile costs as much as hundreds of runs, so cases should be small and run often.
    pub compiles_slowly: bool,
    /// It keeps its code and [runs it](super::Runner), so neither the CPU nor Unicorn is a witness.
    pub runs_its_code: bool,
    /// It may take some forms of an op of version 1 and lack others.
    pub narrows_version_1: bool,
}
