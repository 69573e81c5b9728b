//! A graph network's message passing: each edge gathers its source's row, weights it, and scatters
//! it to its target. One invocation handles one column of one edge.

use half::bf16;
use omnatomic::order::Relaxed;
use omnatomic::{Atomic, AtomicSum, Packed, PackedSlice};
use omnatomic_kernel::{Invocation, kernel};

/// A weighted edge.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(any(unix, windows), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Edge {
    /// The node that is read.
    pub source: u32,
    /// The node that is updated.
    pub target: u32,
    /// What the source's row is multiplied by.
    pub weight: f32,
}

/// One element of an edge's message.
struct Message {
    edge: u32,
    /// Where it goes among the output's elements.
    slot: usize,
    value: f32,
}

fn message(at: Invocation, width: u32, edges: &[Edge], features: &[f32]) -> Message {
    let (edge, column) = (at.index() / width, at.index() % width);
    let Edge {
        source,
        target,
        weight,
    } = edges[edge as usize];
    let value = weight * features[(source * width + column) as usize];
    Message {
        edge,
        slot: (target * width + column) as usize,
        value,
    }
}

kernel! {
    /// Sums the messages in f32 and in bf16, and keeps the greatest. `greatest` starts as NaN, which
    /// `max` skips.
    pub fn send_messages<64>(
        at: Invocation, width: u32, edges: &[Edge], features: &[f32],
        sums: &[AtomicSum<f32>], short_sums: &[Packed<bf16>], greatest: &[Atomic<f32>]
    ) {
        if at.index() / width < edges.len() as u32 {
            let Message { slot, value, .. } = message(at, width, edges, features);
            sums[slot].add(value, Relaxed);
            short_sums.at(slot).add(bf16::from_f32(value), Relaxed);
            greatest[slot].max(value, Relaxed);
        }
    }

    /// Finds the first edge that sent each greatest message. `winners` starts as `u32::MAX`.
    pub fn find_winners<64>(
        at: Invocation, width: u32, edges: &[Edge], features: &[f32], greatest: &[f32], winners: &[Atomic<u32>]
    ) {
        if at.index() / width < edges.len() as u32 {
            let Message { edge, slot, value } = message(at, width, edges, features);
            if value == greatest[slot] {
                winners[slot].min(edge, Relaxed);
            }
        }
    }
}
