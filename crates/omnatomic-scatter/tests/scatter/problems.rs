//! Arrays of any rank and strides equal a loop over their elements.

use crate::oracle;
use crate::properties::rounds;
use fastrand::Rng;
use omnatomic_scatter::{
    Dtype, Initial, Operation, Options, Problem, Reduction, Scatter, View, ViewMut,
};

/// An array whose axes lie in any order, with gaps, some of them backwards.
struct Strided {
    memory: Vec<i64>,
    start: usize,
    shape: Vec<usize>,
    strides: Vec<isize>,
}

/// Every place of a shape, in row-major order.
fn places(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |places, &len| {
        places
            .iter()
            .flat_map(|place| (0..len).map(move |n| [&place[..], &[n]].concat()))
            .collect()
    })
}

impl Strided {
    fn new(rng: &mut Rng, shape: &[usize], mut value: impl FnMut(&mut Rng) -> i64) -> Self {
        let (mut axes, tidy) = (Vec::from_iter((0..shape.len()).rev()), rng.u8(..3));
        if tidy == 0 {
            rng.shuffle(&mut axes);
        }
        let (mut strides, mut len, mut start) = (vec![0; shape.len()], 1, 0);
        for (nth, axis) in axes.into_iter().enumerate() {
            let untidy = tidy == 0 || (tidy == 1 && nth > 0);
            len += usize::from(untidy && rng.bool());
            let backwards = untidy && rng.u8(..4) == 0;
            strides[axis] = if backwards {
                -(len as isize)
            } else {
                len as isize
            };
            start += usize::from(backwards) * len * shape[axis].saturating_sub(1);
            len *= shape[axis].max(1);
        }
        Self {
            memory: (0..len).map(|_| value(rng)).collect(),
            start,
            shape: shape.to_vec(),
            strides,
        }
    }

    /// An axis of length 1, or one that it lacks, is broadcast.
    fn offset(&self, place: &[usize]) -> usize {
        let steps = place.iter().zip(&self.shape).zip(&self.strides);
        let steps = steps.map(|((&n, &len), stride)| (n % len) as isize * stride);
        self.start.wrapping_add_signed(steps.sum())
    }

    fn view(&self) -> View<'_> {
        let start = self.memory[self.start..].as_ptr().cast();
        // SAFETY: the strides stay within the memory.
        unsafe { View::from_raw_parts(start, Dtype::I64, &self.shape, &self.strides) }.unwrap()
    }

    fn view_mut(&mut self) -> ViewMut<'_> {
        let start = self.memory.as_mut_ptr().wrapping_add(self.start).cast();
        // SAFETY: the strides stay within the memory, and name no element twice.
        unsafe { ViewMut::from_raw_parts(start, Dtype::I64, &self.shape, &self.strides) }.unwrap()
    }
}

#[test]
fn any_rank_dim_strides_and_index_equal_a_loop() {
    let rng = &mut Rng::with_seed(1);
    let mut operations = Operation::ALL.to_vec();
    operations.retain(|operation| operation.takes(Dtype::I64));
    for round in 0..150 * rounds() {
        let mut shape: Vec<usize> = (0..rng.usize(1..5))
            .map(|_| rng.choice([0, 1, 1, 2, 2, 3, 3, 4, 5]).unwrap())
            .collect();
        let (dim, bins) = (rng.usize(..shape.len()), rng.usize(1..5));
        if round % 20 == 0 {
            // Slices that are large enough to run by themselves.
            shape[dim] = 2100 / shape[dim + 1..].iter().product::<usize>().max(1) + 1;
        }
        let index_shape: Vec<usize> = match rng.bool() || shape.len() == 1 {
            true => vec![shape[dim]],
            false => shape[..rng.usize(2..=shape.len())]
                .iter()
                .map(|&len| if rng.u8(..3) == 0 { 1 } else { len })
                .collect(),
        };
        let index = Strided::new(rng, &index_shape, |rng| rng.i64(-1..bins as i64));
        let values = Strided::new(rng, &shape, |rng| rng.i64(-99..99));
        let mut out_shape = shape.clone();
        out_shape[dim] = bins;

        let operation = rng.choice(&operations).copied().unwrap();
        let initials = match operation {
            Operation::Arg(_) => &[Initial::Ignore, Initial::Exclude][..],
            _ => &[Initial::Ignore, Initial::Exclude, Initial::Include],
        };
        let initial = rng.choice(initials).copied().unwrap();
        let mut out = Strided::new(rng, &out_shape, |rng| rng.i64(0..99));
        let mut expected = out.memory.clone();
        let mut lines = shape.clone();
        lines[dim] = 1;
        for mut place in places(&lines) {
            let (mut items, mut line_bins, mut line) = (Vec::new(), Vec::new(), Vec::new());
            for item in 0..shape[dim] {
                place[dim] = item;
                let at = if index_shape.len() == 1 {
                    index.offset(&[item])
                } else {
                    index.offset(&place)
                };
                if let Ok(bin) = usize::try_from(index.memory[at]) {
                    items.push(item as i64);
                    line_bins.push(bin);
                    line.push(values.memory[values.offset(&place)]);
                }
            }
            let offsets = Vec::from_iter((0..bins).map(|bin| {
                place[dim] = bin;
                out.offset(&place)
            }));
            let (mut results, input) = (
                Vec::from_iter(offsets.iter().map(|&at| expected[at])),
                (&line_bins[..], &line[..], 1),
            );
            match oracle::plain(operation) {
                Operation::Reduce(reduction) => {
                    oracle::reduce(reduction, input, initial, &mut results)
                }
                Operation::Arg(arg) => {
                    oracle::arg(arg, input, initial, &mut results);
                    (0..bins)
                        .filter(|bin| line_bins.contains(bin))
                        .for_each(|bin| results[bin] = items[results[bin] as usize]);
                }
                Operation::Count => oracle::reduce(
                    Reduction::Sum,
                    (&line_bins, &vec![1; line.len()], 1),
                    initial,
                    &mut results,
                ),
                _ => unimplemented!("the oracle lacks {operation}"),
            }
            offsets
                .into_iter()
                .zip(results)
                .for_each(|(at, result)| expected[at] = result);
        }

        let problem = Problem::by_index(index.view(), bins, values.view()).dim(dim);
        let options = Options::new().initial(initial).ignore_index(-1);
        Scatter::new()
            .run(&problem, &mut [(operation, out.view_mut())], &options)
            .unwrap();
        assert_eq!(out.memory, expected, "{operation:?} of {problem:?}");
    }
}

#[test]
fn heads_are_runs_of_each_slice_s_own_columns() {
    let values: Vec<i32> = (1..=8).collect();
    let problem = Problem::by_offsets(
        crate::vector(&[0, 3]),
        View::new(&values, &[2, 2, 2]).unwrap(),
    )
    .dim(1)
    .sources(crate::vector(&[1, 0, 1]))
    .weights(View::new(&[1, 100, 10, 1000, 0, 0], &[3, 2]).unwrap());
    let sums = crate::run(&problem, Reduction::Sum, &[0], Options::new()).unwrap();
    assert_eq!(sums, [13, 2400, 57, 6800]);
}
