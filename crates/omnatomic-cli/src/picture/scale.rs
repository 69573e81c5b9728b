//! From numbers to places along a side of the plot.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct Scale {
    /// The ends, which differ. They are logarithms if it `is_log`.
    low: f64,
    high: f64,
    is_log: bool,
    /// The least distance between two ticks.
    finest: f64,
}

impl Scale {
    pub(super) fn new(ends: [f64; 2], is_log: bool) -> Self {
        let [low, high] = ends.map(|end| if is_log { end.log10() } else { end });
        // Ends that nearly meet would leave the ticks no digits to differ in.
        let is_point = high - low <= (low.abs() * 1e-13).max(1e-300);
        let spare = if is_point {
            (low.abs() / 1e3).max(0.5)
        } else {
            0.0
        };
        Self {
            low: (low - spare).max(f64::MIN),
            high: (high + spare).min(f64::MAX),
            is_log,
            finest: 0.0,
        }
    }

    /// With a little room beyond each end but zero.
    pub(super) fn padded(self) -> Self {
        let room = |end: f64| match end == 0.0 && !self.is_log {
            true => 0.0,
            false => self.half_length() / 12.0,
        };
        Self {
            low: (self.low - room(self.low)).max(f64::MIN),
            high: (self.high + room(self.high)).min(f64::MAX),
            ..self
        }
    }

    /// The whole could overflow.
    fn half_length(self) -> f64 {
        self.high / 2.0 - self.low / 2.0
    }

    /// From 0 at the low end to 1 at the high one.
    pub(super) fn fraction(self, value: f64) -> f64 {
        let value = if self.is_log { value.log10() } else { value };
        ((value / 2.0 - self.low / 2.0) / self.half_length()).clamp(0.0, 1.0)
    }

    /// Up to about `count` round numbers, each as its fraction and its label.
    pub(super) fn ticks(self, count: usize) -> Vec<(f64, String)> {
        let ends = [self.low, self.high];
        let ticks = match self.is_log {
            false => round_numbers(ends, count, self.finest),
            true if self.high - self.low < 2.0 => round_numbers(ends.map(power), count / 2, 0.0),
            true => {
                let powers = round_numbers(ends, count, 1.0).into_iter();
                Vec::from_iter(powers.map(|(exponent, _)| (power(exponent), power(exponent))))
            }
        };
        let tick = |(value, step)| (self.fraction(value), label(value, step));
        ticks.into_iter().map(tick).collect()
    }
}

fn power(exponent: f64) -> f64 {
    10f64.powf(exponent).min(f64::MAX)
}

/// Multiples of a step that is 1, 2 or 5 times a power of ten, each with that step.
fn round_numbers([low, high]: [f64; 2], count: usize, finest: f64) -> Vec<(f64, f64)> {
    let count = count.max(3);
    let rough = (high / count as f64 - low / count as f64).max(finest);
    let steps = [1.0, 2.0, 5.0, 10.0].map(|digit| digit * power(rough.log10().floor()));
    let step = steps
        .into_iter()
        .find(|&step| step >= rough)
        .unwrap_or(rough);
    let first = (low / step - 1e-9).ceil();
    let all = (0..=count).map(|nth| ((first + nth as f64) * step, step));
    all.filter(|&(value, _)| value - step * 1e-9 <= high)
        .collect()
}

/// With the digits that tell it from its neighbours, which are `step` away.
fn label(value: f64, step: f64) -> String {
    let place = |number: f64| (number.abs().log10() + 1e-9).floor() as i32;
    let digits = |above: i32| above.saturating_sub(place(step)).max(0) as usize;
    match value {
        0.0 => "0".into(),
        _ if (-4..7).contains(&place(value)) => format!("{value:.*}", digits(0)),
        _ => format!("{value:.*e}", digits(place(value))),
    }
}

/// The scale of an axis of `count` bins, and the bins that each pixel along it shows. Without edges that
/// can be drawn, the bins are numbered.
pub(super) fn bins_by_pixel(
    count: usize,
    edges: Option<&[f64]>,
    pixels: usize,
) -> (Scale, Vec<Range<usize>>) {
    let edges = edges.filter(|edges| (edges[count] - edges[0]).is_normal());
    let scale = match edges {
        Some(edges) => Scale {
            low: edges[0],
            high: edges[count],
            is_log: false,
            finest: 0.0,
        },
        None => Scale {
            finest: 1.0,
            ..Scale::new([-0.5, count as f64 - 0.5], false)
        },
    };
    // The bins that start before a fraction of the side. A pixel in which none starts shows the one under it.
    let starts_before = |at: f64| match edges {
        Some(edges) => edges[..count].partition_point(|&edge| scale.fraction(edge) < at),
        None => ((at * count as f64).ceil() as usize).min(count),
    };
    let shown = |pixel: usize| {
        let [left, middle, right] =
            [0.0, 0.5, 1.0].map(|part| (pixel as f64 + part) / pixels as f64);
        let under = starts_before(middle).max(1) - 1;
        match starts_before(left)..starts_before(right) {
            several if several.len() > 1 || count > pixels && !several.is_empty() => several,
            _ => under..under + 1,
        }
    };
    (scale, (0..pixels).map(shown).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(ends: [f64; 2], is_log: bool) -> String {
        let ticks = Scale::new(ends, is_log).ticks(5).into_iter();
        Vec::from_iter(ticks.map(|(_, label)| label)).join(" ")
    }

    #[test]
    fn ticks_are_round_and_differ() {
        assert_eq!(labels([0.0, 1.0], false), "0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(labels([-13.0, 22.0], false), "-10 0 10 20");
        assert_eq!(
            labels([1e9, 1.1e9], false),
            "1.00e9 1.02e9 1.04e9 1.06e9 1.08e9 1.10e9"
        );
        assert_eq!(labels([0.5, 3e3], true), "1 10 100 1000");
        assert_eq!(labels([7.0, 7.0], false), "6.6 6.8 7.0 7.2 7.4");
        assert_eq!(labels([f64::MIN, f64::MAX], false), "-1e308 0 1e308");
    }

    #[test]
    fn every_bin_is_in_some_pixel() {
        for count in [1, 7, 99, 100, 101, 150, 1234] {
            let edges = Vec::from_iter((0..=count).map(|nth| nth as f64 * 0.1));
            for edges in [None, Some(&edges[..])] {
                let mut shown =
                    Vec::from_iter(bins_by_pixel(count, edges, 100).1.into_iter().flatten());
                shown.dedup();
                assert_eq!(shown, Vec::from_iter(0..count));
            }
        }
    }
}
