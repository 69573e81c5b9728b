//! What plans hold and what runs allocate, as the allocator sees it.

use crate::{Value, pool};
use omnatomic_scatter::{
    Dtype, Initial, Operation, Options, Plan, Problem, Reduction, Scatter, Strategy, View, ViewMut,
};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// The bytes that this thread holds, and the most that it has.
    static HELD: Cell<[isize; 2]> = const { Cell::new([0; 2]) };
}

struct Counting;

fn count(bytes: isize) {
    let [held, most] = HELD.get();
    HELD.set([held + bytes, most.max(held + bytes)]);
}

// SAFETY: it passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The result, the bytes that it keeps, and the most that were held on the way.
fn measure<R: Send>(work: impl FnOnce() -> R + Send) -> (R, usize, usize) {
    pool(1).install(|| {
        HELD.set([0; 2]);
        let result = work();
        let [held, most] = HELD.get();
        (result, held.max(0) as usize, most as usize)
    })
}

const ITEMS: usize = 100_000;
const NODES: usize = 1000;

fn graph() -> Plan {
    let ends = |step: usize| Vec::from_iter((0..ITEMS).map(|item| item * step % NODES));
    Plan::new(&ends(7), NODES)
        .unwrap()
        .with_sources(&ends(13), NODES)
        .unwrap()
}

#[test]
fn a_plan_holds_8_bytes_an_item_and_a_bin_and_as_much_for_each_addition() {
    let (plan, kept, _) = measure(|| {
        let plan = graph().with_weights(&vec![1.0f64; ITEMS], 1).unwrap();
        // This makes the plan keep its index by item too.
        plan.transposed().unwrap();
        plan
    });
    assert!(kept <= 3 * 8 * ITEMS + 8 * NODES, "{kept}");
    assert!(
        kept.abs_diff(plan.bytes()) < 1000,
        "{kept} against {}",
        plan.bytes()
    );
    let (_, kept, _) = measure(|| Plan::from_offsets(&[0, ITEMS], ITEMS));
    assert!(kept < 1000);
}

#[test]
fn no_run_makes_a_row_for_each_item() {
    let (plan, values, weights) = (graph(), vec![1.0f32; NODES * 16], vec![2.0f32; ITEMS]);
    let problem = Problem::by_plan(&plan, View::new(&values, &[NODES, 16]).unwrap())
        .weights(crate::vector(&weights));
    for (reduction, exact) in [
        (Reduction::Sum, true),
        (Reduction::Prod, false),
        (Reduction::Var, false),
        (Reduction::LogSumExp, false),
    ] {
        let (_, _, most) = measure(|| {
            crate::run(&problem, reduction, &[0.0f32], Options::new().exact(exact)).unwrap()
        });
        // Each thread has a block, which for a weighted variance is of `f64`.
        assert!(most < ITEMS * 16 * 4 / 5, "{reduction:?} took {most}");
    }
}

#[test]
fn rows_that_are_contiguous_are_read_where_they_lie() {
    let (memory, index) = (
        vec![1.0f32; 2 * 20_000 * 32],
        Vec::from_iter((0..20_000).map(|item| item % 10)),
    );
    let most = |operation: Operation, shape: &[usize], strides: &[isize]| {
        // SAFETY: each case stays within the memory.
        let values =
            unsafe { View::from_raw_parts(memory.as_ptr().cast(), Dtype::F32, shape, strides) };
        let problem =
            Problem::by_index(crate::vector(&index), 10, values.unwrap()).dim(shape.len() - 2);
        let shape = problem.shape(operation).unwrap();
        let mut out = vec![0.0f32; shape.iter().product()];
        let outputs = &mut [(operation, ViewMut::new(&mut out, &shape).unwrap())];
        measure(|| {
            Scatter::new()
                .run(&problem, outputs, &Options::new())
                .unwrap()
        })
        .2
    };
    let copy = 20_000 * 16 * 4;
    for reduction in [Reduction::Sum, Reduction::Max, Reduction::Var] {
        assert!(most(reduction.into(), &[20_000, 16], &[32, 1]) < copy / 2);
        assert!(most(reduction.into(), &[2, 20_000, 16], &[640_000, 32, 1]) < copy / 2);
    }
    // The control: rows with gaps in them.
    assert!(most(Reduction::Sum.into(), &[20_000, 16], &[32, 2]) >= copy);
}

#[test]
fn many_small_slices_are_never_copied_all_at_once() {
    let (shape, bins) = ([3, 200, 500, 4], 10);
    let values = Vec::from_iter(0..shape.iter().product::<usize>() as i64);
    let index = Vec::from_iter((0..500).map(|item| item * 7 % bins));
    let (mut got, mut expected) = (vec![9; 600 * bins * 4], vec![0; 600 * bins * 4]);
    for (at, value) in values.iter().enumerate() {
        expected[(at / 2000 * bins + index[at / 4 % 500]) * 4 + at % 4] += value;
    }
    let problem = Problem::by_index(
        crate::vector(&index),
        bins,
        View::new(&values, &shape).unwrap(),
    )
    .dim(2);
    let outputs = &mut [(
        Reduction::Sum.into(),
        ViewMut::new(&mut got, &[3, 200, bins, 4]).unwrap(),
    )];
    let (_, _, most) = measure(|| {
        Scatter::new()
            .run(&problem, outputs, &Options::new())
            .unwrap()
    });
    assert!(most < size_of_val(&values[..]) / 4, "{most}");
    assert!(got == expected);
}

#[test]
fn a_softmax_takes_memory_by_its_items_however_many_bins_there_are() {
    let far = 1 << 27;
    let index = [far, 3, -1, far];
    let values = [1.0f32, 5.0, 7.0, 1.0];
    let by_vector = Problem::by_index(
        crate::vector(&index),
        far as usize + 1,
        crate::vector(&values),
    );
    let [index, values] = [View::new(&index, &[1, 4]), View::new(&values, &[1, 4])];
    let by_element = Problem::by_index(index.unwrap(), far as usize + 1, values.unwrap()).dim(1);
    let with_sources = by_vector.clone().sources(crate::vector(&[0, 1, 2, 0]));
    for problem in [by_vector, by_element, with_sources] {
        let options = Options::new().ignore_index(-1);
        let (shares, _, most) =
            measure(|| crate::run(&problem, Operation::Softmax, &[9f32], options));
        assert_eq!(shares.unwrap(), [0.5, 1.0, 0.0, 0.5]);
        assert!(most < 100_000, "{most}");
    }
}

#[test]
fn a_wider_output_does_not_copy_the_values_and_a_small_update_not_the_output() {
    let index = Vec::from_iter((0..ITEMS).map(|item| item % 10));
    let bytes = vec![200u8; ITEMS];
    for options in [Options::new(), Options::new().strategy(Strategy::Planned)] {
        let mut sums = [0u64; 10];
        let (_, _, most) = measure(|| {
            Scatter::new().reduce_widening(Reduction::Sum, &index, &bytes, &mut sums, &options)
        });
        assert_eq!(sums, [2_000_000; 10]);
        assert!(most < 6 * ITEMS, "{most}");
    }

    fn update<T: Value + From<u8>>() {
        let mut totals = vec![T::from(1); 1 << 20];
        let index = Vec::from_iter((0..1000).map(|item| item % 2 * 77_777));
        let onto = Options::new().initial(Initial::Include);
        let (_, _, most) = measure(|| {
            Scatter::new()
                .reduce(
                    Reduction::Sum,
                    &index,
                    &[T::from(0); 1000],
                    &mut totals,
                    &onto,
                )
                .unwrap()
        });
        assert!(most < 100_000, "{most}");
    }
    update::<f32>();
    update::<i32>();
}

#[test]
fn a_softmax_unsorts_fixed_weights_only_once() {
    let plan = graph().with_weights(&vec![2.0f32; ITEMS * 8], 8).unwrap();
    let (values, mut out) = (vec![1.0f32; NODES * 8], vec![0.0; ITEMS * 8]);
    let mut most = || {
        measure(|| {
            plan.softmax(&values, &mut out, &Options::new().width(8))
                .unwrap()
        })
        .2
    };
    assert!(most() > ITEMS * 8 * 4);
    assert!(most() < ITEMS * 8);
}
