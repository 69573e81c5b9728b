//! Making, viewing and printing each kind of cell.

use omnatomic::opencl::*;
use omnatomic::order::{Acquire, Relaxed, SeqCst};
use omnatomic::scope::{System, Workgroup};
use omnatomic::space::Shared;
use omnatomic::{
    Atomic, AtomicF64, AtomicPtr, AtomicSum, ExactSum, Locked, Packed, Value, View, aggregate,
    field, op, workgroup,
};

#[test]
fn a_cell_has_its_value_s_size_and_is_aligned_to_it() {
    fn check<T: Value>() {
        assert_eq!(
            [size_of::<Atomic<T>>(), align_of::<Atomic<T>>()],
            [size_of::<T>(); 2]
        );
    }
    check::<bool>();
    check::<i16>();
    check::<f32>();
    check::<u64>();
    check::<*const u8>();
    #[cfg(has_128)]
    check::<i128>();
    assert_eq!(
        (
            size_of::<AtomicSum<[f32; 3]>>(),
            align_of::<AtomicSum<[f32; 3]>>()
        ),
        (12, 4)
    );
}

#[test]
fn cells_can_be_statics() {
    static TARGET: u8 = 9;
    static POINTER: Atomic<*const u8> = Atomic::new(&TARGET);
    static TOTAL: AtomicF64<System> = Atomic::new_system(0.5);
    static EXACT: ExactSum<f64> = ExactSum::new();

    // SAFETY: it points to a static.
    EXACT.add(TOTAL.add_fetch(unsafe { *POINTER.load(Acquire) }.into(), SeqCst));
    assert_eq!(EXACT.value(), 9.5);
}

#[test]
fn pointers_are_exchanged_by_address() {
    let mut values = [1, 2];
    let [first, second] = values.each_mut().map(std::ptr::from_mut);
    let cell = AtomicPtr::new(first);
    assert_eq!(
        cell.compare_exchange(second, second, Relaxed, Relaxed),
        Err(first)
    );
    assert_eq!(cell.swap(second, Relaxed), first);
    assert_eq!(cell.into_inner(), second);
}

#[cfg(has_128)]
#[test]
fn a_16_byte_value_is_compared_in_both_halves() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Entry(u64, u64);
    // SAFETY: sixteen bytes of plain data, with no padding.
    unsafe impl Value for Entry {
        type Repr = u128;
    }

    let cell = Atomic::new(Entry(1, 2));
    let exchange = |current| cell.compare_exchange(current, Entry(3, 4), SeqCst, Acquire);
    for wrong in [Entry(1, 9), Entry(9, 2), Entry(2, 1)] {
        assert_eq!(exchange(wrong), Err(Entry(1, 2)));
    }
    assert_eq!(exchange(Entry(1, 2)), Ok(Entry(1, 2)));
    assert_eq!(cell.swap(Entry(0, 0), Relaxed), Entry(3, 4));
    assert_eq!(cell.load(Acquire), Entry(0, 0));
}

#[test]
fn a_lock_exchanges_only_an_equal_value() {
    let cell = Locked::new([1_u64, 2, 3]);
    assert_eq!(cell.compare_exchange([1, 2, 4], [0; 3]), Err([1, 2, 3]));
    assert_eq!(cell.compare_exchange([1, 2, 3], [7; 3]), Ok([1, 2, 3]));
    assert_eq!(cell.into_inner(), [7; 3]);
}

#[test]
fn a_vector_keeps_the_extremes_of_each_lane() {
    let bounds = AtomicSum::new([1.0_f32, 5.0, f32::NAN]);
    assert_eq!(bounds.min_fetch([2.0, 3.0, 4.0], Relaxed), [1.0, 3.0, 4.0]);
    bounds.max([f32::NAN, 9.0, -1.0], Relaxed);
    assert_eq!(bounds.into_inner(), [1.0, 9.0, 4.0]);
}

#[test]
fn a_field_s_index_is_checked() {
    #[derive(Clone, Copy)]
    struct Grid {
        hits: [[u32; 3]; 2],
    }

    let hit = |row, column| {
        let mut grid = Grid { hits: [[0; 3]; 2] };
        let view = View::from_mut(&mut grid);
        field!(view, Grid, hits[row][column]).inc(Relaxed);
        grid.hits
    };
    assert_eq!(hit(1, 0), [[0; 3], [1, 0, 0]]);
    assert!(std::panic::catch_unwind(|| hit(0, 3)).is_err());
}

#[test]
fn try_update_gives_up_on_none() {
    let mut cell = Atomic::new(1_u8);
    assert_eq!(
        cell.try_update(Relaxed, Relaxed, |x| x.checked_sub(1)),
        Ok(1)
    );
    assert_eq!(
        cell.try_update(Relaxed, Relaxed, |x| x.checked_sub(1)),
        Err(0)
    );
    *cell.get_mut() = 4;
    assert_eq!(cell.compare_exchange_weak(5, 6, Relaxed, Relaxed), Err(4));
}

#[test]
fn a_clone_is_a_cell_of_its_own_and_debug_shows_the_value() {
    let cell = Atomic::from(1.5);
    let copy = cell.clone();
    cell.inc(Relaxed);
    let others = (
        AtomicSum::new([1, 2]),
        Packed::<i16>::new(u32::MAX),
        Locked::new('x'),
        ExactSum::<f32>::new(),
        AtomicFlag::new(),
    );
    assert_eq!(
        format!("{cell:?} {copy:?} {others:?}"),
        "2.5 1.5 ([1, 2], [-1, -1], 'x', 0.0, false)"
    );
}

#[test]
#[should_panic = "lane out of range"]
fn a_lane_past_the_word_is_refused() {
    Packed::<u16>::default().lane(2);
}

#[cfg(any(feature = "glam", feature = "nalgebra", feature = "num-complex"))]
fn sums_lane_by_lane<T>(a: T, b: T)
where
    T: omnatomic::value::Summand + std::ops::Add<Output = T> + PartialEq + std::fmt::Debug,
{
    let mut row = [a, b, a];
    let sums = AtomicSum::from_mut_slice(&mut row);
    assert_eq!(sums[1].fetch_add(a, Relaxed), b);
    assert_eq!(sums[1].sub_fetch(b, Relaxed), a);
    sums[1].add(b, Relaxed);
    assert_eq!(sums[0].swap(b, Relaxed), a);
    assert_eq!(row, [b, a + b, a]);
}

#[cfg(feature = "glam")]
#[test]
fn glam_vectors_sum_in_place() {
    sums_lane_by_lane(glam::vec2(1.0, 2.0), glam::vec2(8.0, 16.0));
    sums_lane_by_lane(glam::vec3(1.0, 2.0, 4.0), glam::vec3(8.0, 16.0, 32.0));
    sums_lane_by_lane(glam::vec3a(1.0, 2.0, 4.0), glam::vec3a(8.0, 16.0, 32.0));
    sums_lane_by_lane(
        glam::vec4(1.0, 2.0, 4.0, 0.5),
        glam::vec4(8.0, 16.0, 32.0, 64.0),
    );
}

#[cfg(feature = "nalgebra")]
#[test]
fn nalgebra_vectors_and_matrices_sum_in_place() {
    use nalgebra::{Matrix2, Vector3};
    sums_lane_by_lane(
        Vector3::new(1.0_f32, 2.0, 4.0),
        Vector3::new(8.0, 16.0, 32.0),
    );
    sums_lane_by_lane(Matrix2::new(1_i64, 2, 3, 4), Matrix2::new(10, 20, 30, 40));
}

#[cfg(feature = "num-complex")]
#[test]
fn complex_numbers_sum_in_place_and_keep_their_layout() {
    use num_complex::Complex;
    sums_lane_by_lane(Complex::new(1.0_f64, 2.0), Complex::new(4.0, 8.0));

    let mut cell = Atomic::new(Complex::new(1.0_f32, 2.0));
    cell.mul(Complex::I, Relaxed);
    assert_eq!(*cell.get_mut(), Complex::new(-2.0, 1.0));
}

#[cfg(feature = "bytemuck")]
#[test]
fn zeroed_cells_are_empty_and_unlocked() {
    let (cell, sum, locked): (Atomic<f32>, ExactSum<f32>, Locked<u128>) =
        bytemuck::Zeroable::zeroed();
    assert_eq!(
        (cell.into_inner(), sum.value(), locked.load()),
        (0.0, 0.0, 0)
    );
}

#[test]
fn a_tile_hands_on_only_the_cells_that_changed() {
    let out = [5.0_f32; 4].map(Atomic::new);
    let run = |cells: &[Atomic<f32, Workgroup, Shared>; 3]| {
        // SAFETY: the workgroup is this thread.
        let tile = unsafe { aggregate::Tile::open(op::Min, cells, 0, 1) };
        [(0, 7.0), (2, 4.0), (2, 3.0)]
            .into_iter()
            .for_each(|(index, x)| tile.update(index, x));
        assert_eq!(
            [0, 1, 2].map(|index| tile.changed(index)),
            [true, false, true]
        );
        // SAFETY: as above.
        unsafe { tile.flush(&out, 1) };
    };
    // SAFETY: the only declaration, and `open` writes each cell.
    unsafe { workgroup::with_memory(run) };
    assert_eq!(out.map(Atomic::into_inner), [5.0, 5.0, 5.0, 3.0]);
}

#[test]
fn opencl_1_2_returns_old_values_and_its_inc_does_not_wrap_at_a_limit() {
    let cell = Atomic::new(6_u32);
    let olds = [
        atomic_add(&cell, 4),
        atom_sub(&cell, 1),
        atomic_inc(&cell),
        atom_dec(&cell),
        atomic_min(&cell, 7),
        atomic_max(&cell, 12),
        atomic_and(&cell, 6),
        atom_or(&cell, 1),
        atomic_xor(&cell, 6),
        atomic_cmpxchg(&cell, 0, 1),
        atom_cmpxchg(&cell, 3, 0),
        atomic_dec(&cell),
        atomic_xchg(&cell, 2),
    ];
    assert_eq!(olds, [6, 10, 9, 10, 9, 7, 12, 4, 5, 3, 3, 0, u32::MAX]);
    assert_eq!(atomic_xchg(&Atomic::new(1.5_f32), 0.0), 1.5);
}

#[test]
fn opencl_2_0_writes_back_what_it_saw_and_takes_signed_offsets() {
    let cell = Atomic::new(0_usize);
    atomic_init(&cell, 100);
    let olds = [
        atomic_fetch_add(&cell, -10_isize),
        atomic_fetch_sub(&cell, -1),
        atomic_fetch_add(&cell, 1_usize),
        atomic_fetch_and(&cell, 0xf),
        atomic_fetch_or(&cell, 1),
        atomic_fetch_xor(&cell, 4),
        atomic_fetch_min(&cell, 5),
        atomic_fetch_max(&cell, 8),
        atomic_exchange(&cell, 3),
        atomic_load(&cell),
    ];
    assert_eq!(olds, [100, 90, 91, 92, 12, 13, 9, 5, 8, 3]);

    let mut expected = 0;
    assert!(!atomic_compare_exchange_weak(&cell, &mut expected, 1));
    assert!(atomic_compare_exchange_strong_explicit(
        &cell,
        &mut expected,
        1,
        Relaxed,
        Relaxed
    ));
    assert_eq!((expected, cell.into_inner()), (3, 1));
}

#[test]
fn an_opencl_flag_is_one_word() {
    let flag = AtomicFlag::default();
    assert_eq!(
        [
            atomic_flag_test_and_set(&flag),
            atomic_flag_test_and_set(&flag)
        ],
        [false, true]
    );
    atomic_flag_clear(&flag);
    assert!(!atomic_flag_test_and_set_explicit(&flag, Acquire));
    assert_eq!(size_of_val(&flag), 4);
}
