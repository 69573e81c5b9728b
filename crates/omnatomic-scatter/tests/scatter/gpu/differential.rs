//! One call of any dtypes and shapes, made on a device and on the CPU.

use super::PLAIN;
use crate::Value;
use fastrand::Rng;
use omnatomic_scatter::gpu::GpuScatter;
use omnatomic_scatter::{
    Dtype, Error, Operation, Options, Problem, Reduction, Scatter, Strategy, View, ViewMut, bf16,
    f16,
};

/// An array of any dtype.
#[derive(Clone, Debug)]
pub(super) struct Array {
    pub(super) dtype: Dtype,
    pub(super) shape: Vec<usize>,
    pub(super) words: Vec<u64>,
}

impl Array {
    pub(super) fn of<T: Value>(elements: &[T], shape: &[usize]) -> Self {
        let mut words = vec![0; size_of_val(elements).div_ceil(8)];
        bytemuck::cast_slice_mut(&mut words)[..size_of_val(elements)]
            .copy_from_slice(bytemuck::cast_slice::<T, u8>(elements));
        Self {
            dtype: Dtype::of::<T>(),
            shape: shape.to_vec(),
            words,
        }
    }

    pub(super) fn vector<T: Value>(elements: &[T]) -> Self {
        Self::of(elements, &[elements.len()])
    }

    pub(super) fn drawn(dtype: Dtype, shape: &[usize], mut number: impl FnMut() -> f64) -> Self {
        let len = shape.iter().product::<usize>();
        macro_rules! draw {
            ($($dtype:ident: $T:ty, $parts:literal;)*) => {
                match dtype {
                    $(Dtype::$dtype => Self::of(&Vec::from_iter((0..$parts * len).map(|_| from::<$T>(number()))), shape),)*
                    _ => Self::of(&Vec::from_iter((0..len).map(|_| u8::from(number() > 2.0))), shape),
                }
            };
        }
        let array = draw!(I8: i8, 1; U8: u8, 1; I16: i16, 1; U16: u16, 1; I32: i32, 1; U32: u32, 1; I64: i64, 1; U64: u64, 1;
 F16: f16, 1; Bf16: bf16, 1; F32: f32, 1; F64: f64, 1; Complex64: f32, 2; Complex128: f64, 2;);
        Self { dtype, ..array }
    }

    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)
            [..self.shape.iter().product::<usize>() * self.dtype.size()]
    }

    fn view(&self) -> View<'_> {
        View::from_bytes(self.bytes(), self.dtype, &self.shape).unwrap()
    }

    fn numbers(&self) -> Vec<f64> {
        fn all<T: Value>(bytes: &[u8]) -> Vec<f64> {
            bytemuck::cast_slice::<u8, T>(bytes)
                .iter()
                .map(|x| x.as_double())
                .collect()
        }
        match self.dtype {
            Dtype::F16 => all::<f16>(self.bytes()),
            Dtype::Bf16 => all::<bf16>(self.bytes()),
            Dtype::F32 | Dtype::Complex64 => all::<f32>(self.bytes()),
            Dtype::F64 | Dtype::Complex128 => all::<f64>(self.bytes()),
            _ => all::<u8>(self.bytes()),
        }
    }
}

fn from<T: Value>(number: f64) -> T {
    T::from_double(number)
}

#[derive(Clone, Debug)]
pub(super) struct Case {
    /// An index, or with no `bins`, offsets.
    pub(super) grouping: Array,
    pub(super) bins: Option<usize>,
    pub(super) values: Array,
    pub(super) dim: usize,
    pub(super) sources: Option<Array>,
    pub(super) weights: Option<Array>,
    pub(super) operation: Operation,
    /// The output's dtype, if it is not the default.
    pub(super) out: Option<Dtype>,
    pub(super) options: Options,
}

/// The same steps make a `Problem` and a `Problem`.
macro_rules! describe {
    ($case:expr, $Problem:ident, $view:expr) => {{
        let mut problem = match $case.bins {
            Some(bins) => $Problem::by_index($view(0), bins, $view(1)),
            None => $Problem::by_offsets($view(0), $view(1)),
        };
        if $case.sources.is_some() {
            problem = problem.sources($view(2));
        }
        if $case.weights.is_some() {
            problem = problem.weights($view(3));
        }
        problem.dim($case.dim)
    }};
}

impl Case {
    pub(super) fn plain(index: &[i32], bins: usize, values: Array) -> Self {
        Self {
            grouping: Array::vector(index),
            bins: Some(bins),
            values,
            dim: 0,
            sources: None,
            weights: None,
            operation: Reduction::Sum.into(),
            out: None,
            options: PLAIN.strategy(Strategy::Planned),
        }
    }

    fn arrays(&self) -> [&Array; 4] {
        let [sources, weights] =
            [&self.sources, &self.weights].map(|array| array.as_ref().unwrap_or(&self.values));
        [&self.grouping, &self.values, sources, weights]
    }

    pub(super) fn result_dtype(&self) -> Dtype {
        self.out.unwrap_or(self.operation.dtype(self.values.dtype))
    }

    fn old(&self, shape: &[usize]) -> Array {
        let rng = &mut Rng::with_seed(5);
        Array::drawn(self.result_dtype(), shape, || rng.i8(1..4).into())
    }

    pub(super) fn on_cpu(&self) -> Result<Array, Error> {
        let problem = describe!(self, Problem, |nth: usize| self.arrays()[nth].view());
        let mut out = self.old(&problem.shape(self.operation)?);
        let len = out.bytes().len();
        let view = ViewMut::from_bytes(
            &mut bytemuck::cast_slice_mut(&mut out.words)[..len],
            out.dtype,
            &out.shape,
        )?;
        Scatter::new().run(&problem, &mut [(self.operation, view)], &self.options)?;
        Ok(out)
    }

    pub(super) fn on(&self, gpu: &mut GpuScatter) -> Result<Array, Error> {
        let (arrays, copies) = (
            self.arrays(),
            self.arrays()
                .map(|array| gpu.upload(array.bytes()).unwrap()),
        );
        let view = |nth: usize| {
            View::from_bytes(&copies[nth], arrays[nth].dtype, &arrays[nth].shape).unwrap()
        };
        let problem = describe!(self, Problem, view);
        let mut out = self.old(&problem.shape(self.operation)?);
        let mut bytes = gpu.upload(out.bytes())?;
        let view = ViewMut::from_bytes(&mut bytes, out.dtype, &out.shape)?;
        if let Err(error) = gpu.run(&problem, &mut [(self.operation, view)], &self.options) {
            assert_eq!(bytes.to_vec()?, out.bytes(), "after {error}");
            return Err(error);
        }
        bytes.copy_to(&mut bytemuck::cast_slice_mut(&mut out.words)[..bytes.len()])?;
        Ok(out)
    }

    /// Floats may differ by `slack` times their size. Returns whether the case was a valid one.
    #[track_caller]
    pub(super) fn agrees(&self, gpu: &mut GpuScatter, slack: f64) -> bool {
        let context = (
            gpu.device().clone(),
            self.operation,
            [self.values.dtype, self.result_dtype()],
            self.weights.is_some(),
            &self.values.shape,
            self.options,
        );
        match (self.on(gpu), self.on_cpu()) {
            (Ok(got), Ok(wanted)) => {
                for (at, (got, wanted)) in
                    got.numbers().into_iter().zip(wanted.numbers()).enumerate()
                {
                    let is_near =
                        slack > 0.0 && (got - wanted).abs() <= slack * wanted.abs().max(0.01);
                    let same = got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan();
                    assert!(same || is_near, "{got} for {wanted} at {at}: {context:?}");
                }
                true
            }
            (got, wanted) => {
                let text =
                    |result: Result<Array, Error>| result.err().map(|error| error.to_string());
                assert_eq!(text(got), text(wanted), "{context:?}");
                false
            }
        }
    }
}
