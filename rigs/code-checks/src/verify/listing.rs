//! Generated code as text: its kernels, their instructions, and the paths between those.

use std::collections::{BTreeSet, HashMap, VecDeque};

/// How one language writes what matters here.
pub(super) struct Syntax {
    /// The name of the kernel that this line opens.
    pub(super) opens: fn(&str) -> Option<&str>,
    /// The label that this line defines.
    pub(super) label: fn(&str) -> Option<&str>,
    pub(super) is_instruction: fn(&str) -> bool,
    /// Whether an instruction may go to the labels that it names.
    pub(super) jumps: fn(&str) -> bool,
    /// Whether an instruction never goes on to the next.
    pub(super) stops: fn(&str) -> bool,
}

/// One kernel.
#[derive(Default)]
pub(super) struct Listing {
    /// Instructions and labels, without comments.
    pub(super) lines: Vec<String>,
    successors: Vec<Vec<usize>>,
}

/// The kernels of `text`, by name.
pub(super) fn parse(text: &str, syntax: &Syntax) -> HashMap<String, Listing> {
    let mut kernels: Vec<(String, Vec<String>)> = Vec::new();
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default();
        let line = code.split_whitespace().collect::<Vec<_>>().join(" ");
        if let Some(name) = (syntax.opens)(&line) {
            kernels.push((name.into(), Vec::new()));
        } else if let Some((_, lines)) = kernels.last_mut()
            && ((syntax.label)(&line).is_some() || (syntax.is_instruction)(&line))
        {
            lines.push(line);
        }
    }
    let listings = kernels.into_iter();
    listings
        .map(|(name, lines)| (name, Listing::new(lines, syntax)))
        .collect()
}

impl Listing {
    fn new(lines: Vec<String>, syntax: &Syntax) -> Self {
        let numbered = || lines.iter().enumerate();
        let labels: HashMap<_, _> = numbered()
            .filter_map(|(at, line)| Some(((syntax.label)(line)?, at)))
            .collect();
        let successors = numbered().map(|(at, line)| {
            let named = line
                .split([' ', ';'])
                .filter_map(|word| labels.get(word).copied());
            let mut next: Vec<_> = named.filter(|_| (syntax.jumps)(line)).collect();
            if !(syntax.stops)(line) && at + 1 < lines.len() {
                next.push(at + 1);
            }
            next
        });
        Self {
            successors: successors.collect(),
            lines,
        }
    }

    /// The lines that can run after line `from`, on paths that pass no line for which `barrier` holds.
    pub(super) fn after(&self, from: usize, barrier: impl Fn(&str) -> bool) -> Vec<usize> {
        let mut seen = vec![false; self.lines.len()];
        let mut open = self.successors[from].clone();
        while let Some(at) = open.pop() {
            if !seen[at] && !barrier(&self.lines[at]) {
                seen[at] = true;
                open.extend(&self.successors[at]);
            }
        }
        (0..seen.len()).filter(|&at| seen[at]).collect()
    }

    /// Whether every path from the start to line `at` passes a `barrier`.
    pub(super) fn always_preceded(&self, at: usize, barrier: impl Fn(&str) -> bool) -> bool {
        barrier(&self.lines[0]) || (at > 0 && !self.after(0, barrier).contains(&at))
    }

    /// Whether every path from line `at` to the end passes a `barrier`.
    pub(super) fn always_followed(&self, at: usize, barrier: impl Fn(&str) -> bool) -> bool {
        let ends = |&line: &usize| self.successors[line].is_empty();
        !ends(&at) && !self.after(at, barrier).iter().any(ends)
    }

    /// The lines that have more than one successor.
    pub(super) fn branches(&self) -> impl Iterator<Item = usize> {
        (0..self.lines.len()).filter(|&at| self.successors[at].len() > 1)
    }

    /// For each way out of `branch`, the lines that can run before the ways join, and before a line
    /// that `ends` it.
    pub(super) fn arms(&self, branch: usize, ends: impl Fn(&str) -> bool) -> Vec<BTreeSet<usize>> {
        let join = self.join(branch);
        let arm = |&start: &usize| {
            let mut arm = BTreeSet::new();
            let mut open = vec![start];
            while let Some(at) = open.pop() {
                if at != branch && Some(at) != join && !ends(&self.lines[at]) && arm.insert(at) {
                    open.extend(&self.successors[at]);
                }
            }
            arm
        };
        self.successors[branch].iter().map(arm).collect()
    }

    /// The first line that every path from `branch` to a return passes. A trap delays no join.
    fn join(&self, branch: usize) -> Option<usize> {
        let returns =
            |at: usize| self.successors[at].is_empty() && !self.lines[at].starts_with("trap");
        // One path to a return, found breadth first.
        let mut from = HashMap::from([(branch, branch)]);
        let mut open = VecDeque::from([branch]);
        let last = loop {
            let at = open.pop_front()?;
            if returns(at) {
                break at;
            }
            for &next in &self.successors[at] {
                from.entry(next).or_insert_with(|| {
                    open.push_back(next);
                    at
                });
            }
        };
        let back = |at: &usize| (*at != branch).then(|| from[at]);
        let mut path: Vec<_> = std::iter::successors(Some(last), back).collect();
        path.reverse();
        let place: HashMap<_, _> = path.iter().copied().zip(0..).collect();

        // The join is the first line of that path which no detour from before it gets past.
        let mut furthest = 0;
        let mut seen = BTreeSet::new();
        for (step, &line) in path.iter().enumerate() {
            if step > 0 && furthest == step {
                return Some(line);
            }
            let mut open = self.successors[line].clone();
            while let Some(at) = open.pop() {
                match place.get(&at) {
                    Some(&reached) => furthest = furthest.max(reached),
                    None if returns(at) => return None,
                    None if seen.insert(at) => open.extend(&self.successors[at]),
                    None => {}
                }
            }
        }
        None
    }

    /// Whether each of two lines can run after the other.
    pub(super) fn in_one_loop(&self, a: usize, b: usize) -> bool {
        self.after(a, |_| false).contains(&b) && self.after(b, |_| false).contains(&a)
    }

    /// The first line that contains one of `words`.
    pub(super) fn find(&self, words: &[&str]) -> Option<usize> {
        self.lines
            .iter()
            .position(|line| words.iter().any(|word| line.contains(word)))
    }
}
