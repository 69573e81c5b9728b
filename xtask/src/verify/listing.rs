//! Generated code as text: its kernels, their instructions, and the paths between those.

use std::collections::HashMap;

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
