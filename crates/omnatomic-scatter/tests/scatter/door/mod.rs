//! The front door: the same lines on every device, wherever the arrays are.

#[cfg(feature = "arrow")]
mod arrow;
#[cfg(feature = "ndarray")]
mod ndarray;
mod nulls;
#[cfg(feature = "gpu")]
mod places;

use omnatomic_scatter::{Options, Reduction, Scatter};
use std::borrow::Cow;
use std::sync::Arc;

const PLAIN: Options = Options::new();

/// One for the CPU, and one for each GPU that this machine can imitate.
fn scatters() -> Vec<Scatter> {
    #[cfg(feature = "gpu")]
    let gpus = crate::gpu::devices().into_iter().skip(1);
    #[cfg(feature = "gpu")]
    let gpus = gpus.map(|device| Scatter::on(&device).unwrap());
    #[cfg(not(feature = "gpu"))]
    let gpus = [];
    std::iter::once(Scatter::new()).chain(gpus).collect()
}

#[test]
fn whatever_holds_a_slice_is_an_array() {
    for mut scatter in scatters() {
        let index: Arc<[u8]> = Arc::new([1, 0, 1]);
        let values = Cow::from(&[1.5, 2.0, 4.0][..]);
        let mut boxed: Box<[f32]> = Box::new([9.0; 2]);
        scatter
            .reduce(Reduction::Sum, &index, &values, &mut boxed, &PLAIN)
            .unwrap();
        assert_eq!(*boxed, [2.0, 5.5]);

        let slice = &mut boxed[..];
        scatter
            .reduce(
                Reduction::Max,
                &&*index,
                &Arc::new(values.to_vec()),
                slice,
                &PLAIN,
            )
            .unwrap();
        assert_eq!(slice, [2.0, 4.0]);

        let mut any = [false; 3];
        scatter
            .reduce(
                Reduction::Max,
                &index,
                &[false, false, true],
                &mut any,
                &PLAIN,
            )
            .unwrap();
        assert_eq!(any, [false, true, false]);
    }
}

#[test]
fn an_index_of_128_bits_keeps_its_high_ones() {
    let far = 1_i128 << 64;
    for mut scatter in scatters() {
        let mut out = [0; 2];
        let mut sum =
            |options| scatter.reduce(Reduction::Sum, &[1, far, 1], &[1, 2, 4], &mut out, &options);
        let error = sum(PLAIN).unwrap_err().to_string();
        assert_eq!(
            error,
            format!("index {far} at position 1 is out of range for 2 bins")
        );
        sum(PLAIN.ignore_index(far)).unwrap();
        assert_eq!(out, [0, 5]);
    }
}

#[test]
fn rows_of_no_columns_are_a_call_that_does_nothing() {
    for mut scatter in scatters() {
        let mut reduce = |reduction, values: &[i32]| {
            scatter.reduce(reduction, &[7, 8], values, &mut [0; 0], &PLAIN.width(0))
        };
        reduce(Reduction::Sum, &[]).unwrap();
        assert!(reduce(Reduction::Sum, &[1]).is_err());
        assert!(reduce(Reduction::Var, &[]).is_err());
    }
}
