//! The kernels that carry out each of the [`Passes`].

use super::cell_kernels::CellKernels;
use super::request::Request;
use crate::gpu::queue::Queue;
use crate::reduce::{Combine, Needs, Passes, limb_bits};
use crate::{Dtype, Error, Initial, Strategy};
use omnatomic_launch::{Entry, Target};
use omnatomic_scatter_kernels::{self as kernels, Finish, Limbs};

/// How a window's cells are filled, and how they become its results.
pub(crate) struct Method {
    /// What passes over the values before `cells` does.
    pub(crate) scales: Option<CellKernels>,
    /// `None` for what reads no values.
    pub(crate) cells: Option<CellKernels>,
    /// The most limbs of an exact sum. The device scans the values, and takes as few as they need.
    pub(crate) limbs: Option<Limbs>,
    pub(crate) tally: Tally,
    pub(crate) finisher: Entry,
    /// One of the constants of [`Finish`], for the finishers that take one.
    pub(crate) arithmetic: u32,
}

/// What the finishing kernel reads beside the cells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tally {
    Nothing,
    /// The items in each bin.
    Counts,
    /// The key of each bin's first or last position. That item's values then go to the cells, if any.
    Ends,
    /// The first position at which each element's winning key occurs.
    Winners,
}

impl Method {
    pub(crate) fn of(request: &Request<'_>, queue: Queue<'_>) -> Result<Self, Error> {
        // The old output may be one more value.
        let addends = request.index.len as u64 + 1;
        let mut method = match request.passes {
            Passes::Values(combine) => Self::of_values(combine, addends, request, queue)?,
            // The best key and then its first position, so that no cell is wider than a value.
            Passes::Positions(_) => Self {
                tally: Tally::Winners,
                finisher: kernels::finish_position(),
                ..Self::extreme(request.wide)
            },
            Passes::Count => Self {
                cells: None,
                tally: Tally::Counts,
                ..Self::new(CellKernels::COUNT, kernels::finish_count())
            },
            Passes::Ends(_) => Self {
                cells: None,
                tally: Tally::Ends,
                ..Self::new(CellKernels::COUNT, kernels::finish_position())
            },
            Passes::Numbers(_) | Passes::CountNumbers | Passes::Softmax => {
                unreachable!("it needs a plan")
            }
        };
        if request.needs(addends) != Needs::Nothing {
            method.tally = Tally::Counts;
        }
        Ok(method)
    }

    /// The bytes of one of an element's cells.
    pub(crate) fn cell_bytes(&self) -> usize {
        self.cells.map_or(0, |cells| cells.cell_bytes)
    }

    /// The most cells of an element.
    pub(crate) fn most_limbs(&self) -> Limbs {
        self.limbs.unwrap_or(Limbs::WHOLE)
    }

    /// The elements that one atomic reaches.
    pub(crate) fn columns(&self) -> usize {
        self.cells.map_or(1, |cells| cells.columns)
    }

    fn of_values(
        combine: Combine,
        addends: u64,
        request: &Request<'_>,
        queue: Queue<'_>,
    ) -> Result<Self, Error> {
        let method = match combine {
            Combine::Extreme(_) => return Ok(Self::extreme(request.wide)),
            Combine::AtEnd(_) => {
                return Ok(Self {
                    tally: Tally::Ends,
                    ..Self::new(
                        CellKernels::winners(request.wide),
                        kernels::finish_extreme(),
                    )
                });
            }
            Combine::Product => return Ok(Self::product(request.wide)),
            Combine::Variance { .. } | Combine::LogSumExp => unreachable!("it needs a plan"),
            Combine::Sum | Combine::Mean | Combine::Exact { .. } if !request.dtype.is_float() => {
                Self::integer_sum(request, queue)?
            }
            Combine::Exact { .. } => Self {
                limbs: Some(Limbs::of_any_float(
                    request.wide.encoding(),
                    limb_bits(addends),
                )),
                ..Self::new(CellKernels::ADD_EXACT, kernels::finish_exact())
            },
            Combine::Sum | Combine::Mean => Self::float_sum(request, queue)?,
        };
        Ok(Self {
            arithmetic: if request.is_mean() {
                Finish::MEAN
            } else {
                Finish::SUM
            },
            ..method
        })
    }

    fn new(cells: CellKernels, finisher: Entry) -> Self {
        Self {
            scales: None,
            cells: Some(cells),
            limbs: None,
            tally: Tally::Nothing,
            finisher,
            arithmetic: Finish::SUM,
        }
    }

    /// An `f32` total would stop growing, and a retry loop on a busy cell might never end. So floats are
    /// added in `f64` where that is one instruction, and elsewhere in fixed point.
    fn float_sum(request: &Request<'_>, queue: Queue<'_>) -> Result<Self, Error> {
        if !queue.adds_f64()? {
            return Ok(Self {
                scales: Some(CellKernels::FIND_SCALES),
                ..Self::new(CellKernels::ADD_FIXED_POINT, kernels::finish_fixed_point())
            });
        }
        // Narrower values cannot overflow an `f64`.
        let (mut cells, finisher) = if request.is_mean() && request.dtype == Dtype::F64 {
            (CellKernels::ADD_F64_APART, kernels::finish_mean_f64())
        } else {
            let cells = Self::vectors(request, queue)?.unwrap_or(CellKernels::ADD_F64);
            (cells, kernels::finish_sum())
        };
        // Only a sum that starts from -0 leaves an initial -0 as it is.
        if request.initial == Initial::Include {
            cells.start = (-0_f64).to_bits();
        }
        Ok(Self::new(cells, finisher))
    }

    /// The kernel that adds four columns at a time, if it applies and pays.
    fn vectors(request: &Request<'_>, queue: Queue<'_>) -> Result<Option<CellKernels>, Error> {
        // Older chips lack the atomic, and the graphics cards from sm_110 on are slow at `f64`.
        let pays = matches!(queue.info().target, Target::Ptx { sm: 90..110, .. });
        let is_wanted = request
            .options
            .strategy
            .map_or(pays, |forced| forced == Strategy::Vector);
        let applies = request.options.width.is_multiple_of(4)
            && request.values.goes_in_fours()
            && request.output.part_len.is_multiple_of(4)
            && request.wide != Dtype::F64;
        match CellKernels::add_vectors(request.dtype) {
            Some(cells) if is_wanted && applies && cells.runs_on(queue)? => Ok(Some(cells)),
            Some(_) | None => Ok(None),
        }
    }

    /// The cells hold the true sum, unless the result itself may wrap.
    fn integer_sum(request: &Request<'_>, queue: Queue<'_>) -> Result<Self, Error> {
        let may_wrap = request.wide.is_integer() && !request.is_mean();
        let fits = request.dtype.size() < 8 || may_wrap;
        let cells = match fits && CellKernels::ADD_U64.runs_on(queue)? {
            true => CellKernels::ADD_U64,
            false => CellKernels::ADD_WORDS,
        };
        Ok(Self::new(cells, kernels::finish_integers()))
    }

    #[rustfmt::skip]
    fn product(result: Dtype) -> Self {
        let method = match (result.is_float(), result.size() == 8) {
            (true, false) => Self::new(CellKernels::MULTIPLY_F32, kernels::finish_product_f32()),
            (true, true) => Self::new(CellKernels::MULTIPLY_F64, kernels::finish_product_f64()),
            (false, false) => Self::new(CellKernels::MULTIPLY_NARROW, kernels::finish_integers()),
            (false, true) => Self::new(CellKernels::MULTIPLY_U64, kernels::finish_integers()),
        };
        Self { arithmetic: Finish::PRODUCT, ..method }
    }

    fn extreme(dtype: Dtype) -> Self {
        let cells = match dtype.size() {
            8 => CellKernels::GREATEST_U64,
            _ => CellKernels::GREATEST_U32,
        };
        Self::new(cells, kernels::finish_extreme())
    }
}
