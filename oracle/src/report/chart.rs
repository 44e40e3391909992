//! A line chart, as inline SVG.

use std::time::Duration;

use indicatif::{FormattedDuration, HumanCount};
use maud::{Markup, html};

use crate::campaign::Sample;

const WIDTH: f64 = 320.0;
const HEIGHT: f64 = 120.0;

pub(super) fn over_time(title: &str, history: &[Sample], value: fn(&Sample) -> u64) -> Markup {
    let seconds = history.last().map_or(0.0, |last| last.seconds);
    let most = history.iter().map(value).max().unwrap_or(0);
    let point = |sample: &Sample| {
        let x = WIDTH * sample.seconds / seconds.max(1e-3);
        let y = HEIGHT * (1.0 - value(sample) as f64 / most.max(1) as f64);
        format!("{x:.1},{y:.1} ")
    };
    let view_box = format!("-4 -4 {} {}", WIDTH + 8.0, HEIGHT + 24.0);
    let duration = Duration::try_from_secs_f64(seconds.ceil()).unwrap_or_default();
    html! {
        figure {
            figcaption { (title) ": " (HumanCount(most)) }
            svg viewBox=(view_box) role="img" aria-label={ (title) " over time" } {
                path.axes d={ "M0 0V" (HEIGHT) "H" (WIDTH) } {}
                polyline points=(history.iter().map(point).collect::<String>()) {}
                text x="0" y=(HEIGHT + 16.0) { "start" }
                text x=(WIDTH) y=(HEIGHT + 16.0) text-anchor="end" { (FormattedDuration(duration)) }
            }
        }
    }
}
