//! The launcher and scatter on a device, a queue and buffers that are another's, under the layers.

use std::thread;
use std::time::Duration;

use omnatomic_check::{Check, Status, Suite};
use omnatomic_launch::{Device, Error, VulkanHandles};
use omnatomic_scatter::{DeviceArray, Options, Reduction, Scatter};
use omnatomic_testing::test_with;

use crate::other_cards::assert_status;
use crate::owner::{INT64, MEMORY_MODEL, Owner};
use crate::validation::validated;

const ITEMS: usize = 5001;
const BINS: usize = 7;
/// Where the parts of the owner's buffers start.
const OFFSET: usize = 256;

/// The owner's copies have no barriers, so the layers see a hazard if the launcher lacks one.
#[test_with(vulkan_tools)]
fn scatter_runs_between_the_owners_commands_on_the_owners_buffers() {
    validated(&[], |_| {
        let mut owner = Owner::with(&[]);
        // The index ends within a word, whose other bytes are out of range.
        let mut index = vec![u8::MAX; OFFSET];
        index.extend((0..ITEMS).map(|n| (n * n % BINS) as u8));
        index.extend([u8::MAX; 3]);
        let values = Vec::from_iter((0..ITEMS).map(|n| n as f32));
        let mut expected = vec![-1.0_f32; 2 * OFFSET];
        let sums = &mut expected[OFFSET / 4..][..BINS];
        sums.fill(0.0);
        (0..ITEMS).for_each(|n| sums[n * n % BINS] += n as f32);

        let index = owner.buffer(&index);
        let staged = owner.buffer(&values);
        let values = owner.buffer(&[0.0_f32; ITEMS]);
        let out = owner.buffer(&[-1.0_f32; 2 * OFFSET]);
        let seen = owner.buffer(&[0.0_f32; 2 * OFFSET]);
        let device = owner.lend();
        let mut scatter = Scatter::on(&device).unwrap();
        let its_index = DeviceArray::from(index.lend::<u8>(&device, OFFSET as u64, ITEMS).unwrap());
        let its_values = DeviceArray::from(values.lend::<f32>(&device, 0, ITEMS).unwrap());
        let mut its_out = DeviceArray::from(out.lend::<f32>(&device, OFFSET as u64, BINS).unwrap());

        owner.copy(staged, values);
        let sum = Reduction::Sum;
        (scatter.reduce(sum, &its_index, &its_values, &mut its_out, &Options::new())).unwrap();
        drop((scatter, its_index, its_values, its_out, device));
        owner.copy(out, seen);
        assert_eq!(owner.read::<f32>(seen), expected);
    });
}

#[test_with(vulkan_tools)]
fn enqueued_work_keeps_its_place_among_the_owners() {
    validated(&[], |_| {
        let mut owner = Owner::with(&[]);
        let [ones, middle, seen] = [1_u32, 0, 0].map(|word| owner.buffer(&[word; 2 * OFFSET]));
        let device = owner.lend();
        let half = middle.lend::<u32>(&device, 0, OFFSET).unwrap();
        owner.copy(ones, middle);
        device.stream().fill(half.bind(), 2).unwrap();
        owner.copy(middle, seen);
        assert_eq!(owner.read::<u32>(seen), [[2; OFFSET], [1; OFFSET]].concat());
    });
}

#[test_with(vulkan_tools)]
fn the_queue_is_left_alone_while_the_owner_holds_its_lock() {
    validated(&[], |_| {
        let mut owner = Owner::with(&[]);
        let [ones, target] = [1_u32, 0].map(|word| owner.buffer(&[word; 4]));
        let device = owner.lend();
        let borrowed = target.lend::<u32>(&device, 0, 4).unwrap();
        thread::scope(|scope| {
            let _turn = owner.lock.lock().unwrap();
            scope.spawn(|| device.stream().fill(borrowed.bind(), 2).unwrap());
            // A fill that ignored the lock would come first.
            thread::sleep(Duration::from_millis(100));
            owner.copy(ones, target);
        });
        assert_eq!(owner.read::<u32>(target), [2; 4]);
    });
}

/// lavapipe offers all of these features, and the layers object to a use of one that is not enabled.
#[test_with(vulkan_tools)]
fn only_the_features_that_the_owner_enabled_are_used() {
    validated(&[], |_| {
        let owner = Owner::with(&[]);
        let device = owner.lend();
        let run = |rows| Suite::new(&device).only(rows).run();
        let sums = run("AtomicSum<f");
        assert_status(&sums, "AtomicSum<f64> global", "add", Some("shaderInt64"));
        assert_status(&sums, "AtomicSum<f32> global", "add", None);
        assert_status(&run("u32 shared"), "u32 shared", "add", None);
        assert!(run("buffers").passed);
        let report = run("Locked");
        let is_refused = |check: &Check| matches!(&check.status, Status::Unsupported { reason } if reason.contains(MEMORY_MODEL));
        assert!(
            !report.checks.is_empty() && report.checks.iter().all(is_refused),
            "{report}"
        );

        let owner = Owner::with(&[MEMORY_MODEL, INT64[0], INT64[1], "samplerAnisotropy"]);
        let device = owner.lend();
        for rows in ["i64 global", "Locked"] {
            let report = Suite::new(&device).only(rows).run();
            let has_passed = |check: &Check| matches!(check.status, Status::Passed { .. });
            assert!(
                report.passed && report.checks.iter().any(has_passed),
                "{report}"
            );
        }
    });
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, reason: &str) {
    let error = result.map(drop).unwrap_err().to_string();
    assert!(error.contains(reason), "{error}");
}

#[test_with(vulkan_tools)]
fn handles_that_cannot_be_right_are_refused() {
    validated(&["shaderFloat64"], |opened| {
        let mut owner = Owner::with(&[]);
        let words = owner.buffer(&[0_u32; 1024]);
        let refused = |change: fn(&mut VulkanHandles<'_>), reason| {
            let mut handles = owner.handles();
            change(&mut handles);
            // SAFETY: each of these faults is one that it says it finds.
            assert_refused(unsafe { Device::borrow_vulkan(&handles) }, reason);
        };
        refused(|it| it.queue = 0, "`queue` is null");
        refused(
            |it| it.api_version = ash::vk::API_VERSION_1_1,
            "1.2 or later",
        );
        refused(|it| it.queue_family = 9, "no queue family 9");
        refused(
            |it| it.features = &["shaderFloat64"],
            "shaderFloat64 cannot have been",
        );

        let device = owner.lend();
        assert_refused(words.lend::<u32>(&opened, 0, 1), "from `borrow_vulkan`");
        assert_refused(words.lend::<u8>(&device, 2, 1), "must be a multiple of");
        assert_refused(words.lend::<u32>(&device, 256, 1024), "do not fit");
        assert_refused(
            words.lend::<u32>(&device, u64::MAX << 8, 1024),
            "do not fit",
        );

        // Two parts of one buffer are known for what they are.
        let first = words.lend::<u32>(&device, 0, 128).unwrap();
        let second = words.lend::<u32>(&device, 256, 128).unwrap();
        assert_refused(device.stream().copy(first.bind(), second.bind()), "overlap");
        drop(first);
        second.write(127, &[7]).unwrap();
        assert_eq!(owner.read::<u32>(words)[64 + 127], 7);
    });
}
