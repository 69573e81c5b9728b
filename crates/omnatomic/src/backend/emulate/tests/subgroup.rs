//! The subgroup algorithms and the lock, on threads that meet at every ballot and shuffle.

use core::cell::{Cell, UnsafeCell};
use std::sync::{Arc, Barrier, Mutex};
use std::vec::Vec;

use crate::Atomic;
use crate::backend::emulate::{lock, subgroup};
use crate::backend::subgroup::Lanes;

struct Meeting {
    barrier: Barrier,
    /// What each lane has brought, or `None` for one that has diverged.
    table: Mutex<[Option<u32>; 32]>,
}

std::thread_local! {
    static LANE: Cell<u32> = const { Cell::new(0) };
    static MEETING: std::cell::OnceCell<Arc<Meeting>> = const { std::cell::OnceCell::new() };
}

#[derive(Clone, Copy)]
struct Warp;

impl Warp {
    fn exchange(value: u32) -> [Option<u32>; 32] {
        let meeting = MEETING.with(|meeting| meeting.get().unwrap().clone());
        meeting.table.lock().unwrap()[LANE.get() as usize] = Some(value);
        meeting.barrier.wait();
        let table = *meeting.table.lock().unwrap();
        meeting.barrier.wait();
        table
    }

    /// Runs `f` on each of `lanes`.
    fn run<R: Send>(lanes: &[u32], f: impl Fn(u32) -> R + Sync) -> Vec<R> {
        let meeting = Arc::new(Meeting {
            barrier: Barrier::new(lanes.len()),
            table: Mutex::new([None; 32]),
        });
        std::thread::scope(|scope| {
            let spawn = |&lane| {
                let (meeting, f) = (meeting.clone(), &f);
                scope.spawn(move || {
                    LANE.set(lane);
                    MEETING.with(|slot| slot.set(meeting).ok());
                    f(lane)
                })
            };
            let threads: Vec<_> = lanes.iter().map(spawn).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .collect()
        })
    }
}

impl Lanes for Warp {
    type Mask = u32;

    fn here() -> Self {
        Self
    }

    fn size() -> u32 {
        32
    }

    fn lane() -> u32 {
        LANE.get()
    }

    fn ballot(self, vote: bool) -> u32 {
        Self::exchange(vote.into())
            .iter()
            .enumerate()
            .map(|(lane, vote)| vote.unwrap_or(0) << lane)
            .sum()
    }

    fn shuffle(self, value: u32, from: u32) -> u32 {
        Self::exchange(value)[from as usize].expect("read from an inactive lane")
    }
}

const DIVERGED: [u32; 11] = [0, 1, 3, 4, 9, 10, 17, 22, 23, 30, 31];

#[test]
fn each_key_s_lowest_lane_gets_its_total_when_lanes_have_diverged() {
    for keys in [1, 2, 3, 32] {
        // The keys differ in their upper halves only, and each value is a distinct bit.
        let key = |lane: u32| u64::from(lane % keys) << 32;
        let results = Warp::run(&DIVERGED, |lane| {
            let peers = Warp.matching(key(lane));
            (
                subgroup::rank::<Warp>(peers),
                subgroup::fold(Warp, peers, 1_u64 << (2 * lane), |a, b| a + b),
            )
        });
        for (&lane, (rank, total)) in DIVERGED.iter().zip(results) {
            let peers = DIVERGED.iter().filter(|&&peer| key(peer) == key(lane));
            assert_eq!(
                rank as usize,
                peers.clone().filter(|&&peer| peer < lane).count()
            );
            if rank == 0 {
                assert_eq!(total, peers.map(|peer| 1 << (2 * peer)).sum());
            }
        }
    }
}

#[test]
fn each_lane_scans_its_own_peers_in_order() {
    for keys in [1, 2, 3, 32] {
        // Composing the maps x -> ax + b is associative, and not commutative.
        let map = |lane: u32| [2 * lane + 3, lane + 1];
        let then = |[a, b]: [u32; 2], [c, d]: [u32; 2]| {
            [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
        };
        let results = Warp::run(&DIVERGED, |lane| {
            subgroup::scan(Warp, Warp.matching(lane % keys), map(lane), then)
        });
        for (&lane, result) in DIVERGED.iter().zip(results) {
            let peers = DIVERGED.into_iter();
            let peers = peers.filter(|&peer| peer % keys == lane % keys && peer <= lane);
            assert_eq!(Some(result), peers.map(map).reduce(then), "lane {lane}");
        }
    }
}

#[test]
fn lanes_that_vote_together_each_get_the_lock_once() {
    struct Guarded(Atomic<u32>, UnsafeCell<u32>);
    // SAFETY: the count is reached only under the lock.
    unsafe impl Sync for Guarded {}

    let guarded = &Guarded(Atomic::new(lock::FREE), UnsafeCell::new(0));
    let mut turns = Warp::run(&DIVERGED, move |_| {
        let Guarded(word, count) = core::convert::identity(guarded);
        // SAFETY: the count is reached only under the lock.
        unsafe {
            lock::run::<Warp, _, _, _>(word.place(), count.get(), |count| {
                core::mem::replace(count, *count + 1)
            })
        }
    });
    turns.sort_unstable();
    assert!(turns.into_iter().eq(0..DIVERGED.len() as u32));
}
