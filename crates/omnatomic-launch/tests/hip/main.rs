//! The HIP launcher, on the stand-in runtime. What it shares with the CUDA launcher is tested there.

#![cfg(target_os = "linux")]

mod events;
mod safe;

use omnatomic_launch::{Device, Entry, Error, Image, Kernel, Result, Target};
use omnatomic_stand_in::{Counts, count, test_hip, test_with_libraries};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const TWO_CARDS: (&str, &str) = ("STAND_IN_GFX", "gfx942,gfx1100");

#[test]
fn each_card_is_listed_with_its_chip_and_limits() {
    test_hip(&[TWO_CARDS, ("STAND_IN_HIP", "50731921")], || {
        let mut cards = omnatomic_launch::find().devices;
        cards.retain(|card| card.id.starts_with("hip"));
        assert_eq!(cards.len(), 2);
        for (card, (chip, lanes)) in cards.iter().zip([("gfx942", 64), ("gfx1100", 32)]) {
            let chip = chip.into();
            let limits = card.limits;
            assert_eq!(card.target, Target::AmdGpu { chip, version: 5 });
            assert!(card.name.starts_with("wave emulator") && card.driver == "HIP 5.7");
            assert_eq!(
                [
                    limits.subgroup_size,
                    limits.workgroup_size,
                    limits.shared_bytes,
                    limits.groups
                ],
                [lanes, 1024, 64 << 10, i32::MAX as u32]
            );
            assert_eq!(limits.memory_bytes, 4 << 30);
        }
        let missing = Device::open("hip:2").unwrap_err().to_string();
        assert_eq!(missing, "there is no hip:2; the last is hip:1");
    });
}

#[test]
fn a_runtime_with_no_card_says_so() {
    test_hip(&[("STAND_IN_DEVICES", "0")], || {
        let error = Device::open("hip").unwrap_err();
        assert!(matches!(&error, Error::Unavailable(why) if why.contains("hipErrorNoDevice")));
    });
}

/// AMD's own library has every function that the launcher asks for, or it would be "too old".
#[test]
#[ignore = "needs HIP's runtime"]
fn the_real_runtime_loads_and_answers() {
    let folder = env::var_os("HIP_RUNTIME").expect("tools/install-test-tools sets this");
    test_with_libraries(folder.as_ref(), &[], || {
        if let Err(error) = Device::open("hip") {
            let answer = "the HIP runtime did not start: hipInit returned hipError";
            assert!(error.to_string().starts_with(answer), "{error}");
        }
    });
}

/// As PyTorch's wheel does, the process loads a runtime from a folder that is on no path.
#[test]
fn a_runtime_that_is_already_loaded_is_the_one_used() {
    test_hip(&[], || {
        let bundled = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libamdhip64-0123abcd.so.9");
        fs::copy(
            omnatomic_stand_in::hip_folder().join("libamdhip64.so"),
            &bundled,
        )
        .unwrap();
        // SAFETY: it is the stand-in, and that is the function's type.
        unsafe {
            let runtime = libloading::Library::new(bundled).unwrap();
            let take_counts = runtime.get::<extern "C" fn() -> Counts>(b"stand_in_take_counts");
            Device::open("hip").unwrap().upload(&[1_u32]).unwrap();
            assert_eq!(take_counts.unwrap()().allocations, 1);
        }
    });
}

/// Each card has room for one of the buffers.
#[test]
fn each_call_goes_to_its_own_card_and_leaves_the_threads_alone() {
    test_hip(&[TWO_CARDS, ("STAND_IN_FREE", "1000")], || {
        let [first, second] = ["hip", "hip:1"].map(|name| Device::open(name).unwrap());
        let buffers = [(&first, 1), (&second, 2)].map(|(card, n)| card.upload(&[n; 150]).unwrap());
        assert!(matches!(
            second.zeroed::<u32>(150),
            Err(Error::OutOfMemory(_))
        ));
        assert_eq!(
            buffers.map(|words| words.to_vec().unwrap()),
            [[1_u32; 150], [2; 150]]
        );
        let mut current = -1;
        // SAFETY: it is the stand-in, these are the function's types, and the pointer is to a local.
        unsafe {
            let runtime = libloading::Library::new("libamdhip64.so").unwrap();
            let ask = runtime.get::<unsafe extern "C" fn(*mut i32) -> u32>(b"hipGetDevice");
            ask.unwrap()(&mut current);
        }
        assert_eq!(current, 0);
    });
}

#[test]
fn work_on_a_borrowed_stream_is_deferred_and_holds_its_buffers() {
    test_hip(&[], || {
        let device = Device::open("hip").unwrap();
        let [scratch, out] = [1_u32, 2].map(|word| device.upload(&[word; 2]).unwrap());
        // SAFETY: the default stream lasts for good.
        let stream = unsafe { device.borrow_stream(std::ptr::null_mut()) }.unwrap();
        let ((), counts) = count(|| {
            stream.fill(scratch.bind().slice(4, 4).unwrap(), 7).unwrap();
            stream.copy(scratch.bind(), out.bind()).unwrap();
            drop(scratch);
        });
        assert_eq!(counts, Counts::default());
        // SAFETY: the control breaks the promise on purpose: nothing orders its read after the copy.
        let unknown = unsafe { device.borrow_buffer::<u32>(out.address().unwrap(), 2) };
        let early = unknown.unwrap().to_vec().unwrap();
        let (late, counts) = count(|| out.to_vec().unwrap());
        assert_eq!((early, late, counts.frees), (vec![2, 2], vec![1, 7], 1));
    });
}

/// Runs `body` on a gfx942, with a folder of its own for [`build`].
fn test_with_llvm(settings: &[(&str, &str)], body: impl FnOnce(Device)) {
    let test = std::thread::current();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test.name().unwrap());
    fs::create_dir_all(&folder).unwrap();
    let settings = [settings, &[("STAND_IN_IR", folder.to_str().unwrap())]].concat();
    test_hip(&settings, || body(Device::open("hip").unwrap()));
}

/// The code object of `echo.ll`, in a version of the format.
fn build(chip: &str, version: u32) -> &'static [u8] {
    let source = Path::new(&env::var_os("STAND_IN_IR").unwrap()).join(format!("{chip}.ll"));
    let flag = format!("!{{i32 1, !\"amdhsa_code_object_version\", i32 {version}00}}");
    let ir = format!(
        "{}!llvm.module.flags = !{{!0}}\n!0 = {flag}\n",
        include_str!("echo.ll")
    );
    fs::write(&source, ir).unwrap();
    let code = source.with_extension("elf");
    let mut clang = Command::new("clang-22");
    clang.args([
        "--target=amdgcn-amd-amdhsa",
        "-nogpulib",
        "-w",
        &format!("-mcpu={chip}"),
    ]);
    assert!(
        clang
            .arg(source)
            .arg("-o")
            .arg(&code)
            .status()
            .unwrap()
            .success()
    );
    fs::read(code).unwrap().leak()
}

fn prepare(device: &Device, codes: &[&'static [u8]], entry: Entry) -> Result<Kernel> {
    let images = Vec::from_iter(codes.iter().map(|code| Image::AmdGpu(code)));
    // SAFETY: the launcher refuses each image or entry here that is wrong.
    unsafe { device.kernel(&images, entry) }
}

const ECHO: Entry = Entry::new("echo", 1, 12, 1).with_shape([1; 3]);

#[test]
#[ignore = "needs LLVM"]
fn a_kernel_gets_its_parameters_by_value_its_buffer_and_the_grid() {
    test_with_llvm(&[], |device| {
        let kernel = prepare(&device, &[build("gfx1100", 6), build("gfx942", 6)], ECHO).unwrap();
        let out = device.zeroed::<[u32; 8]>(24).unwrap();
        // SAFETY: the kernel's parameters, and an element for each workgroup.
        unsafe { kernel.launch_grid([4, 3, 2], &[7_u32, 8, 9], &[out.bind()]) }.unwrap();
        let expected = (0..24).map(|group| [7, 8, 9, 24 * 32, 4, 3, 2, group]);
        assert_eq!(out.to_vec().unwrap(), Vec::from_iter(expected));
    });
}

#[test]
#[ignore = "needs LLVM"]
fn code_that_does_not_suit_the_card_or_the_entry_is_refused() {
    test_with_llvm(&[("STAND_IN_HIP", "60200000")], |device| {
        let code = build("gfx942", 5);
        for (code, entry, why) in [
            (
                build("gfx90a", 5),
                ECHO,
                "hip:0 lacks a code object for gfx942",
            ),
            (build("gfx942", 6), ECHO, "code objects of version 6"),
            (&code[..code.len() - 1], ECHO, "not a whole AMD code object"),
            (b"text", ECHO, "not a whole AMD code object"),
            (code, Entry::new("other", 1, 12, 1), "not built for hip:0"),
            (
                code,
                Entry::new("by_address", 1, 8, 1),
                "takes [Address, Address,",
            ),
            (
                code,
                Entry::new("echo", 1, 20, 1),
                "not 20 bytes of parameters",
            ),
            (code, Entry::new("echo", 1, 12, 0), "and 0 buffers"),
            (code, Entry::new("echo", 1, 12, 2), "and 2 buffers"),
        ] {
            let error = prepare(&device, &[code], entry).unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
        }
        prepare(&device, &[code], ECHO).unwrap();
    });
}

#[test]
#[ignore = "needs LLVM"]
fn a_trap_is_named_and_loses_the_device() {
    test_with_llvm(&[], |device| {
        let kernel = prepare(&device, &[build("gfx942", 6)], Entry::new("traps", 1, 4, 1)).unwrap();
        let out = device.zeroed::<u32>(1).unwrap();
        // SAFETY: it touches nothing.
        let error = unsafe { kernel.launch(1, &0_u32, &[out.bind()]) }.unwrap_err();
        assert!(
            error.to_string().contains("hipErrorLaunchFailure") && device.is_lost(),
            "{error}"
        );
    });
}
