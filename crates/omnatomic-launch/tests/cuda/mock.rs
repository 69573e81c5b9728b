//! A stand-in for `libcuda`, written from the driver API's documentation. `main.rs` compiles it.
//!
//! Device memory is host memory, and every kernel does what `scatter::clear` does. It refuses what
//! the real driver refuses: calls with no current context, and PTX too new for it or for its card.
//! `MOCK_CUDA` is `version,sm,fault`.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

type Handle = usize;

thread_local!(static DEPTH: Cell<i32> = const { Cell::new(0) });
/// Objects made and not yet destroyed.
static LIVE: AtomicI32 = AtomicI32::new(0);

fn setting(n: usize) -> String {
    std::env::var("MOCK_CUDA").unwrap().split(',').nth(n).unwrap().into()
}

fn number(n: usize) -> i32 {
    setting(n).parse().unwrap()
}

fn fault(name: &str, code: i32) -> i32 {
    if setting(2) == name { code } else { 0 }
}

unsafe fn put<T>(to: *mut T, value: T) -> i32 {
    to.write(value);
    0
}

unsafe fn make(to: *mut Handle, handle: Handle) -> i32 {
    LIVE.fetch_add(1, Relaxed);
    put(to, handle)
}

fn destroy() -> i32 {
    LIVE.fetch_sub(1, Relaxed);
    0
}

macro_rules! exports {
    ($needs_context:literal $($(#[$cfg:meta])? $name:ident($($argument:tt)*) $body:block)*) => {$(
        $(#[$cfg])?
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument)*) -> i32 {
            if $needs_context && DEPTH.get() == 0 { 201 } else { $body }
        }
    )*};
}

exports! { false
    cuInit(_: u32) { fault("no-device", 100) }
    cuDriverGetVersion(version: *mut i32) { put(version, number(0)) }
    cuGetErrorString(_: i32, text: *mut *const c_char) { put(text, c"as the mock was told".as_ptr()) }
    cuDeviceGetCount(count: *mut i32) { put(count, 1) }
    cuDeviceGet(device: *mut i32, ordinal: i32) { put(device, ordinal) }
    cuDeviceGetName(name: *mut [u8; 5], _: i32, _: i32) { put(name, *b"Mock\0") }
    cuDeviceTotalMem_v2(bytes: *mut usize, _: i32) { put(bytes, 1 << 30) }
    cuDeviceGetAttribute(value: *mut i32, attribute: i32, _: i32) {
        match attribute {
            1 => put(value, 1024),
            5 => put(value, i32::MAX),
            8 => put(value, 48 << 10),
            10 => put(value, 32),
            75 => put(value, number(1) / 10),
            76 => put(value, number(1) % 10),
            _ => 1,
        }
    }
    cuDevicePrimaryCtxRetain(context: *mut Handle, _: i32) { put(context, 1) }
    #[cfg(not(old))]
    cuDevicePrimaryCtxRelease_v2(_: i32) {
        println!("released with {} objects and {} contexts left", LIVE.load(Relaxed), DEPTH.get());
        0
    }
    cuCtxPushCurrent_v2(_: Handle) { DEPTH.set(DEPTH.get() + 1); 0 }
}

exports! { true
    cuCtxPopCurrent_v2(context: *mut Handle) { DEPTH.set(DEPTH.get() - 1); put(context, 1) }
    cuStreamCreate(stream: *mut Handle, _: u32) { make(stream, 2) }
    cuStreamSynchronize(_: Handle) { 0 }
    cuStreamDestroy_v2(_: Handle) { destroy() }
    cuEventCreate(event: *mut Handle, _: u32) { make(event, 3) }
    cuEventRecord(_: Handle, _: Handle) { 0 }
    cuEventQuery(_: Handle) { fault("hang", 600) + fault("trap", 719) }
    cuEventElapsedTime(milliseconds: *mut f32, _: Handle, _: Handle) { put(milliseconds, 1.5) }
    cuEventDestroy_v2(_: Handle) { destroy() }
    cuMemAlloc_v2(address: *mut Handle, bytes: usize) {
        match fault("full", 2) {
            0 => make(address, vec![!0u32; bytes / 4].leak().as_mut_ptr() as Handle),
            code => code,
        }
    }
    cuMemFree_v2(_: Handle) { destroy() }
    cuMemsetD32Async(to: *mut u32, word: u32, words: usize, _: Handle) { std::slice::from_raw_parts_mut(to, words).fill(word); 0 }
    cuMemcpyHtoDAsync_v2(to: *mut u8, from: *const u8, bytes: usize, _: Handle) { to.copy_from(from, bytes); 0 }
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: *const u8, bytes: usize, _: Handle) { to.copy_from(from, bytes); 0 }
    cuModuleLoadDataEx(module: *mut Handle, text: *const c_char, _: u32, options: *const [i32; 2], values: *const *mut [u8; 9]) {
        let text = CStr::from_ptr(text).to_str().unwrap();
        let after = |word: &str| text.split(word).nth(1).unwrap().lines().next().unwrap().replace('.', "").parse::<i32>().unwrap();
        if fault("jit", 1) == 1 && *options == [5, 6] {
            put(*values, *b"bad line\0") + 218
        } else if after(".version ") > number(0) / 1000 * 10 - 40 + number(0) % 1000 / 10 {
            222
        } else if after(".target sm_") > number(1) {
            218
        } else {
            println!("loaded sm_{}", after(".target sm_"));
            make(module, 4)
        }
    }
    cuModuleGetFunction(function: *mut Handle, _: Handle, _: *const c_char) { put(function, 5) }
    cuModuleUnload(_: Handle) { destroy() }
    cuLaunchKernel(_: Handle, groups: u32, _: u32, _: u32, size: u32, _: u32, _: u32, _: u32, _: Handle, arguments: *const [*const u8; 3], _: Handle) {
        let [params, address, bytes] = *arguments;
        let [words, even, odd] = *params.cast::<[u32; 3]>();
        let buffer = std::slice::from_raw_parts_mut(*address.cast::<*mut u32>(), *bytes.cast::<usize>() / 4);
        (0..words as usize).for_each(|n| buffer[n] = [even, odd][n % 2]);
        println!("launched {groups} of {size}");
        0
    }
}
