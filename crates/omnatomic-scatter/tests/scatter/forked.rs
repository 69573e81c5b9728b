//! A forked child inherits rayon's pool, but none of its threads.

use omnatomic_scatter::{Options, Reduction, Scatter, Strategy};

fn sums_are_right() -> bool {
    let index = Vec::from_iter((0..3000).map(|item| item % 3));
    let options = Options::new().strategy(Strategy::Private);
    let mut sums = [0; 3];
    let report = Scatter::new().reduce(Reduction::Sum, &index, &index, &mut sums, &options);
    report.is_ok_and(|report| report.threads == rayon::current_num_threads())
        && sums == [0i64, 1000, 2000]
}

/// It uses the global pool: a worker of any other would run the tasks itself, and never wait.
#[test]
fn a_call_in_a_forked_child_finishes() {
    assert!(sums_are_right());
    let mut status = -1;
    // SAFETY: the child only allocates, starts threads and exits, all of which glibc allows there.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            // A hang ends in SIGALRM.
            libc::alarm(60);
            libc::_exit(i32::from(!sums_are_right()));
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0);
}
