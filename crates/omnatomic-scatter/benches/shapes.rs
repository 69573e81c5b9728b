//! The planner's choice beside every strategy and the serial loop, over many shapes.
//!
//! `cargo bench -p omnatomic-scatter -- [SHAPE]...`, where a shape is
//! `PATTERN,ITEMS,BINS,WIDTH[,i64][,max|argmax|mean|exact|stream][,into][,all|STRATEGY]...`. Times are in
//! microseconds, but those of forced strategies are relative to the planner's choice.

use fastrand::Rng;
use omnatomic_scatter::{Accumulator, Arg, Index, Initial, Options, Reduction, Scatter, Strategy};
use std::hint::black_box;
use std::time::Instant;

fn indices(pattern: &str, items: usize, bins: usize) -> Vec<i64> {
    let mut rng = Rng::with_seed(1);
    let mut bin = |item: usize| match pattern {
        "uniform" | "sorted" => rng.usize(..bins),
        "hot" if rng.u8(..10) > 0 => bins / 2,
        "hot" => rng.usize(..bins),
        "zipf" => {
            let tail = (bins as f64).powf(-0.2);
            let rank = (tail + rng.f64() * (1.0 - tail)).powf(-5.0) as usize;
            rank.wrapping_mul(2_654_435_761) % bins
        }
        "banded" => (item * bins / items + rng.usize(..1000)) % bins,
        "runs" => (item / 10).wrapping_mul(2_654_435_761) % bins,
        "changing" if item < items / 2 => rng.usize(..bins),
        "changing" => 3 % bins,
        _ => panic!("the patterns are uniform, sorted, hot, zipf, banded, runs and changing"),
    };
    let mut index: Vec<i64> = (0..items).map(|item| bin(item) as i64).collect();
    if pattern == "sorted" {
        index.sort_unstable();
    }
    index
}

/// The lower quartile of each contender's times. They take turns, so that all meet the same noise.
fn race(contenders: usize, mut run: impl FnMut(usize)) -> Vec<f64> {
    let mut time = |contender: usize, calls: usize| {
        run(contender);
        let start = Instant::now();
        (0..calls).for_each(|_| run(contender));
        start.elapsed().as_secs_f64() * 1e6 / calls as f64
    };
    let first = time(0, 1);
    let (calls, turns) = (
        (300.0 / first) as usize + 1,
        ((3e4 / first) as usize).clamp(3, 13),
    );
    let mut times = vec![Vec::new(); contenders];
    for _ in 0..turns {
        (0..contenders).for_each(|contender| times[contender].push(time(contender, calls)));
    }
    times
        .iter_mut()
        .for_each(|times| times.sort_by(f64::total_cmp));
    times.iter().map(|times| times[turns / 4]).collect()
}

fn serial<I: Index + Into<i64>>(index: &[I], values: &[f32], width: usize, out: &mut [f32]) {
    if width == 1 {
        let items = index.iter().zip(values);
        return items.for_each(|(&bin, value)| out[bin.into() as usize] += value);
    }
    for (&bin, row) in index.iter().zip(values.chunks_exact(width)) {
        let bin = &mut out[bin.into() as usize * width..][..width];
        bin.iter_mut()
            .zip(row)
            .for_each(|(out, value)| *out += value);
    }
}

fn measure<I: Index + Into<i64>>(
    index: &[I],
    bins: usize,
    width: usize,
    has: impl Fn(&str) -> bool,
) {
    let mut rng = Rng::with_seed(2);
    let values: Vec<f32> = (0..index.len() * width)
        .map(|_| (rng.f64() - 0.5) as f32)
        .collect();
    let mut out = vec![0.0; bins * width];
    let mut positions = vec![0; if has("argmax") { out.len() } else { 0 }];
    let initial = if has("into") {
        Initial::Include
    } else {
        Initial::Ignore
    };
    let options = Options::new()
        .width(width)
        .initial(initial)
        .exact(has("exact"));
    let named = [("max", Reduction::Max), ("mean", Reduction::Mean)];
    let reduction = named
        .iter()
        .find(|named| has(named.0))
        .map_or(Reduction::Sum, |named| named.1);
    let (arg, into) = (has("argmax"), has("into"));
    let forced = Strategy::CPU
        .iter()
        .filter(|strategy| has("all") || has(strategy.name()));
    let strategies: Vec<_> = [None]
        .into_iter()
        .chain(forced.copied().map(Some))
        .collect();
    let mut accumulator =
        has("stream").then(|| Accumulator::new(reduction, bins, &options).unwrap());
    let mut ran = vec![Strategy::Serial; strategies.len()];
    let times = race(1 + strategies.len(), |contender| {
        let Some(nth) = contender.checked_sub(1) else {
            if !into {
                out.fill(0.0);
            }
            return serial(black_box(index), &values, width, black_box(&mut out));
        };
        let options = options.strategy(strategies[nth]);
        if let Some(accumulator) = &mut accumulator {
            let report = accumulator.for_each(0..index.len(), |item, sink| match width {
                1 => sink.add(index[item], values[item]),
                _ => sink.add_row(index[item], values[item * width..][..width].iter().copied()),
            });
            ran[nth] = report.unwrap().strategy;
            return accumulator.finish(&mut out).unwrap();
        }
        let report = match arg {
            true => Scatter::new().arg(Arg::Max, index, &values, &mut positions, &options),
            false => Scatter::new().reduce(reduction, index, &values, &mut out, &options),
        };
        ran[nth] = report.unwrap().strategy;
    });
    let (plain, planned) = (times[0], times[1]);
    print!(
        "loop {plain:9.1} {:>11} {planned:9.1} {:5.2}x |",
        ran[0],
        plain / planned
    );
    for (strategy, time) in ran[1..].iter().zip(&times[2..]) {
        print!(" {strategy:.3} {:4.2}", time / planned);
    }
    println!();
}

fn main() {
    let mut shapes: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    if shapes.is_empty() {
        for items in [100, 3000, 30_000, 300_000, 4_000_000] {
            for (bins, width) in [
                (100, 1),
                (100_000, 1),
                (10_000_000, 1),
                (100_000, 3),
                (10_000, 16),
            ] {
                let patterns = ["uniform", "zipf", "sorted"];
                shapes.extend(
                    patterns.map(|pattern| format!("{pattern},{items},{bins},{width},all")),
                );
            }
        }
    }
    for shape in shapes {
        let words: Vec<&str> = shape.split(',').collect();
        let number = |nth: usize| words[nth].parse::<f64>().unwrap() as usize;
        let (index, has) = (indices(words[0], number(1), number(2)), |word: &str| {
            words.contains(&word)
        });
        print!("{shape:32}");
        if has("i64") {
            measure(&index, number(2), number(3), has);
        } else {
            let index: Vec<i32> = index.iter().map(|&bin| bin as i32).collect();
            measure(&index, number(2), number(3), has);
        }
    }
}
