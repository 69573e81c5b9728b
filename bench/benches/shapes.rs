//! The CPU planner's choice beside the serial loop and each forced strategy, over many shapes.
//!
//! Words after `--` are shapes to run instead of the usual ones:
//! `PATTERN,ITEMS,BINS,WIDTH[,i64][,OPERATION][,exact][,stream][,into][,all|STRATEGY]...`

use anyhow::{Context, Result, bail};
use omnatomic_benches::peers::Items;
use omnatomic_benches::report::{Row, Suite};
use omnatomic_benches::timing::{Method, timed};
use omnatomic_benches::workloads::{Generator, Pattern};
use omnatomic_scatter::{
    Accumulator, Index, Initial, Operation, Options, Reduction, Scatter, Strategy,
};
use std::collections::BTreeMap;
use std::hint::black_box;

const PATTERNS: [&str; 3] = ["uniform", "zipf", "sorted"];
const ITEMS: [usize; 5] = [100, 3000, 30_000, 300_000, 4_000_000];
/// Bins and width.
const TABLES: [&str; 5] = ["100,1", "100000,1", "10000000,1", "100000,3", "10000,16"];

#[derive(Clone, Copy)]
enum Contender {
    Loop,
    Forced(Option<Strategy>),
}

/// One shape's arrays, and the call to make on them.
struct Case<'a, I> {
    items: Items<'a, I>,
    operation: Operation,
    options: Options,
    into: bool,
    accumulator: Option<Accumulator<f32>>,
    out: Vec<f32>,
    positions: Vec<i64>,
}

impl<I: Index + Into<i64>> Case<'_, I> {
    /// Returns the strategy that ran.
    fn run(&mut self, contender: Contender) -> Result<Strategy> {
        let Items {
            index,
            values,
            width,
        } = self.items;
        let out = &mut self.out[..];
        let Contender::Forced(strategy) = contender else {
            match self.into {
                true => black_box(self.items).add_to(black_box(out)),
                false => black_box(self.items).serial(black_box(out)),
            }
            return Ok(Strategy::Serial);
        };
        if let Some(accumulator) = &mut self.accumulator {
            let report = accumulator.for_each(0..index.len(), |item, sink| match width {
                1 => sink.add(index[item], values[item]),
                _ => sink.add_row(index[item], values[item * width..][..width].iter().copied()),
            })?;
            accumulator.finish(out)?;
            return Ok(report.strategy);
        }
        let options = &self.options.strategy(strategy);
        let mut scatter = Scatter::new();
        let report = match self.operation {
            Operation::Reduce(reduction) => scatter.reduce(reduction, index, values, out, options),
            Operation::Arg(arg) => scatter.arg(arg, index, values, &mut self.positions, options),
            other => bail!("{other} is not timed here"),
        };
        Ok(report?.strategy)
    }

    /// The microseconds of one call, among so many that follow another and so find a warm cache.
    fn sample(&mut self, contender: Contender, calls: usize) -> Result<f64> {
        self.run(contender)?;
        let (ran, ms) = timed(|| (0..calls).try_for_each(|_| self.run(contender).map(drop)));
        ran.map(|()| ms * 1e3 / calls as f64)
    }
}

fn measure<I: Index + Into<i64>>(
    index: &[I],
    bins: usize,
    width: usize,
    words: &[&str],
) -> Result<Row> {
    // Not the pattern, which may be named like a strategy.
    let has = |word| words[1..].contains(&word);
    let mut generator = Generator::new(2);
    let values = Vec::from_iter((0..index.len() * width).map(|_| generator.normal()));
    let named = words.iter().find_map(|word| word.parse().ok());
    let operation = named.unwrap_or(Operation::Reduce(Reduction::Sum));
    let initial = if has("into") {
        Initial::Include
    } else {
        Initial::Ignore
    };
    let options = Options::new()
        .width(width)
        .initial(initial)
        .exact(has("exact"));
    let mut case = Case {
        items: Items {
            index,
            values: &values,
            width,
        },
        operation,
        options,
        into: has("into"),
        accumulator: match operation {
            Operation::Reduce(reduction) if has("stream") => {
                Some(Accumulator::new(reduction, bins, &options)?)
            }
            _ => None,
        },
        out: vec![0.0; bins * width],
        // Its pages exist only once they are written.
        positions: vec![0; bins * width],
    };

    let forced = Strategy::CPU.iter().copied();
    let forced = Vec::from_iter(forced.filter(|strategy| has("all") || has(strategy.name())));
    let mut contenders = vec![Contender::Loop, Contender::Forced(None)];
    contenders.extend(forced.iter().map(|&each| Contender::Forced(Some(each))));
    // A sample lasts 300 µs or more, and a slow shape has fewer.
    let first = case.sample(Contender::Loop, 1)?.max(0.01);
    let calls = (300.0 / first) as usize + 1;
    let method = Method::warm(((3e4 / first) as usize).clamp(3, 13));
    let samples = method.race(&contenders, |&contender| case.sample(contender, calls))?;

    let mut notes = BTreeMap::from([("chosen", case.run(Contender::Forced(None))?.name().into())]);
    for (strategy, samples) in forced.iter().zip(&samples[2..]) {
        notes.insert(strategy.name(), samples.median().into());
    }
    Ok(Row {
        table: "One-shot calls by shape, and with each strategy forced, in microseconds",
        workload: words.join(","),
        ours: samples[1].median(),
        peers: [("serial loop", samples[0].median())].into(),
        notes,
    })
}

fn row(shape: &str) -> Result<Row> {
    let words = Vec::from_iter(shape.split(','));
    let [pattern, items, bins, width, ..] = words[..] else {
        bail!("a shape starts with PATTERN,ITEMS,BINS,WIDTH");
    };
    let pattern = match pattern {
        "zipf" => Pattern::Zipf(1.2),
        "runs" => Pattern::Runs {
            length: 10,
            hot_percent: 0,
            hot_bins: 1,
        },
        plain => serde_json::from_value(plain.into())?,
    };
    // As floats, so that 1e6 reads.
    let number = |word: &str| word.parse::<f64>().map(|number| number as usize);
    let bins = number(bins)?;
    let width = number(width)?;
    let index = Generator::new(1)
        .index(pattern, number(items)?, bins)?
        .into_iter();
    match words.contains(&"i64") {
        true => measure(&Vec::from_iter(index.map(i64::from)), bins, width, &words),
        false => measure(
            &Vec::from_iter(index.map(|bin| bin as i32)),
            bins,
            width,
            &words,
        ),
    }
}

fn main() -> Result<()> {
    let mut suite = Suite::from_args();
    let mut shapes = suite.words.clone();
    if shapes.is_empty() {
        for items in &ITEMS[..suite.count(ITEMS.len())] {
            for table in &TABLES[..suite.count(TABLES.len())] {
                shapes.extend(PATTERNS.map(|pattern| format!("{pattern},{items},{table},all")));
            }
        }
    }
    for shape in shapes {
        suite.report(row(&shape).with_context(|| format!("in shape {shape}"))?);
    }
    Ok(())
}
