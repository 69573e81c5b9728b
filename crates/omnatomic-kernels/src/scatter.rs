//! Scatter-reduce.

kernel! {
    /// Copies the value that each index names.
    pub fn gather<256>(at: Invocation, offset: u32, values: &[u32], index: &mut u32) {
        *index = values[(*index + offset) as usize] + at.count();
    }
}
