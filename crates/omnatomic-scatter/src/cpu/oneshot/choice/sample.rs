//! A look at a few indices, spread over the whole input.

use crate::cpu::oneshot::strategy::Direction;
use crate::cpu::oneshot::window::Window;
use crate::runtime::parallel::spread;

pub(super) struct Sample {
    /// `(row, item)`, in order of row.
    points: Vec<(u32, usize)>,
    /// The share of items whose row is neither popular nor near the one before, so that it is
    /// unlikely to be in cache unless the whole table is.
    pub(super) cold: f64,
    /// The share of the most popular row.
    pub(super) top: f64,
}

impl Sample {
    /// Stands in where the choice cannot depend on the data.
    pub(super) const UNIFORM: Self = Self {
        points: Vec::new(),
        cold: 1.0,
        top: 0.0,
    };

    /// Looks at about `size` items. Rows within `near` of each other count as neighbours.
    pub(super) fn take(window: &Window, size: usize, near: usize) -> Self {
        let places = spread(window.index.len(), size);
        for item in places.clone() {
            window.index.stream().skip(item).advance(0);
        }
        let mut far = 0;
        let mut points: Vec<_> = places
            .filter_map(|item| {
                let row = window.row(item)?;
                let before = window.row(item.saturating_sub(1));
                far +=
                    usize::from(before.is_none_or(|before| before.abs_diff(row) as usize > near));
                Some((row, item))
            })
            .collect();
        if points.is_empty() {
            return Self::UNIFORM;
        }
        points.sort_unstable();
        let (mut alone, mut most) = (0, 0);
        for same in points.chunk_by(|a, b| a.0 == b.0) {
            alone += usize::from(same.len() == 1);
            most = most.max(same.len() - 1);
        }
        let share = |count: usize| count as f64 / points.len() as f64;
        Self {
            cold: share(alone.min(far)),
            top: share(most),
            points,
        }
    }

    /// Whether the sample shows that updates would seldom wait for each other.
    pub(super) fn is_even(&self) -> bool {
        !self.points.is_empty() && self.top < 0.03
    }

    /// Bounds of `parts` ranges of rows that receive about as many items each.
    pub(super) fn cuts(&self, parts: usize, rows: usize) -> Vec<usize> {
        let cut = |part: usize| match self.points.get(part * self.points.len() / parts) {
            _ if part == 0 => 0,
            Some(point) => point.0 as usize,
            None => (rows as u64 * part as u64 / parts as u64) as usize,
        };
        (0..=parts).map(cut).collect()
    }

    /// The share of items outside the range of the thread whose stretch they are in.
    pub(super) fn away(&self, cuts: &[usize], direction: Direction, items: usize) -> f64 {
        let threads = cuts.len() - 1;
        let is_away = |&&(row, item): &&(u32, usize)| {
            let owner = cuts.partition_point(|&cut| cut <= row as usize) - 1;
            !direction.stretch(owner, threads, items).contains(&item)
        };
        self.points.iter().filter(is_away).count() as f64 / self.points.len().max(1) as f64
    }
}
