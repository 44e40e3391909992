//! How cases are checked, and what checking one gives.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sidexit_ir::Target;
use sidexit_ir::case::{Case, Settings};

use crate::subject::OWN_NAME;
use crate::verdict::{RunResult, Verdict};

/// How cases are checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    /// Planted faults, by name. They go to the back end unread.
    pub faults: Vec<String>,
    /// Whether the allocation verifier runs.
    pub verify: bool,
    /// The most steps that the interpreter takes in one run.
    pub max_steps: u64,
    /// Overrides each case's target.
    #[serde(default, with = "target_name")]
    pub target: Option<Target>,
    /// Overrides each case's [subject](crate::subject), by name.
    #[serde(default)]
    pub subject: Option<String>,
    /// Overrides these options of the subject.
    #[serde(default)]
    pub options: BTreeMap<String, String>,
    /// The subject is a program that the command line names. Which one is never stored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_adapter: bool,
    /// Ops and types, by name. Nearly every generated case has one of the ops and one of the types.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub focus: Vec<String>,
    /// Ops and types, by name, that no generated case has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            faults: Vec::new(),
            verify: true,
            max_steps: 10_000_000,
            target: None,
            subject: None,
            options: BTreeMap::new(),
            has_adapter: false,
            focus: Vec::new(),
            exclude: Vec::new(),
        }
    }
}

impl Config {
    /// Writes the overrides into a case's settings, and drops what was set for another target or
    /// subject.
    pub(crate) fn impose(&self, settings: &mut Settings) {
        if let Some(target) = self.target {
            settings.retarget(target);
        }
        let subject = self
            .subject
            .as_ref()
            .or(settings.subject.as_ref())
            .filter(|&name| name != OWN_NAME)
            .cloned();
        if settings.subject.as_deref().unwrap_or(OWN_NAME) != subject.as_deref().unwrap_or(OWN_NAME)
        {
            settings.choices.clear();
        }
        settings.subject = subject;
        settings.choices.extend(self.options.clone());
    }

    /// The settings of a case that sets nothing itself.
    pub(crate) fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.retarget(Target::HOST);
        self.impose(&mut settings);
        settings
    }

    pub(crate) fn imposed_on<'a>(&self, case: &'a Case) -> Cow<'a, Case> {
        let mut settings = case.settings.clone();
        self.impose(&mut settings);
        let mut case = Cow::Borrowed(case);
        if settings != case.settings {
            case.to_mut().settings = settings;
        }
        case
    }
}

mod target_name {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
    use sidexit_ir::Target;

    pub fn serialize<S: Serializer>(
        target: &Option<Target>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        target.map(Target::name).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Target>, D::Error> {
        let named = |name: String| {
            Target::named(&name)
                .ok_or_else(|| D::Error::custom(format!("no target is named {name}")))
        };
        Option::<String>::deserialize(deserializer)?.map(named).transpose()
    }
}

/// How to check one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mode {
    pub emulate: bool,
    /// A case whose outcome depends on where a buffer lies counts as invalid.
    pub portable: bool,
    /// Whether the case may break the static rules, and so must be checked first.
    pub validate: bool,
    /// Lowers the step limit.
    pub max_steps: u64,
    /// Lowers the CPU time after which a compile counts as a hang.
    pub max_compile_ms: u64,
    /// Whether each run's result is kept as text.
    pub keep_results: bool,
}

impl Mode {
    pub const REPLAY: Mode = Mode {
        emulate: true,
        portable: false,
        validate: true,
        max_steps: u64::MAX,
        max_compile_ms: u64::MAX,
        keep_results: true,
    };

    /// For where a hang is likely, and would be checked again under the full limit.
    pub fn impatient(case: &Case) -> Mode {
        Mode { max_compile_ms: 250 + 4 * case.op_count() as u64, ..Mode::REPLAY }
    }
}

/// All that checking a case gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    pub verdict: Verdict,
    /// One for each run up to the first finding.
    pub runs: Vec<RunResult>,
    /// The runs of compiled code.
    pub machine_runs: u64,
    /// Whether the CPU took them, which it does for its own target alone.
    pub native: bool,
    /// Whether Unicorn took all of them.
    pub emulated: bool,
    /// Whether the subject took them, in a runtime of its own.
    #[serde(default)]
    pub ran_in_subject: bool,
    pub ops_compiled: u64,
    /// By the interpreter.
    pub ops_executed: u64,
    /// The CPU time that the compiler under test took.
    #[serde(default)]
    pub(crate) compile_micros: u64,
    /// What the subject has [counted](crate::subject::Runtime::count), by name.
    #[serde(default)]
    pub(crate) counts: BTreeMap<String, u64>,
}

impl Report {
    pub(crate) fn of(verdict: Verdict) -> Report {
        Report {
            verdict,
            runs: Vec::new(),
            machine_runs: 0,
            native: false,
            emulated: false,
            ran_in_subject: false,
            ops_compiled: 0,
            ops_executed: 0,
            compile_micros: 0,
            counts: BTreeMap::new(),
        }
    }
}
