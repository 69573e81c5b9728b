//! A result as a chart: steps for one axis, and a map of colours for two.
//!
//! The first axis runs to the right, and the second upwards. What is not finite is left blank.

mod canvas;
mod scale;

pub(crate) use canvas::encode;

use crate::array::{Array, Dtype};
use anyhow::{Result, ensure};
use canvas::{Canvas, Colour};
use omnatomic_scatter::Kind;
use scale::{Scale, bins_by_pixel};

/// The longest and the shortest side of the plot, in pixels.
const LONGEST: usize = 900;
const SHORTEST: usize = 300;
const STEPS_HEIGHT: usize = 450;
const LINE: Colour = [31, 84, 147];
const BELOW_LINE: Colour = [190, 211, 235];

/// Checks that such a result can be drawn.
pub(crate) fn check(dtype: Dtype, shape: &[usize]) -> Result<()> {
    ensure!(
        matches!(shape, [(1..)] | [(1..), (1..)]),
        "--png draws one or two axes with bins in them, but the result has shape {shape:?}"
    );
    ensure!(dtype.kind() != Kind::Complex, "--png cannot draw {dtype}");
    Ok(())
}

/// A PNG of a result that has passed [`check`]. `edges` are those of its first axes.
pub(crate) fn draw(result: &Array, edges: &[&[f64]], is_log: bool) -> Result<Vec<u8>> {
    let number = result.numbers();
    let value = |cell| Some(number(cell)).filter(|x| x.is_finite() && (*x > 0.0 || !is_log));
    let canvas = match result.shape[..] {
        [columns, rows @ (2..)] => map([columns, rows], edges, &value, is_log),
        _ => steps(result.shape[0], edges.first().copied(), &value, is_log),
    };
    canvas.to_png()
}

/// The value of a cell, if it is to be shown.
type Value<'a> = &'a dyn Fn(usize) -> Option<f64>;

fn extent(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    let each = values.map(|value| [value; 2]);
    each.reduce(|[least, greatest], [x, _]| [least.min(x), greatest.max(x)])
}

/// Where a pixel has several bins, the line covers all of their values.
fn steps(count: usize, edges: Option<&[f64]>, value: Value, is_log: bool) -> Canvas {
    let (across, bins) = bins_by_pixel(count, edges, LONGEST);
    let spans = Vec::from_iter(bins.into_iter().map(|bins| extent(bins.filter_map(value))));
    let [mut low, high] = extent(spans.iter().flatten().flatten().copied()).unwrap_or([1.0; 2]);
    // Zero is shown unless that would flatten the line.
    if !is_log && low > 0.0 && low < high / 2.0 {
        low = 0.0;
    }
    let up = Scale::new([low, high], is_log).padded();
    let row = |value| ((up.fraction(value) * STEPS_HEIGHT as f64) as usize).min(STEPS_HEIGHT - 1);
    let ground = if is_log { 0 } else { row(0.0) };

    let mut canvas = Canvas::new([LONGEST, STEPS_HEIGHT]);
    let mut before: Option<[usize; 2]> = None;
    for (x, span) in spans.into_iter().enumerate() {
        let own = span.map(|span| span.map(row));
        if let Some([bottom, top]) = own {
            (bottom.min(ground)..=top.max(ground)).for_each(|y| canvas.plot([x, y], BELOW_LINE));
            // It reaches its neighbour.
            let [low, high] = before.unwrap_or([bottom, top]);
            (bottom.min(high)..=top.max(low)).for_each(|y| canvas.plot([x, y], LINE));
        }
        before = own;
    }
    canvas.frame(across, up);
    canvas
}

/// Where a pixel has several bins, it shows their mean.
fn map(counts: [usize; 2], edges: &[&[f64]], value: Value, is_log: bool) -> Canvas {
    let most = counts[0].max(counts[1]);
    // Bins of a whole number of pixels make no false stripes.
    let longest = if most < LONGEST {
        LONGEST / most * most
    } else {
        LONGEST
    };
    let size = counts.map(|count| match count * longest / most {
        side if side >= SHORTEST => side,
        _ if count < SHORTEST => SHORTEST.next_multiple_of(count),
        _ => SHORTEST,
    });
    let axis = |nth: usize| bins_by_pixel(counts[nth], edges.get(nth).copied(), size[nth]);
    let ((across, columns), (up, rows)) = (axis(0), axis(1));

    let mut means = Vec::new();
    for (x, columns) in columns.iter().enumerate() {
        for (y, rows) in rows.iter().enumerate() {
            let cells = columns
                .clone()
                .flat_map(|column| rows.clone().map(move |row| column * counts[1] + row));
            let mean = cells
                .filter_map(value)
                .zip(1..)
                .fold(None, |mean, (value, nth)| {
                    let share = 1.0 / f64::from(nth);
                    Some(mean.map_or(value, |mean: f64| mean + (value * share - mean * share)))
                });
            means.extend(mean.map(|mean| ([x, y], mean)));
        }
    }
    let range = extent(means.iter().map(|(_, mean)| *mean));
    let scale = Scale::new(range.unwrap_or([1.0; 2]), is_log);
    let colour = |fraction| colorous::VIRIDIS.eval_continuous(fraction).as_array();

    let mut canvas = Canvas::new(size);
    for (place, mean) in means {
        canvas.plot(place, colour(scale.fraction(mean)));
    }
    canvas.frame(across, up);
    canvas.key(scale, colour);
    canvas
}
