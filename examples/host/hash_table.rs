//! `cargo run --release --example hash_table [DEVICE..]`

mod common;

use std::collections::HashSet;

use anyhow::{Result, ensure};
use omnatomic_examples::IMAGES;
use omnatomic_examples::hash_table::*;
use omnatomic_launch::Device;

fn run(device: &Device, bits: u32) -> Result<String> {
    let buckets = 1 << bits;
    let mut rng = fastrand::Rng::with_seed(1);
    // Keys of both signs that repeat, and that differ only in their upper halves.
    let range = buckets as i64 / 3;
    let keys: Vec<_> = (0..2 * buckets)
        .map(|_| rng.i64(-range..range) << 32)
        .collect();

    // SAFETY: the images are built from these kernels.
    let insert = unsafe { device.kernel(IMAGES, insert_keys())? };
    let (input, table) = (device.upload(&keys)?, device.upload(&vec![EMPTY; buckets])?);
    let (slots, count) = (device.zeroed::<u32>(buckets)?, device.zeroed::<u32>(1)?);
    let buffers = [input.bind(), table.bind(), slots.bind(), count.bind()];
    // SAFETY: the parameter and buffers have the layouts that the kernel declares.
    let time = unsafe { insert.launch(insert.groups_for(keys.len()), &bits, &buffers)? };

    let (table, slots, count) = (
        table.to_vec()?,
        slots.to_vec()?,
        count.to_vec()?[0] as usize,
    );
    let distinct: HashSet<_> = keys.iter().copied().collect();
    let held = table.iter().filter(|&&key| key != EMPTY).count();
    ensure!(
        [count, held] == [distinct.len(); 2],
        "{count} slots and {held} buckets for {} keys",
        distinct.len()
    );
    let mut taken = vec![false; count];
    for key in distinct {
        let probes = (home(key, bits)..).map(|bucket| bucket % buckets);
        let bucket = probes
            .take_while(|&bucket| table[bucket] != EMPTY)
            .find(|&bucket| table[bucket] == key);
        let slot = bucket.and_then(|bucket| taken.get_mut(slots[bucket] as usize));
        ensure!(
            slot.is_some_and(|slot| !std::mem::replace(slot, true)),
            "key {key} has no slot of its own"
        );
    }
    Ok(format!(
        "{} inserts of {count} distinct keys in {time:.1?}",
        keys.len()
    ))
}

fn main() -> Result<()> {
    common::on_devices(|device| run(device, 20))
}

#[test]
fn each_distinct_key_is_found_with_a_slot_of_its_own() {
    common::test_devices().for_each(|device| _ = run(&device, 11).unwrap());
}
