//! The floating-point mode.
//!
//! A host program, or a library that it loads, may have set a thread to flush subnormals to zero or
//! to round another way. Results must not depend on that, or on which thread did the work.

/// Runs `body` with subnormals kept and rounding to nearest, and then restores the thread's mode.
#[inline]
pub(crate) fn standard<R>(body: impl FnOnce() -> R) -> R {
    struct Restore(control::Word);
    impl Drop for Restore {
        fn drop(&mut self) {
            control::write(self.0);
        }
    }
    // The compiler knows nothing of modes, and could move inlined arithmetic across the change.
    #[inline(never)]
    fn opaque<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    let mode = control::read();
    let _restore = (mode & control::NONSTANDARD != 0).then(|| {
        control::write(mode & !control::NONSTANDARD);
        Restore(mode)
    });
    opaque(body)
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    pub(super) type Word = u32;
    /// MXCSR's flush to zero, rounding control and denormals are zero.
    pub(super) const NONSTANDARD: Word = 1 << 15 | 3 << 13 | 1 << 6;

    #[inline]
    pub(super) fn read() -> Word {
        let mut word = 0;
        // SAFETY: it only stores four bytes to `word`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags)) };
        word
    }

    pub(super) fn write(word: Word) {
        // SAFETY: the word is the thread's own mode, or that made into the one that Rust assumes.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub(super) type Word = u64;
    /// FPCR's flush to zero, rounding mode, flush of halves, alternate handling and flush of inputs.
    pub(super) const NONSTANDARD: Word = 1 << 24 | 3 << 22 | 1 << 19 | 3;

    #[inline]
    pub(super) fn read() -> Word {
        let word;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack, preserves_flags)) };
        word
    }

    pub(super) fn write(word: Word) {
        // SAFETY: the word is the thread's own mode, or that made into the one that Rust assumes.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) };
    }
}

/// Other CPUs are taken to be in the standard mode.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod control {
    pub(super) type Word = u32;
    pub(super) const NONSTANDARD: Word = 1;

    pub(super) fn read() -> Word {
        0
    }

    pub(super) fn write(_: Word) {}
}
