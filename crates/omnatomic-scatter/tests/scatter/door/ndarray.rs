//! `ndarray`'s arrays.

use super::{PLAIN, scatters};
use ndarray::{Array2, array, s};
use omnatomic_scatter::{Arg, Reduction};

#[test]
fn ndarray_arrays_bring_their_own_rows() {
    let index = array![1, 7, 0, 7, 1];
    let index = index.slice(s![..;2]);
    let values = array![[1, 2, 4], [10, 20, -40]];
    for mut scatter in scatters() {
        let mut sums = Array2::zeros((2, 2));
        scatter
            .reduce(Reduction::Sum, &index, &values.t(), &mut sums, &PLAIN)
            .unwrap();
        assert_eq!(sums, array![[2, 20], [5, -30]]);

        let mut winners = [0; 4];
        scatter
            .arg(Arg::Max, &index, &values.t(), &mut winners, &PLAIN)
            .unwrap();
        assert_eq!(winners, [1, 1, 2, 0]);

        let mut columns = sums.view_mut().reversed_axes();
        scatter
            .reduce(
                Reduction::Min,
                &index,
                &[1, 2, 3, 4, 5, 0],
                &mut columns,
                &PLAIN,
            )
            .unwrap();
        assert_eq!(sums, array![[3, 1], [4, 0]]);

        let mut narrow = Array2::zeros((2, 3));
        assert!(
            scatter
                .reduce(Reduction::Sum, &index, &values.t(), &mut narrow, &PLAIN)
                .is_err()
        );
    }
}
