//! What one entry point does, where a module's other kernels may not.

use super::lengths::{self, NarrowArray};
use super::{ATOMIC_FADD, ATOMIC_FMAX, ATOMIC_FMIN, ATOMIC_LOAD, ATOMIC_STORE, ATOMIC_XOR};
use super::{FUNCTION, Instruction};
use std::collections::{HashMap, HashSet};

const CONSTANT: u32 = 43;
const CONSTANT_NULL: u32 = 46;
const FUNCTION_CALL: u32 = 57;
const MEMORY_BARRIER: u32 = 225;
/// Acquire, Release, AcquireRelease and SequentiallyConsistent, among memory semantics.
const ORDERINGS: u32 = 0x1e;

#[derive(Clone, Default)]
pub(crate) struct Usage {
    /// Whether it has a fence, or an atomic that is not relaxed. A workgroup's barrier does not count.
    pub(crate) orders: bool,
    pub(crate) narrow_arrays: Vec<NarrowArray>,
}

impl Usage {
    /// Whether it asks for the length of this buffer, in elements that are not whole words.
    pub(crate) fn is_narrow(&self, buffer: usize) -> bool {
        self.narrow_arrays
            .iter()
            .any(|array| array.buffer == buffer)
    }
}

#[derive(Default)]
struct Function {
    own: Usage,
    calls: Vec<u32>,
}

pub(super) struct Functions(HashMap<u32, Function>);

impl Functions {
    pub(super) fn read(instructions: &[Instruction<'_>]) -> Self {
        let narrow = lengths::narrow_arrays(instructions);
        let mut functions = HashMap::<u32, Function>::new();
        let mut relaxed = HashSet::new();
        let mut current = 0;
        for &instruction in instructions {
            match instruction {
                (CONSTANT, &[_, id, value]) if value & ORDERINGS == 0 => _ = relaxed.insert(id),
                (CONSTANT_NULL, &[_, id]) => _ = relaxed.insert(id),
                (FUNCTION, &[_, id, ..]) => current = id,
                (FUNCTION_CALL, &[_, _, callee, ..]) => {
                    functions.entry(current).or_default().calls.push(callee);
                }
                (lengths::ARRAY_LENGTH, [_, id, ..]) => {
                    let own = &mut functions.entry(current).or_default().own;
                    own.narrow_arrays.extend(narrow.get(id));
                }
                // The semantics of a compare-exchange's failure are no stronger than these.
                (MEMORY_BARRIER, &[_, semantics])
                | (ATOMIC_STORE, &[_, _, semantics, _])
                | (
                    ATOMIC_LOAD..=ATOMIC_XOR | ATOMIC_FMIN | ATOMIC_FMAX | ATOMIC_FADD,
                    &[_, _, _, _, semantics, ..],
                ) => {
                    let own = &mut functions.entry(current).or_default().own;
                    own.orders |= !relaxed.contains(&semantics);
                }
                _ => {}
            }
        }
        Self(functions)
    }

    /// What a function and all that it calls do between them.
    pub(super) fn reached_from(&self, entry: u32) -> Usage {
        let mut usage = Usage::default();
        let mut seen = HashSet::from([entry]);
        let mut pending = vec![entry];
        while let Some(id) = pending.pop() {
            let Some(function) = self.0.get(&id) else {
                continue;
            };
            usage.orders |= function.own.orders;
            usage.narrow_arrays.extend(&function.own.narrow_arrays);
            pending.extend(function.calls.iter().filter(|&&callee| seen.insert(callee)));
        }
        usage
    }
}

#[cfg(test)]
mod tests {
    use crate::Image;

    #[test]
    fn scatter_needs_no_ordering() {
        let mut kernels = 0;
        for image in omnatomic_kernels::scatter::IMAGES {
            let Image::SpirV(bytes) = image else { continue };
            for (name, usage) in super::super::read(bytes).unwrap().spirv {
                assert!(!usage.orders, "{name} would be refused on MoltenVK");
                kernels += 1;
            }
        }
        assert!(kernels > 0);
    }
}
