//! Buffers of the cells that a kernel declares, so that the host need not spell out their layout.

use crate::{Binding, Buffer, Device, Result};
use bytemuck::Pod;
use omnatomic::space::Global;
use omnatomic::sync::{Barrier, Latch, Semaphore};
use omnatomic::value::Summand;
use omnatomic::{Atomic, AtomicSum, Locked, Value, View};
use omnatomic_kernel::LiesIn;
use std::marker::PhantomData;

/// A cell that holds one plain value, and is otherwise all zeros while no kernel runs.
pub trait Cell {
    /// What the host writes and reads.
    type Value: Pod;
    /// Where the value starts in the cell, in bytes.
    #[doc(hidden)]
    const OFFSET: usize = 0;
}

impl<T: Value + Pod, S, M> Cell for Atomic<T, S, M> {
    type Value = T;
}

impl<T: Summand + Pod, S, M> Cell for AtomicSum<T, S, M> {
    type Value = T;
}

impl<T: Pod, S, M> Cell for View<T, S, M> {
    type Value = T;
}

impl<T: Pod, S, M> Cell for Locked<T, S, M> {
    type Value = T;
    const OFFSET: usize = size_of::<u32>().next_multiple_of(align_of::<T>());
}

/// Its value is the count that is still to come.
impl<S, M> Cell for Latch<S, M> {
    type Value = u32;
}

/// Its value is the number of permits.
impl<S, M> Cell for Semaphore<S, M> {
    type Value = u32;
}

/// Its value is the number of threads that meet: at least 1, and below 2³¹.
impl<S, M> Cell for Barrier<S, M> {
    type Value = u32;
    const OFFSET: usize = size_of::<u32>();
}

/// A buffer that a kernel takes as `&[C]`.
///
/// ```
/// use omnatomic::Locked;
/// use omnatomic_launch::Device;
///
/// let bounds = Device::open("cpu")?.upload_cells::<Locked<[f64; 2]>>(&[[1.0, 2.0]])?;
/// assert_eq!(bounds.to_vec()?, [[1.0, 2.0]]);
/// # Ok::<(), omnatomic_launch::Error>(())
/// ```
#[derive(Debug)]
pub struct Cells<C> {
    bytes: Buffer<u8>,
    len: usize,
    cell: PhantomData<fn() -> C>,
}

impl Device {
    /// Allocates `len` cells of zero bytes. `C` can be any type, such as `ExactSum` or a struct of cells.
    pub fn zeroed_cells<C>(&self, len: usize) -> Result<Cells<C>> {
        // A length that overflows is past every device's limit, and is refused there.
        let bytes = self.zeroed(len.saturating_mul(size_of::<C>()))?;
        Ok(Cells {
            bytes,
            len,
            cell: PhantomData,
        })
    }

    /// Allocates a cell for each of `values`.
    pub fn upload_cells<C: Cell>(&self, values: &[C::Value]) -> Result<Cells<C>> {
        let cells = self.zeroed_cells(values.len())?;
        let mut bytes = vec![0; cells.bytes.len()];
        for (index, value) in values.iter().enumerate() {
            bytes[value_range::<C>(index)].copy_from_slice(bytemuck::bytes_of(value));
        }
        cells.bytes.write(0, &bytes)?;
        Ok(cells)
    }
}

impl<C> Cells<C> {
    /// The number of cells.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The buffer as an argument of an `unsafe` launch, a fill or a copy.
    pub fn bind(&self) -> Binding<'_> {
        self.bytes.bind()
    }

    /// Copies the cells themselves to the host, such as `ExactSum`s or structs of cells.
    pub fn download(&self) -> Result<Vec<C>>
    where
        C: LiesIn<Global>,
    {
        // SAFETY: any bits are a valid `C`.
        unsafe { self.to_cells() }
    }

    /// [`download`](Self::download), for any type.
    ///
    /// # Safety
    /// The buffer holds valid values of `C`, as it does for any type that is made of cells of numbers.
    pub unsafe fn to_cells(&self) -> Result<Vec<C>> {
        let bytes = self.bytes.to_vec()?;
        // SAFETY: there are bytes for `len` cells, and the caller vouches for them.
        let cell = |index| unsafe { bytes.as_ptr().cast::<C>().add(index).read_unaligned() };
        Ok((0..self.len).map(cell).collect())
    }
}

impl<C: Cell> Cells<C> {
    /// Copies the value of each cell to the host.
    pub fn to_vec(&self) -> Result<Vec<C::Value>> {
        let bytes = self.bytes.to_vec()?;
        let value = |index| bytemuck::pod_read_unaligned(&bytes[value_range::<C>(index)]);
        Ok((0..self.len).map(value).collect())
    }
}

fn value_range<C: Cell>(index: usize) -> std::ops::Range<usize> {
    let start = index * size_of::<C>() + C::OFFSET;
    start..start + size_of::<C::Value>()
}
