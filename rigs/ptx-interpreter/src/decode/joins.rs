//! Where diverged lanes meet again: each instruction's immediate post-dominator, found by the
//! iteration of Cooper, Harvey and Kennedy on the reversed flow graph.

use crate::program::{Instruction, Op};

/// The result is `code.len()` where lanes meet only by exiting. A path that cannot exit, such as a
/// panic, delays no join.
pub(super) fn find(code: &[Instruction]) -> Vec<usize> {
    let end = code.len();
    let successors: Vec<Vec<usize>> = (0..end)
        .map(|pc| {
            let mut next = match &code[pc].op {
                Op::Branch { targets, .. } => targets.clone(),
                Op::Exit => vec![end],
                Op::Trap => vec![],
                _ => vec![pc + 1],
            };
            next.extend(code[pc].guard.map(|_| pc + 1));
            next
        })
        .collect();
    let order = post_order_from_end(&successors);
    let mut rank = vec![0; end + 1];
    for (position, &pc) in order.iter().enumerate() {
        rank[pc] = position;
    }

    const UNKNOWN: usize = usize::MAX;
    let mut joins = vec![UNKNOWN; end + 1];
    joins[end] = end;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &pc in order.iter().rev().skip(1) {
            let known = successors[pc]
                .iter()
                .copied()
                .filter(|&next| joins[next] != UNKNOWN);
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    if rank[a] < rank[b] {
                        a = joins[a]
                    } else {
                        b = joins[b]
                    }
                }
                a
            });
            let join = common.expect("the search reached this instruction from a successor");
            changed |= std::mem::replace(&mut joins[pc], join) != join;
        }
    }
    joins.into_iter().map(|join| join.min(end)).collect()
}

fn post_order_from_end(successors: &[Vec<usize>]) -> Vec<usize> {
    let end = successors.len();
    let mut predecessors = vec![Vec::new(); end + 1];
    for (pc, successors) in successors.iter().enumerate() {
        successors
            .iter()
            .for_each(|&next| predecessors[next].push(pc));
    }
    let (mut order, mut stack, mut seen) = (Vec::new(), vec![end], vec![false; end]);
    while let Some(&pc) = stack.last() {
        match predecessors[pc].pop() {
            Some(previous) if !std::mem::replace(&mut seen[previous], true) => stack.push(previous),
            Some(_) => {}
            None => order.extend(stack.pop()),
        }
    }
    order
}
