//! Arrays whose element type is known only at run time.

use anyhow::Context;
use bytemuck::Pod;
use memmap2::MmapMut;
use omnatomic_scatter::{View, ViewMut};

pub(crate) use omnatomic_scatter::Dtype;

/// Evaluates `$body` with `$t` as the Rust type of an integer dtype, or else `$other`.
macro_rules! with_integer {
    ($dtype:expr, $t:ident => $body:expr, $other:expr) => {
        $crate::array::with_integer!($dtype, $t => $body, $other;
            I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64)
    };
    ($dtype:expr, $t:ident => $body:expr, $other:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::array::Dtype::$variant => {
                type $t = $type;
                $body
            })*
            _ => $other,
        }
    };
}
pub(crate) use with_integer;

/// Elements in row-major order and this machine's byte order.
pub(crate) struct Array {
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    /// Aligned for any element, and unlike a `Vec` it reports a refusal and can have huge pages.
    memory: MmapMut,
}

impl Array {
    /// The size of such an array, unless that overflows.
    pub(crate) fn bytes_for(dtype: Dtype, shape: &[usize]) -> Option<usize> {
        if shape.contains(&0) {
            return Some(0);
        }
        shape
            .iter()
            .try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len))
    }

    pub(crate) fn zeros(dtype: Dtype, shape: &[usize]) -> anyhow::Result<Self> {
        let memory = MmapMut::map_anon(Self::bytes_for(dtype, shape).unwrap_or(usize::MAX))
            .with_context(|| format!("cannot allocate {shape:?} values of {dtype}"))?;
        // As NumPy does. It is only advice, so a refusal does not matter.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Ok(Self {
            dtype,
            shape: shape.to_vec(),
            memory,
        })
    }

    /// An array of `element()` for each place, in order.
    pub(crate) fn from_fn<T: Pod>(
        dtype: Dtype,
        shape: &[usize],
        element: impl FnMut() -> T,
    ) -> anyhow::Result<Self> {
        let mut array = Self::zeros(dtype, shape)?;
        array.as_mut().fill_with(element);
        Ok(array)
    }

    /// The elements as `T`, which is the dtype's own type, or bytes.
    pub(crate) fn as_ref<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory)
    }

    pub(crate) fn as_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory)
    }

    /// The elements of a row along the first axis.
    pub(crate) fn width(&self) -> usize {
        self.shape
            .iter()
            .skip(1)
            .fold(1, |width, &len| width.saturating_mul(len))
    }

    pub(crate) fn view(&self) -> View<'_> {
        View::from_bytes(&self.memory, self.dtype, &self.shape).expect(WHOLE)
    }

    pub(crate) fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut::from_bytes(&mut self.memory, self.dtype, &self.shape).expect(WHOLE)
    }
}

const WHOLE: &str = "an array's memory is aligned, and has the size of its shape";
