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

    let insert = device.load::<insert_keys>(IMAGES)?;
    let input = device.upload(&keys)?;
    let mut table = device.upload(&vec![EMPTY; buckets])?;
    let mut slots = device.zeroed::<u32>(buckets)?;
    let mut count = device.zeroed::<u32>(1)?;
    let time = insert.run(
        keys.len(),
        (bits, &input, &mut table, &mut slots, &mut count),
    )?;

    let table = table.to_vec()?;
    let slots = slots.to_vec()?;
    let count = count.to_vec()?[0] as usize;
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
