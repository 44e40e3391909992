//! Turns a log's text into names that a case can hold.

use rustc_hash::FxHashMap;

/// One space of names. Each is mapped to the last number that was put behind it.
#[derive(Debug, Default)]
pub(super) struct Names(FxHashMap<String, u32>);

impl Names {
    pub fn reserving(taken: impl IntoIterator<Item = &'static str>) -> Names {
        Names(taken.into_iter().map(|name| (name.into(), 1)).collect())
    }

    /// A name like `text` that has not been given before.
    pub fn fresh(&mut self, text: &str) -> String {
        let stem: String = text
            .chars()
            .take(60)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        let stem = if stem.is_empty() || stem.starts_with(|c: char| c.is_ascii_digit()) {
            format!("_{stem}")
        } else {
            stem
        };
        let mut name = stem.clone();
        while self.0.contains_key(&name) {
            let count = self.0.entry(stem.clone()).or_default();
            *count += 1;
            name = format!("{stem}_{count}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}
