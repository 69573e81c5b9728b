//! Launches the kernel through cudarc, and checks the result.

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use std::error::Error;

/// What `build.rs` built.
const PTX: &str = include_str!(env!("OMNATOMIC_IMAGE"));

const VALUES: usize = 1 << 20;
const THREADS: usize = 256;
const BINS: usize = 16;

fn main() -> Result<(), Box<dyn Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = context.load_module(Ptx::from_src(PTX))?;
    let kernel = module.load_function("histogram")?;

    let values = stream.memcpy_stod(&vec![0.5_f32; VALUES])?;
    let mut counts = stream.alloc_zeros::<u32>(BINS)?;
    let mut sums = stream.alloc_zeros::<f32>(BINS)?;
    let shape = LaunchConfig {
        grid_dim: (VALUES.div_ceil(THREADS) as u32, 1, 1),
        block_dim: (THREADS as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    let mut launch = stream.launch_builder(&kernel);
    launch
        .arg(&values)
        .arg(&VALUES)
        .arg(&mut counts)
        .arg(&mut sums);
    // SAFETY: the arguments and the shape are those that `histogram` asks for.
    unsafe { launch.launch(shape) }?;

    let (counts, sums) = (stream.memcpy_dtov(&counts)?, stream.memcpy_dtov(&sums)?);
    println!("{}\ncounts {counts:?}\nsums {sums:?}", context.name()?);
    assert_eq!(counts, [(VALUES / BINS) as u32; BINS]);
    assert_eq!(sums, [0.5 * (VALUES / BINS) as f32; BINS]);
    Ok(())
}
