//! A forked child inherits rayon's pool, but none of its threads.

use omnatomic_scatter::{Options, Reduction, Scatter, Strategy};

fn sums_are_right() -> bool {
    let index = Vec::from_iter((0..3000).map(|item| item % 3));
    let options = Options::new().strategy(Strategy::Private);
    let mut sums = [0; 3];
    let report = Scatter::new().reduce(Reduction::Sum, &index, &index, &mut sums, &options);
    report.is_ok_and(|report| report.threads == 2) && sums == [0i64, 1000, 2000]
}

#[test]
fn a_call_in_a_forked_child_finishes() {
    let status = crate::pool(2).install(|| {
        assert!(sums_are_right());
        // SAFETY: the child only allocates, starts threads and exits, all of which glibc allows there.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                // A hang ends in SIGALRM.
                libc::alarm(60);
                libc::_exit(i32::from(!sums_are_right()));
            }
            let mut status = -1;
            libc::waitpid(child, &mut status, 0);
            status
        }
    });
    assert_eq!(status, 0);
}
