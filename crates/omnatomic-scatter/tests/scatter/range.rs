//! A result that is in range does not leave the range on its way, and one that is not is an error.

use crate::{assert_same, choices, pool};
use omnatomic_scatter::{
    Accumulator, Arg, Complex, Element, Error, Initial, Options, Plan, Reduction, Scatter, bf16,
    f16,
};

const PLAIN: Options = Options::new();

/// Reduces `column` into the last column of the last bin, on every path. The others get ones.
/// `own` takes part.
fn on_every_path<T: Element>(reduction: Reduction, column: &[T], own: Option<T>, expected: T) {
    let one = T::from_double(1.0);
    for [bins, width] in [[2, 1], [2, 5], [column.len() + 3, 1]] {
        let index = vec![bins as u32 - 1; column.len()];
        let mut values = vec![one; column.len() * width];
        for (row, &value) in values.chunks_mut(width).zip(column) {
            row[width - 1] = value;
        }
        let initials: &[_] = match own {
            Some(_) => &[Initial::Include],
            None => &[Initial::Ignore, Initial::Exclude],
        };
        for &initial in initials {
            let options = PLAIN.width(width).initial(initial);
            let check = |path: &dyn std::fmt::Debug, run: &mut dyn FnMut(&mut [T])| {
                let mut out = vec![one; bins * width];
                out[bins * width - 1] = own.unwrap_or(T::from_double(7.0));
                run(&mut out);
                let context = (path, bins, options);
                assert_same(&out[bins * width - 1..], &[expected], &context);
                if width > 1 && reduction != Reduction::Sum {
                    assert_same(&out[width..][..1], &[one], &context);
                }
            };
            let threads = pool(3);
            for strategy in choices() {
                let options = options.strategy(strategy);
                check(&strategy, &mut |out| {
                    let run = || Scatter::new().reduce(reduction, &index, &values, out, &options);
                    threads.install(run).unwrap();
                });
                check(&("accumulated", strategy), &mut |out| {
                    let mut accumulator = Accumulator::new(reduction, bins, &options).unwrap();
                    let run = || {
                        accumulator.for_each(0..index.len(), |item, sink| {
                            let row = &values[item * width..][..width];
                            sink.add_row(index[item], row.iter().copied());
                        })
                    };
                    threads.install(run).unwrap();
                    accumulator.finish(out).unwrap();
                });
            }
        }
    }
}

fn runs<T: Copy>(parts: &[(T, usize)]) -> Vec<T> {
    let repeated = |&(value, count): &(T, usize)| vec![value; count];
    parts.iter().flat_map(repeated).collect()
}

#[test]
fn a_mean_of_f64_does_not_overflow() {
    use Reduction::Mean;
    let large = 2f64.powi(1023);
    on_every_path(Mean, &[1e308, 1e308], None, 1e308);
    on_every_path(Mean, &[f64::MAX], Some(f64::MAX), f64::MAX);
    on_every_path(Mean, &[large; 300], None, large);
    let cancelling = runs(&[(large, 2), (-large, 1), (0.0, 1)]);
    on_every_path(Mean, &cancelling, None, large / 4.0);
    on_every_path(Mean, &[large, large, f64::NAN], None, f64::NAN);
    on_every_path(Mean, &[large, f64::INFINITY], None, f64::INFINITY);
    on_every_path(Mean, &[5e-324; 2], None, 5e-324);

    // The parts of a very long bin are merged at the end.
    let mut mean = [0.0];
    let hub = Plan::from_offsets(&[0, 20_000], 20_000).unwrap();
    hub.reduce(Mean, &vec![large; 20_000], &mut mean, &PLAIN)
        .unwrap();
    assert_eq!(mean, [large]);
}

#[test]
fn an_accumulator_forgets_its_large_values() {
    let mut means = Accumulator::new(Reduction::Mean, 1, &PLAIN).unwrap();
    for value in [1e308, 3.0] {
        let mut mean = [0.0];
        means.for_each(0..2, |_, sink| sink.add(0, value)).unwrap();
        means.finish(&mut mean).unwrap();
        assert_eq!(mean, [value]);
    }
}

#[test]
fn a_sum_of_f32_does_not_overflow_in_one_threads_share() {
    let large = 2f32.powi(126);
    for count in [6, 200] {
        let column = runs(&[(large, count + 1), (-large, count)]);
        on_every_path(Reduction::Sum, &column, None, large);
        on_every_path(Reduction::Sum, &column, Some(large), 2.0 * large);
    }
}

#[test]
fn a_product_neither_overflows_nor_underflows_on_its_way() {
    use Reduction::Prod;
    let large = 2f32.powi(100);
    on_every_path(Prod, &[large, large, -3.0 / large], None, -3.0 * large);
    on_every_path(Prod, &[1.0 / large, 3.0 / large], Some(large), 3.0 / large);
    // A subnormal on the way would lose the last bit.
    let odd = 1.0 + f32::EPSILON;
    let dipping = [odd / large, 2f32.powi(-40), large];
    on_every_path(Prod, &dipping, None, odd * 2f32.powi(-40));
    on_every_path(Prod, &runs(&[(large, 150), (1.0 / large, 150)]), None, 1.0);
    on_every_path(Prod, &[large, large, -0.0], None, -0.0);
    on_every_path(Prod, &[1e-45, 3.0], None, 3.0 * 1e-45_f32);
    on_every_path(Prod, &[large, -large], None, f32::NEG_INFINITY);
    on_every_path(Prod, &[f32::INFINITY, 0.0], None, f32::NAN);

    let halves = [large, large, 1.0 / large].map(bf16::from_f32);
    on_every_path(Prod, &halves, None, halves[0]);
    let large = 2f64.powi(1000);
    on_every_path(Prod, &[large, large, 5e-324], None, large * 2f64.powi(-74));
}

#[test]
fn a_weighted_sum_does_not_wrap_into_its_output() {
    fn sum<T: Element>(values: &[T], weights: &[T], own: T) -> Result<T, Error> {
        let plan = Plan::from_offsets(&[0, values.len()], values.len())?;
        let plan = plan.with_weights(weights, 1)?;
        let mut out = [own];
        plan.reduce(
            Reduction::Sum,
            values,
            &mut out,
            &PLAIN.initial(Initial::Include),
        )?;
        Ok(out[0])
    }
    // Each sum is 2^64, or -2^64.
    let is_refused = |error| matches!(error, Some(Error::Overflow { .. }));
    assert!(is_refused(sum(&[i32::MIN; 4], &[i32::MIN; 4], 0).err()));
    assert!(is_refused(sum(&[1 << 30; 8], &[i32::MIN; 8], 0).err()));
    assert!(is_refused(sum(&[1u32 << 31; 4], &[1 << 31; 4], 0).err()));
    assert!(is_refused(
        sum(&[1u32 << 31; 1024], &[1 << 23; 1024], 0).err()
    ));

    let cancelling = runs(&[(i32::MAX, 6), (-i32::MAX, 6), (-3, 1)]);
    let weights = runs(&[(i32::MAX, 12), (5, 1)]);
    assert_eq!(sum(&cancelling, &weights, 1).unwrap(), -14);
    assert_eq!(sum(&[1, 0], &[u32::MAX - 1, 9], 1).unwrap(), u32::MAX);
}

#[test]
fn integers_that_do_not_fit_a_float_are_an_error() {
    fn of<O: Element>(
        reduction: Reduction,
        count: usize,
        old: [O; 2],
        options: Options,
    ) -> Option<[O; 2]> {
        let mut out = old;
        let (index, values) = (vec![0; count], vec![128u8; count]);
        match Scatter::new().reduce_widening(reduction, &index, &values, &mut out, &options) {
            Ok(_) => Some(out),
            Err(error) => {
                assert!(matches!(error, Error::Overflow { .. }) && out == old);
                None
            }
        }
    }
    let halves = |numbers: [f32; 2]| numbers.map(f16::from_f32);
    let old = halves([1.0, f32::INFINITY]);
    for options in [PLAIN, PLAIN.exact(true), PLAIN.initial(Initial::Exclude)] {
        assert_eq!(of(Reduction::Sum, 512, old, options), None);
        assert_eq!(
            of(Reduction::Sum, 511, old, options).unwrap()[0].to_f32(),
            65_408.0
        );
    }
    // An infinity that was there already is no overflow.
    let update = PLAIN.initial(Initial::Include);
    assert_eq!(
        of(Reduction::Sum, 1, old, update),
        Some(halves([129.0, f32::INFINITY]))
    );
    assert_eq!(of(Reduction::Prod, 3, old, PLAIN), None);
    for count in [19, 200] {
        assert_eq!(of(Reduction::Prod, count, [0f32; 2], PLAIN), None);
    }
    assert_eq!(
        of(Reduction::Prod, 18, [0f32; 2], PLAIN),
        Some([2f32.powi(126), 1.0])
    );
}

#[test]
fn an_exact_sum_of_integers_is_rounded_once_to_a_half() {
    // 2049 lies midway between two halves, and an `f32` would lose what tips it.
    let values = runs(&[(128u8, 16), (1, 1)]);
    let mut out = [f16::from_f32(1e-5)];
    let options = PLAIN.exact(true).initial(Initial::Include);
    Scatter::new()
        .reduce_widening(Reduction::Sum, &[0; 17], &values, &mut out, &options)
        .unwrap();
    assert_eq!(out[0].to_f32(), 2050.0);
}

#[test]
fn a_sparse_update_of_narrow_integers_is_whole_or_not_at_all() {
    let index = [700, 3, -1, 700, 700];
    for (initial, own) in [(Initial::Include, 5), (Initial::Exclude, 0)] {
        let update = |values: [i32; 5]| {
            let mut out = vec![5; 1000];
            let options = PLAIN.initial(initial).ignore_index(-1);
            let result = Scatter::new().reduce(Reduction::Sum, &index, &values, &mut out, &options);
            (result.is_ok(), [out[3], out[700], out[4]])
        };
        assert_eq!(update([-9, 2, 99, 1, 1]), (true, [own + 2, own - 7, 5]));
        let most = i32::MAX;
        assert_eq!(
            update([most, 2, 0, 9, -most]),
            (true, [own + 2, own + 9, 5])
        );
        assert_eq!(update([most, 2, 0, 1, 0]), (false, [5; 3]));
        assert_eq!(update([-most, 2, 0, -9, 0]), (false, [5; 3]));
    }
}

#[test]
fn an_accumulator_takes_truths_and_complex_numbers() {
    fn of<T: Element>(reduction: Reduction, values: &[T]) -> Result<[T; 2], Error> {
        let mut accumulator = Accumulator::new(reduction, 2, &PLAIN)?;
        accumulator.for_each(0..values.len(), |item, sink| sink.add(1, values[item]))?;
        let mut out = [T::default(); 2];
        accumulator.finish(&mut out).map(|()| out)
    }
    assert_eq!(of(Reduction::Min, &[true, false]).unwrap(), [true, false]);
    assert_eq!(of(Reduction::Max, &[true, false]).unwrap(), [false, true]);
    assert_eq!(of(Reduction::Sum, &[true, false]).unwrap(), [false, true]);
    assert!(matches!(
        of(Reduction::Sum, &[true, true]),
        Err(Error::Overflow { .. })
    ));

    let numbers = [Complex::new(1.0, 1e308), Complex::new(4.0, 1e308)];
    let means = [Complex::new(0.0, 0.0), Complex::new(2.5, 1e308)];
    assert_eq!(of(Reduction::Mean, &numbers).unwrap(), means);
    let mut lasts = Accumulator::arg(Arg::Last, 2, &PLAIN).unwrap();
    lasts
        .for_each(0..2, |item, sink| sink.add(1, numbers[item]))
        .unwrap();
    let mut positions = [9; 2];
    lasts.finish(&mut positions).unwrap();
    assert_eq!(positions, [-1, 1]);
    assert!(matches!(
        of(Reduction::Max, &numbers),
        Err(Error::Dtype { .. })
    ));
}

#[test]
fn a_fill_is_any_real_element() {
    let sums = |options: Options| {
        let mut out = [Complex::new(9f32, 9.0)];
        let result = Scatter::new().reduce(Reduction::Sum, &[0u32; 0], &[], &mut out, &options);
        result.map(|_| out[0])
    };
    assert_eq!(sums(PLAIN.fill(true)).unwrap(), Complex::new(1.0, 0.0));
    let real = Complex::new(2.5, 0.0);
    assert_eq!(sums(PLAIN.fill(real)).unwrap(), real);
    assert!(matches!(
        sums(PLAIN.fill(Complex::new(2.5, 1.0))),
        Err(Error::Unsupported(_))
    ));
}
