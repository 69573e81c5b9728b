//! Arrays whose dtype is known at run time, and the one call that takes them to any device.

use omnatomic_scatter::{
    Dtype, Element, Error, Operation, Options, Problem, Report, Scatter, View, ViewMut,
};

/// Rows of elements.
pub(super) struct Array {
    pub(super) dtype: Dtype,
    bytes: Vec<u8>,
}

impl Array {
    pub(super) fn of<T: Element>(elements: &[T]) -> Self {
        Self {
            dtype: Dtype::of::<T>(),
            bytes: bytemuck::cast_slice(elements).to_vec(),
        }
    }

    /// From the bits of each element.
    pub(super) fn of_bits(dtype: Dtype, bits: &[u64]) -> Self {
        let bytes = |bits: &u64| bits.to_le_bytes().into_iter().take(dtype.size());
        Self {
            dtype,
            bytes: bits.iter().flat_map(bytes).collect(),
        }
    }

    pub(super) fn bits(&self) -> Vec<u64> {
        let bits = |bytes: &[u8]| {
            bytes
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        self.bytes.chunks(self.dtype.size()).map(bits).collect()
    }

    fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }
}

/// One scatter of rows of `width`.
pub(super) struct Call<'a> {
    pub(super) operation: Operation,
    pub(super) index: &'a Array,
    pub(super) values: &'a Array,
    pub(super) bins: usize,
    pub(super) width: usize,
}

impl Call<'_> {
    /// The arrays lie on the device, so `out` ends as the engine left it, also after an error.
    pub(super) fn run(
        &self,
        scatter: &mut Scatter,
        out: &mut Array,
        options: &Options,
    ) -> Result<Report, Error> {
        let items = self.index.len();
        let index = scatter.upload(&self.index.bytes)?;
        let values = scatter.upload(&self.values.bytes)?;
        let mut resident = scatter.upload(&out.bytes)?;
        let problem = Problem::by_index(
            View::from_bytes(&index, self.index.dtype, &[items])?,
            self.bins,
            View::from_bytes(&values, self.values.dtype, &[items, self.width])?,
        );
        let view = ViewMut::from_bytes(&mut resident, out.dtype, &problem.shape(self.operation)?)?;
        let result = scatter.run(&problem, &mut [(self.operation, view)], options);
        let copied = resident.copy_to(&mut out.bytes);
        // After a fault the copy fails too, but does not say why.
        result.and_then(|report| copied.map(|()| report))
    }
}
