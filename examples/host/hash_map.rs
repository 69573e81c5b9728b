//! `cargo run --release --example hash_map [DEVICE..]`

mod common;
#[cfg(test)]
mod control;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use omnatomic_examples::IMAGES;
use omnatomic_examples::hash_map::*;
use omnatomic_launch::{Cells, Device, Images};

/// A table on a device.
struct Map<'a> {
    device: &'a Device,
    images: &'a Images,
    table: Cells<Bucket>,
}

impl<'a> Map<'a> {
    fn new(device: &'a Device, images: &'a Images, bits: u32) -> Result<Self> {
        let table = device.zeroed_cells(1 << bits)?;
        Ok(Self {
            device,
            images,
            table,
        })
    }

    /// What each key held already, how many offers found no room, and the time.
    fn insert(&self, keys: &[u64], values: &[u64]) -> Result<(Vec<u64>, u32, Duration)> {
        let device = self.device;
        let keys = device.upload(keys)?;
        let values = device.upload(values)?;
        let mut held = device.zeroed(keys.len())?;
        let mut refused = device.zeroed(1)?;
        let insert = device.load::<map_insert>(self.images)?;
        let arguments = (&keys, &values, &self.table, &mut held, &mut refused);
        let time = insert.run(keys.len(), arguments)?;
        Ok((held.to_vec()?, refused.to_vec()?[0], time))
    }

    fn find(&self, keys: &[u64]) -> Result<Vec<u64>> {
        let mut found = self.device.zeroed(keys.len())?;
        let keys = self.device.upload(keys)?;
        let find = self.device.load::<map_find>(self.images)?;
        find.run(keys.len(), (&keys, &self.table, &mut found))?;
        Ok(found.to_vec()?)
    }
}

fn run(device: &Device, images: &Images, bits: u32) -> Result<String> {
    let mut rng = fastrand::Rng::with_seed(1);
    // Many keys share one half or the other. Neighbours offer the same key, so that they race.
    let side = (1_u64 << bits).isqrt();
    let mut key = || rng.u64(1..side) << 32 | rng.u64(..side);
    let keys = Vec::from_iter((0..1 << bits).flat_map(|_| [key(); 2]));
    let wanted = Vec::from_iter((0..1 << bits).map(|_| key()));
    let values = Vec::from_iter(keys.iter().map(|_| rng.u64(1..)));

    let map = Map::new(device, images, bits)?;
    let (held, refused, time) = map.insert(&keys, &values)?;
    ensure!(refused == 0, "{refused} offers found no room");

    // Any offer may come first. A serial map must give the same answers, with those that won in front.
    let (won, lost): (Vec<_>, Vec<_>) = (0..keys.len()).partition(|&n| held[n] == NONE);
    let mut serial = HashMap::new();
    for n in won.into_iter().chain(lost) {
        let expected = serial.get(&keys[n]).copied().unwrap_or(NONE);
        ensure!(held[n] == expected, "offer {n} got the wrong answer");
        serial.entry(keys[n]).or_insert(values[n]);
    }
    for (key, found) in wanted.iter().zip(map.find(&wanted)?) {
        let expected = serial.get(key).copied().unwrap_or(NONE);
        ensure!(found == expected, "key {key:#x} has the wrong value");
    }
    Ok(format!(
        "{} inserts of {} distinct keys in {time:.1?}",
        keys.len(),
        serial.len()
    ))
}

fn main() -> Result<()> {
    common::on_devices(|device| run(device, IMAGES, 20))
}

#[test]
fn every_answer_equals_a_serial_map() {
    common::test_devices().for_each(|device| _ = run(&device, IMAGES, 11).unwrap());
}

#[test]
fn a_full_table_refuses_the_rest() {
    let keys = Vec::from_iter(1..=100);
    for device in common::test_devices() {
        let map = Map::new(&device, IMAGES, 6).unwrap();
        assert_eq!(map.insert(&keys, &keys).unwrap().1, 100 - 64);
        let found = map.find(&keys).unwrap();
        assert_eq!(found.iter().zip(&keys).filter(|(a, b)| a == b).count(), 64);
    }
}

#[test]
fn more_keys_than_one_launch_reaches_are_refused() {
    let few_groups = |device: &Device| device.info().limits.groups < 1 << 16;
    for device in common::test_devices().filter(few_groups) {
        let map = Map::new(&device, IMAGES, 6).unwrap();
        let error = map.find(&vec![1; 64 << 16]).unwrap_err().to_string();
        assert!(error.contains("4194304 invocations of map_find"), "{error}");
    }
}

#[test]
fn an_exchange_that_is_not_atomic_is_caught() {
    let split = |line: &str| match line.strip_prefix("atom.gpu.cas.b64 ") {
        Some(operands) => {
            let [old, at, current, new] = Vec::from_iter(operands.split(", "))[..] else {
                panic!("{line}")
            };
            format!(
                "{{ .reg .pred same; ld.volatile.b64 {old}, {at}; setp.eq.b64 same, {old}, {current};
                @same st.volatile.b64 {at}, {new} }}\n"
            )
        }
        None => format!("{line}\n"),
    };
    let (device, images) = control::miscompiled(|ptx| ptx.lines().map(split).collect());
    let error = run(&device, images, 11).unwrap_err().to_string();
    assert!(error.ends_with("got the wrong answer"), "{error}");
}
