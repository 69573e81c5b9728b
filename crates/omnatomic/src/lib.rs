//! Atomics with one meaning on CPUs, NVIDIA, AMD and Vulkan.
#![no_std]
