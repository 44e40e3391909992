//! The x86-64 extensions that another compiler may use in a case.
//!
//! They are drawn without regard to the host, so that a seed gives the same cases everywhere. What
//! the host lacks is dropped when the case runs.

use sidexit_ir::Target;
use sidexit_ir::case::Settings;

use super::{Choice, Runtime};

/// Each value lists extensions. Those with AVX run on the CPU alone, so they are drawn less often.
pub const EXTENSIONS: Choice = Choice {
    name: "extensions",
    values: &[
        ("none", 4),
        ("sse42", 3),
        ("bmi", 1),
        ("sse42_bmi", 3),
        ("avx2", 1),
        ("avx2_fma", 1),
        ("avx2_fma_bmi", 2),
        ("avx512_bmi", 2),
    ],
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Extension {
    /// With SSE3, SSSE3, SSE4.1 and POPCNT.
    Sse42,
    /// BMI1, BMI2 and LZCNT.
    Bmi,
    /// With AVX.
    Avx2,
    Fma,
    /// Its parts F, VL, DQ, BW and CD.
    Avx512,
}

impl Extension {
    /// The extension that a word of the option names, and all that it builds on.
    fn implied_by(word: &str) -> &'static [Extension] {
        use Extension::*;
        match word {
            "sse42" => &[Sse42],
            "bmi" => &[Bmi],
            "avx2" => &[Sse42, Avx2],
            "fma" => &[Sse42, Avx2, Fma],
            "avx512" => &[Sse42, Avx2, Fma, Avx512],
            _ => &[],
        }
    }

    /// The name of the count of cases that had to do without it.
    fn count_name(self) -> &'static str {
        match self {
            Extension::Sse42 => "host_lacks_sse42",
            Extension::Bmi => "host_lacks_bmi",
            Extension::Avx2 => "host_lacks_avx2",
            Extension::Fma => "host_lacks_fma",
            Extension::Avx512 => "host_lacks_avx512",
        }
    }

    #[cfg(target_arch = "x86_64")]
    pub fn runs_here(self) -> bool {
        macro_rules! has {
            ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        match self {
            Extension::Sse42 => has!("sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"),
            Extension::Bmi => has!("bmi1", "bmi2", "lzcnt"),
            Extension::Avx2 => has!("avx", "avx2"),
            Extension::Fma => has!("avx2", "fma"),
            Extension::Avx512 => has!("avx512f", "avx512vl", "avx512dq", "avx512bw", "avx512cd"),
        }
    }

    /// On another host only Unicorn runs x86-64 code.
    #[cfg(not(target_arch = "x86_64"))]
    pub fn runs_here(self) -> bool {
        self == Extension::Sse42
    }
}

/// The extensions that a case asks for. Another target has none.
pub fn drawn(settings: &Settings) -> Vec<Extension> {
    if settings.options.target != Target::X86_64 {
        return Vec::new();
    }
    let words = EXTENSIONS.value_in(settings).split('_');
    let mut extensions: Vec<Extension> = words.flat_map(Extension::implied_by).copied().collect();
    extensions.sort();
    extensions.dedup();
    extensions
}

/// Drops what the host lacks, and counts it. A second call finds nothing more to count.
pub fn keep_usable(extensions: &mut Vec<Extension>, runtime: &mut Runtime<'_>) {
    for name in drop_lacking(extensions, Extension::runs_here) {
        runtime.count(name);
    }
}

/// Gives the names of the counts to add to.
fn drop_lacking(extensions: &mut Vec<Extension>, has: fn(Extension) -> bool) -> Vec<&'static str> {
    extensions.extract_if(.., |&mut extension| !has(extension)).map(Extension::count_name).collect()
}

#[cfg(test)]
mod tests {
    use super::Extension::*;
    use super::*;

    fn asking_for(value: &str) -> Settings {
        let mut settings = Settings::default();
        settings.choices.insert(EXTENSIONS.name.into(), value.into());
        settings
    }

    #[test]
    fn a_value_brings_what_it_builds_on_and_only_on_x86_64() {
        assert_eq!(drawn(&Settings::default()), []);
        let mut settings = asking_for("avx2_fma_bmi");
        assert_eq!(drawn(&settings), [Sse42, Bmi, Avx2, Fma]);
        settings.retarget(Target::Aarch64);
        assert_eq!(drawn(&settings), []);
    }

    #[test]
    fn what_the_host_lacks_is_dropped_and_counted_once() {
        let mut extensions = drawn(&asking_for("avx512_bmi"));
        let old_host = |extension| extension <= Avx2;
        let counted = drop_lacking(&mut extensions, old_host);
        assert_eq!(counted, ["host_lacks_fma", "host_lacks_avx512"]);
        assert_eq!(extensions, [Sse42, Bmi, Avx2]);
        assert!(drop_lacking(&mut extensions, old_host).is_empty());
    }
}
