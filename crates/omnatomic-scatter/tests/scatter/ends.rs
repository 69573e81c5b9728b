//! What is particular to first and last. The oracle checks them with the other reductions.

use crate::{choices, run, vector};
use omnatomic_scatter::Reduction::{First, Last};
use omnatomic_scatter::{
    Accumulator, Arg, Complex, Dtype, Error, Initial, Options, Problem, Scatter, View, ViewMut,
};

const PLAIN: Options = Options::new();

#[test]
fn a_nan_keeps_its_bits() {
    // Signalling, and negative with a payload.
    let bits = [0x7f80_0001, 0, 0xffc1_2345];
    let values = bits.map(f32::from_bits);
    let problem = Problem::by_index(vector(&[0; 3]), 1, vector(&values));
    for strategy in choices() {
        let of = |end| run(&problem, end, &[9f32], PLAIN.strategy(strategy)).unwrap()[0].to_bits();
        assert_eq!([of(First), of(Last)], [bits[0], bits[2]]);
    }
}

#[test]
fn the_old_value_comes_before_all_items() {
    let problem = Problem::by_index(vector(&[0, 0]), 2, vector(&[1, 2]));
    let of = |end, initial| run(&problem, end, &[7, 8], PLAIN.initial(initial)).unwrap();
    assert_eq!(of(First, Initial::Include), [7, 8]);
    assert_eq!(of(Last, Initial::Include), [2, 8]);
    assert_eq!(of(First, Initial::Exclude), [1, 8]);
    let included = run(
        &problem,
        Arg::First,
        &[7_i64],
        PLAIN.initial(Initial::Include),
    );
    assert!(matches!(included, Err(Error::Unsupported(_))));
}

#[test]
fn any_byte_but_zero_is_true() {
    let bytes = View::from_bytes(&[7, 0, 0, 255], Dtype::Bool, &[4]).unwrap();
    let problem = Problem::by_index(vector(&[0, 0, 1, 1]), 2, bytes);
    for strategy in choices() {
        let of = |end| run(&problem, end, &[false], PLAIN.strategy(strategy)).unwrap();
        assert_eq!(bytemuck::cast_slice::<_, u8>(&of(First)), [1, 0]);
        assert_eq!(bytemuck::cast_slice::<_, u8>(&of(Last)), [0, 1]);
    }
}

#[test]
fn a_complex_number_has_one_position() {
    let values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0_f32].map(|x| Complex::new(x, -x));
    let problem = Problem::by_index(vector(&[1, -1, 1]), 2, View::new(&values, &[3, 2]).unwrap());
    let zero = Complex::new(0.0, 0.0);
    for strategy in choices() {
        let options = PLAIN.strategy(strategy).ignore_index(-1);
        let last = run(&problem, Last, &values[..1], options).unwrap();
        assert_eq!(last, [zero, zero, values[4], values[5]]);
        let wider = run(&problem, First, &[Complex::new(9f64, 9.0)], options.fill(7)).unwrap();
        assert_eq!(
            wider[1..3],
            [Complex::new(7.0, 0.0), Complex::new(1.0, -1.0)]
        );
        assert_eq!(
            run(&problem, Arg::Last, &[9_i64], options).unwrap(),
            [-1, -1, 2, 2]
        );
        assert_eq!(
            run(&problem, Arg::First, &[9_i64], options.fill(3)).unwrap(),
            [3, 3, 0, 0]
        );
    }
}

#[test]
fn a_value_and_its_position_are_made_together() {
    let problem = Problem::by_index(vector(&[2, 0, 2, 0]), 3, vector(&[10, 20]))
        .sources(vector(&[0, 0, 1, 1]))
        .weights(vector(&[1, 2, 3, 4]));
    let mut values = [0; 3];
    let mut positions = [0_i64; 3];
    let outputs = &mut [
        (
            Arg::Last.into(),
            ViewMut::new(&mut positions, &[3]).unwrap(),
        ),
        (Last.into(), ViewMut::new(&mut values, &[3]).unwrap()),
    ];
    Scatter::new()
        .run(&problem, outputs, &PLAIN.fill(5))
        .unwrap();
    assert_eq!(values, [80, 5, 60]);
    assert_eq!(positions, [3, -1, 2]);
}

#[test]
fn an_accumulator_refuses_to_guess_an_order() {
    for end in [First, Last] {
        let refused = Accumulator::<f32>::new(end, 1, &PLAIN);
        assert!(matches!(refused, Err(Error::Unsupported(why)) if why.contains("no order")));
    }
}
