//! The chip and the PTX version of this build. Features are cumulative: rustc names them `sm_NN`,
//! and Rust-CUDA `compute_NN`.

macro_rules! highest {
    ($($level:literal: $($feature:literal)*;)*) => {
        $(if cfg!(any($(target_feature = $feature),*)) { $level } else)* { 0 }
    };
}

/// The compute capability, rounded down to one that matters here.
pub(super) const SM: u32 = highest! {
    90: "sm_90" "compute_90";
    80: "sm_80" "compute_80";
    70: "sm_70" "compute_70";
    60: "sm_60" "compute_60";
};

/// The PTX version, likewise. `ptxNN` is set only when passed, so a chip stands for the first
/// version that knew it. Rust-CUDA emits 7.0 or later.
pub(super) const PTX: u32 = highest! {
    84: "ptx84" "sm_100" "compute_100";
    81: "ptx81";
    63: "ptx63" "ptx70" "sm_75" "compute_60";
    60: "ptx60" "sm_70";
};

const _: () = assert!(
    SM >= 60,
    "omnatomic needs RUSTFLAGS=-Ctarget-cpu=sm_60 or later"
);
