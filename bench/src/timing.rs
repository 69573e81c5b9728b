//! The one method: warm up, take turns, and keep the median.

use anyhow::Result;
use std::hint::black_box;
use std::time::Instant;

/// How often each contender runs.
#[derive(Clone, Copy)]
pub struct Method {
    /// The first turns, which do not count.
    pub warm_ups: usize,
    /// The turns that count. There must be one.
    pub turns: usize,
}

impl Method {
    /// So many turns, after one to warm up.
    pub const fn turns(turns: usize) -> Self {
        Self { warm_ups: 1, turns }
    }

    /// So many turns, with no warm-up.
    pub const fn warm(turns: usize) -> Self {
        Self { warm_ups: 0, turns }
    }

    /// Each contender's samples. They take turns, so that a busy moment or a drifting clock favours none.
    pub fn race<C>(
        self,
        contenders: &[C],
        mut sample: impl FnMut(&C) -> Result<f64>,
    ) -> Result<Vec<Samples>> {
        let mut samples = vec![Samples(Vec::new()); contenders.len()];
        for turn in 0..self.warm_ups + self.turns {
            for (contender, samples) in contenders.iter().zip(&mut samples) {
                let figure = sample(contender)?;
                if turn >= self.warm_ups {
                    samples.0.push(figure);
                }
            }
        }
        Ok(samples)
    }

    /// The median figure of a contender that runs alone, and so finds its own data in the cache.
    pub fn median(self, mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
        Ok(self.race(&[()], |()| sample())?[0].median())
    }

    /// The median milliseconds of `work`, run alone.
    pub fn median_ms<R>(self, mut work: impl FnMut() -> R) -> f64 {
        let median = self.median(|| Ok(timed(|| _ = black_box(work())).1));
        median.expect("no sample fails")
    }
}

/// One contender's figures, in the order of the turns.
#[derive(Clone, serde::Serialize)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    /// The middle figure, or the mean of the middle two.
    pub fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
    }
}

/// What `work` returns, and the milliseconds that it took.
pub fn timed<R>(work: impl FnOnce() -> R) -> (R, f64) {
    let start = Instant::now();
    let result = work();
    (result, start.elapsed().as_secs_f64() * 1e3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contenders_alternate_and_the_warm_up_does_not_count() {
        let mut figures = [900.0, 900.0, 4.0, 30.0, 1.0, 10.0].into_iter();
        let mut order = String::new();
        let samples = Method::turns(2).race(&['a', 'b'], |&name| {
            order.push(name);
            Ok(figures.next().unwrap())
        });
        let medians = Vec::from_iter(samples.unwrap().iter().map(Samples::median));
        assert_eq!(order, "ababab");
        assert_eq!(medians, [2.5, 20.0]);
        assert_eq!(Samples(vec![9.0, 1.0, 2.0]).median(), 2.0);
    }
}
