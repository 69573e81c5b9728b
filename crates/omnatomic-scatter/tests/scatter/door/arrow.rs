//! Arrow's arrays.

use super::{PLAIN, scatters};
use arrow_array::types::Int8Type;
use arrow_array::{Array, BooleanArray, DictionaryArray, Float32Array, Int64Array, StringArray};
use omnatomic_scatter::{Operation, Problem, Reduction, View};

#[test]
fn arrow_arrays_are_grouped_as_in_sql() {
    let keys =
        ["b", "b", "a", "b", "", "a", "b"].map(|key| Some(key).filter(|key| !key.is_empty()));
    let keys = DictionaryArray::<Int8Type>::from_iter(keys).slice(1, 6);
    let values = [64.0, 1.0, 2.0, -1.0, 8.0, 16.0, 32.0].map(|x| Some(x).filter(|&x| x > 0.0));
    let values = Float32Array::from_iter(values).slice(1, 6);
    let flags = [
        None,
        Some(true),
        Some(false),
        Some(true),
        Some(true),
        None,
        Some(false),
    ];
    let flags = BooleanArray::from_iter(flags).slice(1, 6);
    for mut scatter in scatters() {
        let mut means = [0.0; 2];
        scatter
            .reduce(Reduction::Mean, keys.keys(), &values, &mut means, &PLAIN)
            .unwrap();
        assert_eq!(means, [16.5, 9.0]);

        let mut counts = [0_i64; 2];
        scatter
            .reduce_widening(Reduction::Sum, keys.keys(), &flags, &mut counts, &PLAIN)
            .unwrap();
        assert_eq!(counts, [2, 0]);

        let column: &dyn Array = &flags;
        let problem = Problem::by_index(keys.keys(), 2, View::from_arrow(column).unwrap());
        let outputs = &mut [(Operation::Count, (&mut counts).into())];
        scatter.run(&problem, outputs, &PLAIN).unwrap();
        assert_eq!(counts, [3, 1]);

        let whole = Int64Array::from(vec![1, 0, 1]);
        scatter
            .reduce(Reduction::Sum, &whole, &whole, &mut counts, &PLAIN)
            .unwrap();
        assert_eq!(counts, [0, 2]);
    }
}

#[test]
fn arrow_arrays_that_are_no_items_are_refused() {
    assert!(View::from_arrow(&StringArray::from(vec!["a"])).is_err());
    let values = Int64Array::from(vec![Some(1), None]);
    let error = scatters()[0].reduce(Reduction::Sum, &[0], &values, &mut [0; 2], &PLAIN.width(2));
    assert!(error.unwrap_err().to_string().contains("nulls"));
}
