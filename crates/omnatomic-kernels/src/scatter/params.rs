//! The parameter blocks. They hold only `u32`s, as Vulkan promises no other size of integer.

/// Stands for no bin and no cell.
pub const NONE: u32 = u32::MAX;

/// Bytes of workgroup memory that a tile takes at most: the least that Vulkan offers.
const TILE_BYTES: usize = 16 << 10;

/// The slots of a tile whose cells have this size.
pub const fn tile_slots(cell_bytes: usize) -> usize {
    TILE_BYTES / 2 / cell_bytes
}

/// How the elements of a buffer are read.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Format {
    /// The size of one: 8, 16, 32 or 64, and for an index also 128.
    pub bits: u32,
    /// 1 for a signed integer.
    pub signed: u32,
    /// The stored bits of a float's fraction; 0 for an integer.
    pub fraction_bits: u32,
}

/// How values become keys, so that the one that should win has the greatest.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Ranking {
    /// All ones for a minimum, which reverses the order; 0 for a maximum.
    pub flip: u32,
    /// Each word of a NaN's key: 1 if it loses to numbers, all ones if it wins.
    pub nan: u32,
}

/// How a float becomes the cells of an exact sum: limbs, then any counts of +∞ and of -∞.
///
/// An integer that is averaged is cut into limbs too, with no base and no counts.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Limbs {
    /// The first limb's unit, as a power of two times the least subnormal.
    pub base: u32,
    /// The bits of a value that each limb takes; 0 where values stay whole.
    pub bits: u32,
    /// How many limbs there are.
    pub count: u32,
    /// The cells of one output element.
    pub lanes: u32,
    /// The most cells that one value changes.
    pub touched: u32,
}

/// A stretch of the output, which need not start or end with a row.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Window {
    /// The row of its first element.
    pub first_bin: u32,
    /// The column of its first element.
    pub first_column: u32,
    /// The rows that it touches.
    pub bins: u32,
    /// Its elements.
    pub len: u32,
}

/// A stretch of the input that lies in one buffer of values and one of indices.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Segment {
    /// Its values.
    pub len: u32,
    /// Where the first lies in its buffer.
    pub first_value: u32,
    /// Where that value's index lies in its buffer.
    pub first_index: u32,
    /// That value's column.
    pub first_column: u32,
    /// That value's item in the whole input.
    pub first_position: u32,
}

/// Accumulates the values of a segment that fall in a window.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pass {
    /// The type of the indices.
    pub index: Format,
    /// The type of the values.
    pub value: Format,
    /// The values in a row.
    pub width: u32,
    /// The rows of the whole output.
    pub bins: u32,
    /// What is read.
    pub segment: Segment,
    /// What is written.
    pub window: Window,
    /// For extremes.
    pub ranking: Ranking,
    /// For exact sums and integer means.
    pub limbs: Limbs,
    /// 1 to combine the lanes of a subgroup that share a cell before the atomic.
    pub aggregate: u32,
}

/// Turns a window's cells into its results.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Finish {
    /// The type of the output.
    pub value: Format,
    /// The values in a row.
    pub width: u32,
    /// What is written.
    pub window: Window,
    /// Where the window starts in its buffer.
    pub first_output: u32,
    /// 1 if there is a count for each bin.
    pub counted: u32,
    /// 1 if the old output takes part.
    pub include: u32,
    /// 1 if an empty bin keeps the old output.
    pub keep: u32,
    /// One of the constants below.
    pub reduction: u32,
    /// For extremes.
    pub ranking: Ranking,
    /// For integer means.
    pub limbs: Limbs,
}

impl Finish {
    /// A sum.
    pub const SUM: u32 = 0;
    /// A product.
    pub const PRODUCT: u32 = 1;
    /// A mean.
    pub const MEAN: u32 = 2;
}

/// Sets words to two values in turn.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Clear {
    /// How many words.
    pub words: u32,
    /// The value of the even ones.
    pub even: u32,
    /// The value of the odd ones.
    pub odd: u32,
}

/// Looks at the elements of one buffer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Survey {
    /// Their type.
    pub format: Format,
    /// How many there are.
    pub len: u32,
}

/// The neighbouring indices in each run of a sample.
pub const SAMPLE_RUN: u32 = 32;
