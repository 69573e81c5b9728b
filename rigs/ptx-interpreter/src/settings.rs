//! What can be chosen of an interpreted device.

/// How the lanes of a warp take turns. Warps and blocks always interleave at random.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// As before `sm_70`: one side of a branch runs at a time, and waits for the other where they
    /// join. A lane that spins on a lock held in its own warp hangs.
    LockStep,
    /// As from `sm_70`: lanes part and meet again anywhere, and all make progress.
    Independent,
}

/// The settings of an interpreted device.
#[derive(Clone, Copy, Debug)]
pub struct Interpreter {
    /// The compute capability that it reports, which decides the images it is given.
    pub sm: u32,
    /// How the lanes of a warp take turns.
    pub schedule: Schedule,
    /// Equal seeds give equal interleavings.
    pub seed: u64,
    /// How many instructions one launch may issue before it ends in a time-out. Lanes that
    /// run an instruction together count once.
    pub step_budget: u64,
}

impl Default for Interpreter {
    fn default() -> Self {
        Self {
            sm: 90,
            schedule: Schedule::Independent,
            seed: 0,
            step_budget: 1 << 28,
        }
    }
}
