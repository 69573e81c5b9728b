//! The kernels that carry out each row of the table of [`Passes`].

use super::cell_kernels::CellKernels;
use super::pace::Update;
use super::queue::Queue;
use super::request::Request;
use crate::reduction::{Combine, Needs, Passes, limb_bits};
use crate::{Dtype, Error, Initial};
use omnatomic_kernels::scatter::{self as kernels, Finish, Keying, Limbs};
use omnatomic_launch::Entry;

/// How a window's cells are filled, and how they become its results.
pub(super) struct Method {
    pub(super) cells: CellKernels,
    /// Whether it adds `f32`s, and so has the specialised kernels.
    pub(super) adds_f32: bool,
    pub(super) layout: Layout,
    pub(super) keying: Keying,
    pub(super) tally: Tally,
    /// `None` where the output itself can be the cells.
    pub(super) finisher: Option<Entry>,
    /// One of the constants of [`Finish`], for the finishers that take one.
    pub(super) arithmetic: u32,
    /// The bits that are written to an empty bin. `None` keeps what it held.
    pub(super) if_empty: Option<u64>,
}

/// The cells of one output element.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Fixed(Limbs),
    /// The device scans the values, and takes as few limbs as they need. These are the most.
    Scanned(Limbs),
}

/// What the finishing kernel reads beside the cells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tally {
    Nothing,
    /// The items in each bin.
    Counts,
    /// The first position at which each element's winning key occurs.
    Winners,
}

impl Layout {
    pub(super) fn most(self) -> Limbs {
        let (Self::Fixed(limbs) | Self::Scanned(limbs)) = self;
        limbs
    }
}

impl Method {
    pub(super) fn of(request: &Request<'_>, queue: Queue<'_>) -> Result<Self, Error> {
        // The old output may be one more value.
        let addends = request.index.len as u64 + 1;
        let rules = request.rules(addends);
        let method = match request.passes {
            Passes::Values(combine) => {
                Self::of_values(combine, rules.needs, addends, request, queue)?
            }
            // The best key and then its first position, so that no cell is wider than a value.
            Passes::Positions(_) => Self {
                tally: Tally::Winners,
                finisher: Some(kernels::finish_position()),
                ..Self::extreme(request.dtype)
            },
            Passes::Count | Passes::Softmax => unreachable!("it needs a plan"),
        };
        Ok(Self {
            keying: request.keying(),
            if_empty: rules.if_empty,
            ..method
        })
    }

    fn of_values(
        combine: Combine,
        needs: Needs,
        addends: u64,
        request: &Request<'_>,
        queue: Queue<'_>,
    ) -> Result<Self, Error> {
        let (dtype, initial) = (request.dtype, request.initial());
        let mut method = match combine {
            Combine::Sum => Self::sum(dtype, initial, queue),
            Combine::FloatMean => Self {
                arithmetic: Finish::MEAN,
                ..Self::sum(dtype, initial, queue)
            },
            Combine::Product => {
                let wide = Wide::of(dtype);
                Self::new(wide.multiply, wide.finisher, Finish::PRODUCT)
            }
            Combine::IntegerMean => Self::integer_mean(request, addends, queue)?,
            Combine::Exact { mean } => {
                let arithmetic = if mean { Finish::MEAN } else { Finish::SUM };
                let most = Limbs::of_any_float(request.values.encoding, limb_bits(addends));
                Self {
                    layout: Layout::Scanned(most),
                    ..Self::new(CellKernels::ADD_EXACT, kernels::finish_exact(), arithmetic)
                }
            }
            Combine::Extreme(_) => Self::extreme(dtype),
            Combine::Variance { .. } | Combine::LogSumExp => unreachable!("it needs a plan"),
        };
        match needs {
            Needs::Presence | Needs::Count => method.tally = Tally::Counts,
            Needs::Nothing if combine == Combine::Sum && dtype.size() >= 4 => {
                method.finisher = None
            }
            Needs::Nothing => {}
        }
        Ok(method)
    }

    fn new(cells: CellKernels, finisher: Entry, arithmetic: u32) -> Self {
        Self {
            cells,
            adds_f32: false,
            layout: Layout::Fixed(Limbs::WHOLE),
            keying: Keying::default(),
            tally: Tally::Nothing,
            finisher: Some(finisher),
            arithmetic,
            if_empty: None,
        }
    }

    fn sum(dtype: Dtype, initial: Initial, queue: Queue<'_>) -> Self {
        let Wide {
            mut add, finisher, ..
        } = Wide::of(dtype);
        if dtype.is_float() && !queue.adds_natively(add.tiled, add.cell_bytes == 8) {
            add.update = Update::Loop;
        }
        // Only a sum that starts from -0 leaves an initial -0 as it is.
        if dtype.is_float() && initial == Initial::Include {
            add.start = 1 << (8 * add.cell_bytes - 1);
        }
        Self {
            adds_f32: dtype.is_float() && add.cell_bytes == 4,
            ..Self::new(add, finisher, Finish::SUM)
        }
    }

    /// Values are cut into limbs whose sums cannot wrap, and the device divides those.
    fn integer_mean(request: &Request<'_>, addends: u64, queue: Queue<'_>) -> Result<Self, Error> {
        // The division needs one more bit than the sum.
        let (headroom, encoding) = (addends.ilog2() + 2, request.values.encoding);
        // Wide cells save atomics, but values of up to 32 bits must not need them.
        let is_wide = encoding.bits == 64
            || encoding.bits + headroom > 32
                && queue.optional_kernel(kernels::finish_u64())?.is_some();
        let wide = Wide::of(if is_wide { Dtype::U64 } else { Dtype::U32 });
        match (8 * wide.add.cell_bytes as u32).saturating_sub(headroom) {
            0 => Err(Error::Unsupported(
                "without 64-bit atomics, an integer mean takes at most 2^30 - 2 items",
            )),
            bits => Ok(Self {
                layout: Layout::Fixed(Limbs::of_integers(encoding, bits)),
                ..Self::new(wide.add, wide.finisher, Finish::MEAN)
            }),
        }
    }

    fn extreme(dtype: Dtype) -> Self {
        let cells = match dtype.size() {
            8 => CellKernels::GREATEST_U64,
            _ => CellKernels::GREATEST_U32,
        };
        Self::new(cells, kernels::finish_extreme(), 0)
    }
}

/// The kernels of the type in which a dtype's sums and products accumulate.
struct Wide {
    add: CellKernels,
    multiply: CellKernels,
    finisher: Entry,
}

impl Wide {
    #[rustfmt::skip]
    fn of(dtype: Dtype) -> Self {
        use CellKernels as K;
        match (dtype.is_float(), dtype.size() == 8) {
            (true, false) => Self { add: K::ADD_F32, multiply: K::MULTIPLY_F32, finisher: kernels::finish_f32() },
            (true, true) => Self { add: K::ADD_F64, multiply: K::MULTIPLY_F64, finisher: kernels::finish_f64() },
            (false, false) => Self { add: K::ADD_U32, multiply: K::MULTIPLY_U32, finisher: kernels::finish_u32() },
            (false, true) => Self { add: K::ADD_U64, multiply: K::MULTIPLY_U64, finisher: kernels::finish_u64() },
        }
    }
}
