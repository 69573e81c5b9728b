//! Numbers the places at which a lane stops.
//!
//! A wave always runs the lanes at its lowest site. That is lock step, with lanes meeting again as
//! early as they can, if sites rise along every forward branch and each loop's sites lie together.
//! The one at a loop's head comes after the rest of the loop: a lane that goes round again then waits
//! there for the others, and one that has left waits for them all.

use std::collections::{HashMap, HashSet};

/// Instructions whose order among waves matters.
const ATOMICS: [&str; 4] = ["atomicrmw ", "cmpxchg ", "load atomic ", "store atomic "];
/// These stop by themselves, and need only their number.
const COLLECTIVES: [&str; 3] = ["@amd.ballot.", "@amd.ds.bpermute(", "@amd.s.barrier("];

const STEP: &str = "  call void @amd.step()\n";
const ENTER: &str = "  call void @amd.enter()\n";
const LEAVE: &str = "  call void @amd.leave()\n";

/// A site, after those of the calls that lead to it. Places compare as their paths do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place([u16; 8]);

impl Place {
    /// Sites count from 1, so the zeros are the unused part.
    fn depth(self) -> usize {
        self.0.iter().take_while(|&&site| site != 0).count()
    }

    pub(crate) fn then(mut self, site: u32) -> Self {
        self.0[self.depth()] = site.try_into().expect("a function has under 2^16 sites");
        self
    }

    pub(crate) fn caller(mut self) -> Self {
        self.0[self.depth() - 1] = 0;
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Item {
    Block(usize),
    /// The end of the loop that this block heads.
    LoopEnd(usize),
}

/// The lines of a function's body, with the sites added.
pub(crate) fn mark(body: &[&str]) -> String {
    let is_label = |line: &str| line.starts_with(|first| first != ' ');
    let blocks: Vec<&[&str]> = body.chunk_by(|_, next| !is_label(next)).collect();
    let labels: HashMap<&str, usize> = (blocks.iter().zip(0..).skip(1))
        .filter_map(|(lines, block)| Some((lines[0].split_once(':')?.0, block)))
        .collect();
    let successors = |lines: &&[&str]| {
        let targets = lines.iter().flat_map(|line| line.split("label %").skip(1));
        let names = targets.filter_map(|rest| rest.split([',', ' ']).next());
        names.map(|name| labels[name]).collect()
    };
    let edges: Vec<Vec<usize>> = blocks.iter().map(successors).collect();
    let mut items = Vec::new();
    order(&edges, &(0..blocks.len()).collect(), &[0], &mut items);

    let mut marked: Vec<Vec<String>> = vec![Vec::new(); blocks.len()];
    let mut last = 0;
    let mut site = |then: &str| {
        last += 1;
        format!("  store i32 {last}, ptr @site\n{then}")
    };
    for item in items {
        match item {
            Item::Block(block) => {
                for line in blocks[block] {
                    let has = |texts: &[&str]| texts.iter().any(|text| line.contains(text));
                    let (before, after) = if has(&ATOMICS) {
                        (site(STEP), "")
                    } else if has(&COLLECTIVES) {
                        (site(""), "")
                    } else if calls_a_function(line) {
                        (site(ENTER), LEAVE)
                    } else {
                        (String::new(), "")
                    };
                    marked[block].push(format!("{before}{line}\n{after}"));
                }
            }
            Item::LoopEnd(head) => {
                let phis = marked[head].iter().filter(|line| line.contains(" = phi "));
                let after_phis = 1 + phis.count();
                marked[head].insert(after_phis, site(STEP));
            }
        }
    }
    marked.concat().concat()
}

fn calls_a_function(line: &str) -> bool {
    let is_intrinsic = |name: &str| name.starts_with("llvm.") || name.starts_with("amd.");
    line.split_once('@')
        .is_some_and(|(before, name)| before.contains(" call ") && !is_intrinsic(name))
}

/// Lists the blocks of `within` that `roots` reach: its strongly connected components in topological
/// order, and each of those in the same way once its head is taken out (Bourdoncle's ordering).
fn order(edges: &[Vec<usize>], within: &HashSet<usize>, roots: &[usize], items: &mut Vec<Item>) {
    let mut search = Tarjan {
        edges,
        within,
        low: HashMap::new(),
        stack: Vec::new(),
        components: Vec::new(),
    };
    search.visit_all(roots);
    for component in search.components.into_iter().rev() {
        let head = component[0];
        let rest = &component[1..];
        items.push(Item::Block(head));
        if !rest.is_empty() || edges[head].contains(&head) {
            order(edges, &rest.iter().copied().collect(), &edges[head], items);
            items.push(Item::LoopEnd(head));
        }
    }
}

struct Tarjan<'a> {
    edges: &'a [Vec<usize>],
    within: &'a HashSet<usize>,
    /// The lowest place on the stack that each visited block reaches, or `MAX` once it has left.
    low: HashMap<usize, usize>,
    stack: Vec<usize>,
    /// In reverse topological order, each with the block by which it was entered first.
    components: Vec<Vec<usize>>,
}

impl Tarjan<'_> {
    /// Returns the lowest place on the stack that any of the blocks reaches.
    fn visit_all(&mut self, blocks: &[usize]) -> usize {
        let inside = blocks.iter().filter(|block| self.within.contains(block));
        inside
            .map(|&block| self.visit(block))
            .min()
            .unwrap_or(usize::MAX)
    }

    fn visit(&mut self, block: usize) -> usize {
        if let Some(&low) = self.low.get(&block) {
            return low;
        }
        let place = self.stack.len();
        self.stack.push(block);
        self.low.insert(block, place);
        let low = self.visit_all(&self.edges[block]);
        if low < place {
            self.low.insert(block, low);
            return low;
        }
        let component = self.stack.split_off(place);
        self.low
            .extend(component.iter().map(|&member| (member, usize::MAX)));
        self.components.push(component);
        usize::MAX
    }
}

#[cfg(test)]
mod tests {
    use super::Item::{Block, LoopEnd};

    #[test]
    fn a_function_ends_before_its_caller_goes_on() {
        let kernel = super::Place::default();
        let inside = kernel.then(2);
        assert!(kernel.then(1) < inside.then(1) && inside.then(9) < inside.caller().then(3));
    }

    #[test]
    fn loops_lie_together_and_before_their_exits() {
        // The exit, 1, is written before the loop at 2, which holds the loop at 4.
        let edges = [vec![2], vec![], vec![1, 4], vec![2], vec![4, 3]];
        let mut items = Vec::new();
        super::order(&edges, &(0..5).collect(), &[0], &mut items);
        let inner = [Block(4), LoopEnd(4)];
        let outer = [&[Block(2)], &inner[..], &[Block(3), LoopEnd(2)]].concat();
        assert_eq!(items, [&[Block(0)], &outer[..], &[Block(1)]].concat());
    }
}
