//! An AMD code object exports the kernels of every crate that it links.

#![no_std]

use omnatomic_bench_kernels as _;
use omnatomic_check_kernels as _;
use omnatomic_scatter_kernels as _;
