//! `ExactSum` against sums whose true value is known another way.

mod common;

use common::Rng;
use omnatomic::ExactSum;
use omnatomic::value::ExactFloat;

fn sum<T: ExactFloat>(values: &[T]) -> T {
    let total = ExactSum::new();
    values.iter().for_each(|&x| total.add(x));
    total.value()
}

macro_rules! floats {
    ($($ty:ident)*) => {$(mod $ty {
        use super::*;

        const WIDTH: u32 = 8 * size_of::<$ty>() as u32;

        fn any_finite(rng: &mut Rng) -> $ty {
            std::iter::repeat_with(|| <$ty>::from_bits(rng.bits(WIDTH) as _)).find(|x| x.is_finite()).unwrap()
        }

        // The hardware rounds one addition correctly, to overflow and through the subnormals.
        #[test]
        fn two_addends_round_as_ieee_addition_does() {
            let mut rng = Rng::new(1);
            for _ in 0..5000 {
                let a = any_finite(&mut rng);
                let near = a * (rng.below(7) as $ty - 3.0) / (1_u64 << rng.below(60)) as $ty;
                for b in [any_finite(&mut rng), near] {
                    assert_eq!(sum(&[a, b]).to_bits(), (a + b + 0.0).to_bits(), "{a:e} + {b:e}");
                }
            }
        }

        // So does its conversion of an integer.
        #[test]
        fn many_addends_round_once_in_any_order_and_grouping() {
            let mut rng = Rng::new(2);
            for _ in 0..200 {
                let scale = (2.0 as $ty).powi(rng.below(100) as i32 - 120);
                let whole: Vec<_> = (0..rng.below(600))
                    .map(|_| (rng.below(1 << <$ty>::MANTISSA_DIGITS) as i128 * [1, 1, -1][rng.below(3) as usize]) << rng.below(50))
                    .collect();
                let mut values: Vec<_> = whole.iter().map(|&n| n as $ty * scale).collect();
                // Pairs that cancel, from all over the range.
                values.extend((0..20).map(|_| any_finite(&mut rng)).flat_map(|x| [x, -x]));
                rng.shuffle(&mut values);

                let parts = [ExactSum::new(), ExactSum::new()];
                values.iter().for_each(|&x| parts[rng.below(2) as usize].add(x));
                parts[0].merge(&parts[1]);
                let expected = whole.iter().sum::<i128>() as $ty * scale;
                assert_eq!([sum(&values), parts[0].value()], [expected; 2]);
            }
        }

        #[test]
        fn the_least_subnormal_breaks_a_tie() {
            let (half_step, tiny) = (<$ty>::EPSILON / 2.0, <$ty>::from_bits(1));
            assert_eq!(sum(&[1.0, half_step]), 1.0);
            assert_eq!(sum(&[1.0, half_step, tiny]), 1.0 + <$ty>::EPSILON);
            assert_eq!(sum(&[-1.0, -half_step, -tiny]), -1.0 - <$ty>::EPSILON);
        }

        #[test]
        fn it_holds_two_to_the_42_of_the_largest_addend() {
            for largest in [<$ty>::MAX, <$ty>::MIN] {
                let (up, down) = (ExactSum::new(), ExactSum::new());
                up.add(largest);
                down.add(-largest);
                for _ in 0..42 {
                    up.merge(&up);
                    down.merge(&down);
                    assert_eq!(up.value(), largest * 2.0);
                }
                up.add(3.0);
                up.merge(&down);
                assert_eq!(up.value(), 3.0);
            }
        }

        #[test]
        fn infinities_and_nan_behave_as_in_ieee_addition() {
            let infinity = <$ty>::INFINITY;
            assert_eq!(sum(&[infinity, <$ty>::MIN, infinity]), infinity);
            assert_eq!(sum(&[1.0, -infinity]), -infinity);
            assert!(sum(&[infinity, -infinity]).is_nan());
            assert!(sum(&[1.0, -<$ty>::NAN]).is_nan());
        }

        #[test]
        fn a_clone_keeps_the_sum_and_clear_empties_it() {
            let total = ExactSum::<$ty>::default();
            total.add(-2.5);
            let finite = total.clone();
            total.add(<$ty>::NAN);
            assert!(total.clone().value().is_nan());
            total.clear();
            assert_eq!((finite.value(), total.value().to_bits()), (-2.5, 0));
        }
    })*};
}

floats!(f32 f64);

#[test]
fn a_small_addend_survives_between_two_that_cancel() {
    for values in [[1e8_f32, 1.0, -1e8], [1.0, 1e8, -1e8], [-1e8, 1e8, 1.0]] {
        assert_eq!(sum(&values), 1.0);
    }
}

#[test]
fn the_layout_is_as_documented() {
    assert_eq!(
        (
            size_of::<ExactSum<f32>>(),
            size_of::<ExactSum<f64>>(),
            align_of::<ExactSum<f32>>()
        ),
        (80, 536, 8)
    );
}
