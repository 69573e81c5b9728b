//! The engine does what the table of reductions says, for every operation and dtype.

use crate::vector;
use omnatomic_scatter::{
    Dtype, Error, Operation, Options, Problem, Scatter, Strategy, View, ViewMut,
};

/// The bytes of the second bin, where the one item goes to the first.
fn empty_bin(operation: Operation, dtype: Dtype, options: Options) -> Result<Vec<u8>, Error> {
    let zeros = [0_u128];
    let values = View::from_bytes(&bytemuck::cast_slice(&zeros)[..dtype.size()], dtype, &[1])?;
    let problem = Problem::by_index(vector(&[0]), 2, values);
    let shape = problem.shape(operation)?;
    let result = operation.dtype(dtype);
    let mut memory = [u128::MAX / 255; 2];
    let bytes = &mut bytemuck::cast_slice_mut(&mut memory)[..shape[0] * result.size()];
    let out = ViewMut::from_bytes(bytes, result, &shape)?;
    Scatter::new().run(&problem, &mut [(operation, out)], &options)?;
    Ok(bytes[result.size()..].to_vec())
}

#[test]
fn names_lead_back_to_their_operations() {
    for &operation in Operation::ALL {
        assert_eq!(operation.to_string().parse(), Ok(operation));
    }
    let error = "Sum".parse::<Operation>().unwrap_err().to_string();
    assert!(error.starts_with(r#"no reduction is called "Sum": expected one of sum, prod, "#));
}

#[test]
fn each_takes_its_dtypes_and_is_exact_if_it_can_be() {
    for &operation in Operation::ALL {
        for &dtype in Dtype::ALL {
            let result = empty_bin(operation, dtype, Options::new());
            assert_eq!(
                result.is_ok(),
                operation.takes(dtype),
                "{operation} of {dtype}"
            );
        }
        let exact = empty_bin(operation, Dtype::F32, Options::new().exact(true));
        assert_eq!(exact.is_ok(), operation.can_be_exact(), "{operation}");
    }
}

#[test]
fn an_empty_bin_holds_what_that_fill_would_give() {
    for &operation in Operation::ALL {
        for &dtype in Dtype::ALL.iter().filter(|&&dtype| operation.takes(dtype)) {
            let Some(empty) = operation.empty(dtype) else {
                continue;
            };
            let filled = empty_bin(operation, dtype, Options::new().fill(empty)).unwrap();
            for strategy in [None, Some(Strategy::Serial), Some(Strategy::Planned)] {
                let plain = empty_bin(operation, dtype, Options::new().strategy(strategy));
                assert_eq!(
                    plain.unwrap(),
                    filled,
                    "{operation} of {dtype}, {strategy:?}"
                );
            }
        }
    }
}
