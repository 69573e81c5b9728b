//! Prefix sums in one pass, by decoupled look-back.
//!
//! Each workgroup sums a tile and publishes that sum at once. It then adds up the tiles before its
//! own, back to the nearest that already knows its prefix, and publishes its own prefix in turn.

use omnatomic::order::{Acquire, Relaxed, Release};
use omnatomic::scope::Workgroup;
use omnatomic::space::Shared;
use omnatomic::{Atomic, op, subgroup, workgroup};
use omnatomic_kernel::{cells, kernel};

/// Invocations in a workgroup: a whole number of subgroups on every device.
const THREADS: usize = 128;
/// Consecutive values that one invocation takes.
const RUN: usize = 4;
/// Values in a tile.
pub const TILE: usize = THREADS * RUN;

/// A [`Tile`]'s first state.
pub const NOTHING: u32 = 0;
/// Its sum can be read.
pub const HAS_SUM: u32 = 1;
/// Its prefix can be read too.
pub const HAS_PREFIX: u32 = 2;

cells! {
    /// What a workgroup tells those after it. It starts as zeros.
    pub struct Tile {
        state: Atomic<u32>,
        /// Of this tile's values.
        sum: Atomic<u32>,
        /// Of all values up to this tile's last.
        prefix: Atomic<u32>,
    }
}

impl Tile {
    fn publish(&self, state: u32) {
        self.state.store(state, Release);
        self.state.notify_all();
    }
}

/// Publishes the `sum` of tile `own`, and returns that of all tiles before it. A whole subgroup
/// calls it, and reads one tile a lane.
fn look_back(tiles: &[Tile], own: usize, sum: u32) -> u32 {
    let lane = subgroup::lane() as usize;
    if lane == 0 {
        tiles[own].sum.store(sum, Relaxed);
        tiles[own].publish(HAS_SUM);
    }
    let (mut before, mut end) = (0_u32, own);
    loop {
        // Before the first tile lies a prefix of zero.
        let (mut state, mut value) = (HAS_PREFIX, 0);
        if lane < end {
            let tile = &tiles[end - 1 - lane];
            state = tile.state.wait(NOTHING, Acquire);
            value = if state == HAS_PREFIX {
                tile.prefix.load(Relaxed)
            } else {
                tile.sum.load(Relaxed)
            };
        }
        let prefixes = subgroup::ballot(state == HAS_PREFIX);
        let is_needed = prefixes.count_below(lane as u32) == 0;
        before = before.wrapping_add(subgroup::reduce(op::Add, if is_needed { value } else { 0 }));
        if !prefixes.is_empty() {
            break;
        }
        end -= subgroup::size() as usize;
    }
    if lane == 0 {
        tiles[own].prefix.store(before.wrapping_add(sum), Relaxed);
        tiles[own].publish(HAS_PREFIX);
    }
    before
}

type Local = Atomic<u32, Workgroup, Shared>;

kernel! {
    /// Writes each value's sum with all before it, which wraps. It takes a workgroup and a zeroed
    /// [`Tile`] for every [`TILE`] values, and a zero in `started`.
    pub fn prefix_sums<128>(
        at: Invocation, values: &[u32], sums: &[Atomic<u32>], tiles: &[Tile], started: &[Atomic<u32>]
    ) shared(ticket: [Local; 1], subgroups: [Local; THREADS]) {
        // Tiles go out in the order in which workgroups start, so none waits for one that has not.
        if at.local == 0 {
            ticket[0].store(started[0].fetch_add(1, Relaxed), Relaxed);
        }
        // SAFETY: no invocation returns before the end.
        unsafe { workgroup::barrier() };
        let tile = ticket[0].load(Relaxed) as usize;
        let first = tile * TILE + at.local as usize * RUN;

        let (mut own, mut n) = (0_u32, first);
        while n < first + RUN && n < values.len() {
            own = own.wrapping_add(values[n]);
            n += 1;
        }
        let (lane, size) = (subgroup::lane() as usize, subgroup::size() as usize);
        let my_subgroup = at.local as usize / size;
        let up_to_mine = subgroup::scan(op::Add, own);
        if lane == size - 1 {
            subgroups[my_subgroup].store(up_to_mine, Relaxed);
        }
        // SAFETY: as above.
        unsafe { workgroup::barrier() };

        // The first subgroup turns each subgroup's sum into that of all values before it.
        if my_subgroup == 0 {
            let (mut share, mut n) = (0_u32, lane);
            while n < THREADS / size {
                share = share.wrapping_add(subgroups[n].load(Relaxed));
                n += size;
            }
            let mut before = look_back(tiles, tile, subgroup::reduce(op::Add, share));
            let mut n = 0;
            while lane == 0 && n < THREADS / size {
                before = before.wrapping_add(subgroups[n].swap(before, Relaxed));
                n += 1;
            }
        }
        // SAFETY: as above.
        unsafe { workgroup::barrier() };

        let mut sum = subgroups[my_subgroup].load(Relaxed).wrapping_add(up_to_mine).wrapping_sub(own);
        let mut n = first;
        while n < first + RUN && n < values.len() {
            sum = sum.wrapping_add(values[n]);
            sums[n].store(sum, Relaxed);
            n += 1;
        }
    }
}
