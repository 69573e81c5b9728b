//! SIGINT, SIGTERM and SIGHUP while a file is being replaced.
//!
//! They would end the program where it stands, which may leave the temporary file behind, or report
//! a failure when the file has changed. So they are held until that file is gone or in its place.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

/// The signal that is being held, or 0.
static HELD: AtomicI32 = AtomicI32::new(0);

/// Holds interrupts until it is dropped. One that came meanwhile then ends the program.
pub(crate) struct Hold {
    signals: Vec<c_int>,
}

impl Hold {
    pub(crate) fn start() -> Self {
        extern "C" fn hold(signal: c_int) {
            HELD.store(signal, SeqCst);
        }
        let signals = system::interrupts();
        system::handle(&signals, Some(hold));
        Self { signals }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        HELD.load(SeqCst) != 0
    }

    /// The program's work is done, so an interrupt that is held came too late, and from now on one
    /// ends it with success.
    pub(crate) fn conclude(mut self) {
        let signals = std::mem::take(&mut self.signals);
        system::handle(&signals, Some(system::succeed));
        HELD.store(0, SeqCst);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        system::handle(&self.signals, None);
        if self.is_interrupted() {
            system::raise(HELD.load(SeqCst));
        }
    }
}

#[cfg(unix)]
mod system {
    use std::ffi::c_int;
    use std::{mem, ptr};

    /// Those that the program has not been told to ignore, as `nohup` does.
    pub(super) fn interrupts() -> Vec<c_int> {
        // SAFETY: this only reads the action, into a struct of integers.
        let is_heeded = |&signal: &c_int| unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            action.sa_sigaction != libc::SIG_IGN
        };
        let all = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
        all.into_iter().filter(is_heeded).collect()
    }

    pub(super) fn handle(signals: &[c_int], handler: Option<extern "C" fn(c_int)>) {
        let handler = handler.map_or(libc::SIG_DFL, |handler| handler as libc::sighandler_t);
        for &signal in signals {
            // SAFETY: this module's handlers only store an atomic or exit, as a handler may.
            unsafe { libc::signal(signal, handler) };
        }
    }

    pub(super) extern "C" fn succeed(_signal: c_int) {
        // SAFETY: it has no conditions.
        unsafe { libc::_exit(0) }
    }

    pub(super) fn raise(signal: c_int) {
        // SAFETY: it has no conditions.
        unsafe { libc::raise(signal) };
    }
}

/// There are no such signals, so nothing is ever held.
#[cfg(not(unix))]
mod system {
    use std::ffi::c_int;

    pub(super) fn interrupts() -> Vec<c_int> {
        Vec::new()
    }

    pub(super) fn handle(_: &[c_int], _: Option<extern "C" fn(c_int)>) {}

    pub(super) extern "C" fn succeed(_: c_int) {}

    pub(super) fn raise(_: c_int) {}
}
