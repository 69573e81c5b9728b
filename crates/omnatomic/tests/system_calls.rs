//! A notification that nobody waits for makes no system call. Linux is the judge: a seccomp filter
//! kills the process that makes one.

#![cfg(all(target_os = "linux", feature = "std"))]

use std::time::Duration;
use std::{ptr, thread};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_ulong, sock_filter, sock_fprog};
use omnatomic::Atomic;
use omnatomic::order::{Acquire, Release};
use omnatomic::sync::{Barrier, Latch, Semaphore};

/// Runs `f` in a copy of this process, which may only exit.
fn makes_a_system_call(f: impl FnOnce()) -> bool {
    let step = |code: u32, k: u32, skip_if_false: u8| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    let mut steps = [
        // The call's number comes first.
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_exit_group as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        step(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS, 0),
    ];
    let filter = sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    let (off, on, mut status): (c_ulong, c_ulong, _) = (0, 1, 0);
    // SAFETY: the child never returns, and the kernel copies the filter.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            // Or its death would leave a core file.
            libc::prctl(libc::PR_SET_DUMPABLE, off);
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, off, off, off);
            let mode = c_ulong::from(libc::SECCOMP_MODE_FILTER);
            let refused = libc::prctl(libc::PR_SET_SECCOMP, mode, ptr::from_ref(&filter));
            f();
            libc::_exit(refused);
        }
        assert!(child > 0 && libc::waitpid(child, &mut status, 0) == child);
    }
    let killed = libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGSYS;
    assert!(killed || status == 0, "the filter was refused: {status:#x}");
    killed
}

#[test]
fn only_a_sleeper_costs_a_notifier_a_system_call() {
    let cell = Atomic::new(0_u32);
    let notify = || {
        cell.notify_one();
        cell.notify_all();
    };
    assert!(!makes_a_system_call(|| {
        notify();
        Latch::new(1).arrive_and_wait(1);
        Barrier::new(1).arrive_and_wait();
        Semaphore::new(0).release(1);
    }));

    // The control: the filter sees the call that wakes a sleeper, once there is one.
    let seen = thread::scope(|threads| {
        threads.spawn(|| cell.wait(0, Acquire));
        let seen = (0..100).any(|_| {
            thread::sleep(Duration::from_millis(100));
            makes_a_system_call(notify)
        });
        cell.store(1, Release);
        cell.notify_one();
        seen
    });
    assert!(seen);
    assert!(
        !makes_a_system_call(notify),
        "a waiter that left is counted"
    );
}
