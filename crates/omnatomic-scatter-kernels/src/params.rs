//! The parameter blocks, and the words that kernels leave for each other. They hold only `u32`s, as
//! Vulkan promises no other size of integer.

/// Stands for no bin and no cell.
pub const NONE: u32 = u32::MAX;

/// Bytes of workgroup memory that a tile takes at most: the least that Vulkan offers.
const TILE_BYTES: usize = 16 << 10;

/// The slots of a tile whose cells have this size. Half of it is left for the slots' owners.
pub const fn tile_slots(cell_bytes: usize) -> usize {
    TILE_BYTES / 2 / cell_bytes
}

/// The `f64`s in the tile of a kernel that holds the whole output in one, on Vulkan: 32 KiB.
pub const WHOLE_TILE_SPIRV: usize = 4 << 10;
/// The same on CUDA, where a kernel may declare 48 KiB.
pub const WHOLE_TILE_PTX: usize = 6 << 10;

/// How the elements of a buffer are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Encoding {
    /// The size of one: 8, 16, 32 or 64, and for an index also 128.
    pub bits: u32,
    /// [`SIGNED`](Self::SIGNED), [`BOOL`](Self::BOOL), or otherwise 0.
    pub kind: u32,
    /// The stored bits of a float's fraction; 0 for an integer.
    pub fraction_bits: u32,
}

impl Encoding {
    /// The kind of a signed integer.
    pub const SIGNED: u32 = 1;
    /// The kind of a byte in which anything but 0 counts as 1.
    pub const BOOL: u32 = 2;

    /// A word that is not 0, and tells the real types apart.
    #[inline(always)]
    pub fn code(self) -> u32 {
        self.bits | self.kind | self.fraction_bits << 8
    }
}

/// An element, moved to the top of 64 bits, so that every type has its sign in one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Bits {
    /// All of an element of up to 32 bits.
    pub high: u32,
    /// The rest of one of 64 bits.
    pub low: u32,
}

/// An index of any type, extended to 128 bits.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct IndexValue {
    /// The lower half.
    pub lower: Bits,
    /// The upper half.
    pub upper: Bits,
}

/// Which indices name a bin, which are left out, and so which are bad.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct IndexRule {
    /// The size of an index.
    pub bits: u32,
    /// 1 if it is signed.
    pub signed: u32,
    /// The rows of the whole output.
    pub bins: u32,
    /// The index that is left out.
    pub ignored: IndexValue,
    /// 1 if there is one.
    pub ignoring: u32,
}

/// The words of the record, in which kernels leave what the host may ask for. It starts as zeros.
pub mod record {
    /// 1 once the call that is running has met an error, after which it writes no output. Each call that
    /// could meet one clears this word first.
    pub const FAILED: usize = 0;
    /// The complement of the first position that holds a bad index.
    pub const FIRST: usize = 1;
    /// 1 once an invocation has taken the words below, to describe the bad index that it met.
    pub const TAKEN: usize = 2;
    /// That index's position.
    pub const POSITION: usize = 3;
    /// The number of bins in its call.
    pub const BINS: usize = 4;
    /// Its value, in four words from the lowest.
    pub const VALUE: usize = 5;
    /// 1 if its type is signed.
    pub const SIGNED: usize = 9;
    /// The [`code`](super::Encoding::code) of an output that a result did not fit.
    pub const OVERFLOW: usize = 10;
    /// The [`choice`](super::choice) that the last survey made.
    pub const CHOICE: usize = 11;
    /// The items of the longest bin, in a plan that is being made.
    pub const LONGEST: usize = 12;
    /// How many there are.
    pub const WORDS: usize = 13;
}

/// The words of the header, in which one kernel of a call leaves what it found for the later ones.
pub mod header {
    /// The greatest finite exponent field of an exact sum's values.
    pub const GREATEST: usize = 0;
    /// The complement of the least, among values that are not zero.
    pub const LEAST: usize = 1;
    /// 1 if there is an infinity or a NaN.
    pub const SPECIAL: usize = 2;
    /// The [`choice`](super::choice) that the survey made.
    pub const CHOICE: usize = 3;
    /// A bit for the hash of each bin that the survey found busy.
    pub const BUSY: usize = 4;
    /// The length of that.
    pub const BUSY_WORDS: usize = 32;
    /// How many there are.
    pub const WORDS: usize = BUSY + BUSY_WORDS;
}

/// The bits of a choice of strategy. With none, each value makes its own atomic.
pub mod choice {
    /// Neighbouring items that share a bin combine first.
    pub const COMBINE: u32 = 1;
    /// Busy bins go through a tile in workgroup memory.
    pub const TILE: u32 = 2;
    /// Every bin counts as busy.
    pub const EVERY_BIN: u32 = 4;
    /// The bits in the header count too.
    pub const SURVEYED: u32 = 8;
}

/// How items become keys, so that the one that should win has the greatest.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Keying {
    /// All ones for a minimum or the first item, which reverses the order. Otherwise 0.
    pub flip: u32,
    /// Each word of a NaN's key: 1 if it loses to numbers, all ones if it wins. 0 makes keys of the
    /// items' positions, and not of their values.
    pub nan: u32,
}

/// How values are cut into limbs, for an exact sum.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Cutting {
    /// The bits of a value that each limb takes; 0 where values stay whole.
    pub bits: u32,
    /// The cells that there is room for. The host cannot know how many an element of an exact sum
    /// takes, so it launches enough rounds for the most, and each makes as many elements as fit.
    pub room: u32,
    /// Which round this is.
    pub round: u32,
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
    /// The indices.
    pub index: IndexRule,
    /// If the same indices serve several slices of the values, how many there are. Items and bins are
    /// then counted through all the slices. Otherwise 0.
    pub period: u32,
    /// The type of the values.
    pub value: Encoding,
    /// The type as which extremes, products and exact sums take them.
    pub wide: Encoding,
    /// The values in a row.
    pub width: u32,
    /// What is read.
    pub segment: Segment,
    /// What is written.
    pub window: Window,
    /// For extremes.
    pub keying: Keying,
    /// For exact sums.
    pub cutting: Cutting,
    /// The bits of [`choice`].
    pub choice: u32,
}

/// Turns a window's cells into its results.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Finish {
    /// The type of the values.
    pub value: Encoding,
    /// The type of the output.
    pub output: Encoding,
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
    /// What an empty bin holds otherwise.
    pub empty: Bits,
    /// 1 to write nothing, and only find out whether the results fit.
    pub only_checks: u32,
    /// The words of an element's cell, for the finishers that read several kinds.
    pub cell_words: u32,
    /// One of the constants below.
    pub reduction: u32,
    /// For extremes.
    pub keying: Keying,
    /// For exact sums.
    pub cutting: Cutting,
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
    /// So many at the start all take the odd value.
    pub leading: u32,
    /// The value of the even ones.
    pub even: u32,
    /// The value of the odd ones.
    pub odd: u32,
}

/// Looks at the elements of one buffer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scan {
    /// Their type.
    pub encoding: Encoding,
    /// The type as which they are taken.
    pub wide: Encoding,
    /// How many there are.
    pub len: u32,
}

/// The indices in a sample.
pub const SAMPLE: u32 = 1 << 10;

/// Samples one buffer of indices, and chooses a strategy. Each threshold counts items of the sample.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Survey {
    /// The indices.
    pub index: IndexRule,
    /// How many there are.
    pub len: u32,
    /// Combine from this many items whose bin is that of the item before.
    pub repeats: u32,
    /// Use tiles from this many items in busy bins.
    pub busy: u32,
    /// Use tiles from this many items in the busiest.
    pub hottest: u32,
}
