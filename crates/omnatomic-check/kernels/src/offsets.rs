//! The operations whose result is not the cell's old value, or whose operand is not a value: single
//! bits and pointer offsets. Every invocation acts on the one cell.

use omnatomic::Atomic;
use omnatomic::order::Relaxed;
use omnatomic::scope::Device;
use omnatomic::space::Global;

/// What is done to a bit.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum BitOp {
    /// `bit_set`
    Set,
    /// `bit_clear`
    Clear,
    /// `bit_toggle`
    Toggle,
}

/// How a pointer to a [`Pointee`] is moved.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Move {
    /// `fetch_ptr_add`
    PtrAdd,
    /// `fetch_ptr_sub`
    PtrSub,
    /// `fetch_byte_add`
    ByteAdd,
    /// `fetch_byte_sub`
    ByteSub,
}

/// Its size is no power of two.
pub type Pointee = [u8; 12];

kernel! {
    /// `own` brings the number of a bit, and takes back whether that was set.
    pub fn single_bits<128>(
        _at: Invocation, op: u32, cells: &[Atomic<u32, Device, Global>], own: &mut u32
    ) {
        let was_set = if op == BitOp::Set as u32 {
            cells[0].bit_set(*own, Relaxed)
        } else if op == BitOp::Clear as u32 {
            cells[0].bit_clear(*own, Relaxed)
        } else {
            cells[0].bit_toggle(*own, Relaxed)
        };
        *own = was_set as u32;
    }

    /// `own` brings a distance, and takes back the old address.
    #[cfg(not(target_arch = "spirv"))]
    pub fn pointer_offsets<128>(
        _at: Invocation, how: u32, cells: &[Atomic<*mut Pointee, Device, Global>], own: &mut usize
    ) {
        let old = if how == Move::PtrAdd as u32 {
            cells[0].fetch_ptr_add(*own, Relaxed)
        } else if how == Move::PtrSub as u32 {
            cells[0].fetch_ptr_sub(*own, Relaxed)
        } else if how == Move::ByteAdd as u32 {
            cells[0].fetch_byte_add(*own, Relaxed)
        } else {
            cells[0].fetch_byte_sub(*own, Relaxed)
        };
        *own = old.addr();
    }
}
