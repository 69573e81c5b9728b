//! `omnatomic scatter`, `histogram` and `bench`, as a user runs them.

mod dtypes;
mod histogram;
#[cfg(target_os = "linux")]
mod interrupts;
#[cfg(target_os = "linux")]
mod large;
mod output;
mod pictures;
#[cfg(target_os = "linux")]
mod progress;
mod real_data;
mod tables;

use bytemuck::Pod;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// A directory in which the program runs.
struct Files(tempfile::TempDir);

impl Files {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Spells the header out, so that it can be one that a writer would refuse.
    fn save_with<T: Pod>(&self, name: &str, descr: &str, order: &str, shape: &str, data: &[T]) {
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}");
        let header = format!("{header:117}\n");
        let parts = [
            b"\x93NUMPY\x01\x00\x76\x00",
            header.as_bytes(),
            bytemuck::cast_slice(data),
        ];
        fs::write(self.path(name), parts.concat()).unwrap();
    }

    fn save<T: Pod>(&self, name: &str, descr: &str, data: &[T]) {
        self.save_with(name, descr, "False", &format!("{},", data.len()), data);
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_omnatomic"));
        command
            .current_dir(self.0.path())
            .args(args.split_whitespace());
        command
    }

    /// Scatters the files `i` and `v` to `o`.
    fn scatter(&self, args: &str) -> Output {
        self.command(&format!("scatter --index i --values v --out o {args}"))
            .output()
            .unwrap()
    }

    #[track_caller]
    fn result<T: Pod>(&self, args: &str) -> (String, Vec<T>) {
        self.run(&format!("scatter --index i --values v --out o {args}"));
        load(&self.path("o"))
    }

    /// Runs any command, which must succeed.
    #[track_caller]
    fn run(&self, args: &str) -> Output {
        let output = self.command(args).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        output
    }

    #[track_caller]
    fn refuses(&self, args: &str, cause: &str) {
        self.fails(
            &format!("scatter --index i --values v --out o {args}"),
            cause,
        );
    }

    /// Runs any command, which must leave the file `o` as it was, and add no other.
    #[track_caller]
    fn fails(&self, args: &str, cause: &str) {
        fs::write(self.path("o"), "precious").unwrap();
        let files = || fs::read_dir(self.0.path()).unwrap().count();
        let (before, output) = (files(), self.command(args).output().unwrap());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains(cause),
            "{message}"
        );
        assert_eq!(
            (fs::read(self.path("o")).unwrap(), files()),
            ("precious".into(), before)
        );
    }
}

/// The dtype and shape as text, and the data.
fn load<T: Pod>(path: &Path) -> (String, Vec<T>) {
    let bytes = fs::read(path).unwrap();
    let mut data = &bytes[..];
    let header = npyz::NpyHeader::from_reader(&mut data).unwrap();
    let values = data
        .chunks(size_of::<T>())
        .map(bytemuck::pod_read_unaligned);
    (
        format!("{} {:?}", header.dtype().descr(), header.shape()),
        values.collect(),
    )
}

/// The CPU, and Vulkan if there is a driver.
fn devices() -> impl Iterator<Item = &'static str> {
    std::iter::once("cpu").chain(omnatomic_testing::vulkan().map(|_| "vulkan"))
}

fn small() -> Files {
    let files = Files::new();
    files.save("i", "<i4", &[2i32, 0, 2]);
    files.save("v", "<f4", &[3.0f32, -2.0, 5.0]);
    files
}

#[test]
fn each_reduction_has_its_meaning() {
    let files = small();
    let lasts = [
        ("sum", 8.0f32),
        ("prod", 15.0),
        ("mean", 4.0),
        ("min", 3.0),
        ("max", 5.0),
        ("minimum", 3.0),
        ("maximum", 5.0),
    ];
    for (reduce, last) in lasts {
        let empty = f32::from(reduce == "prod");
        assert_eq!(
            files.result(&format!("--reduce {reduce}")),
            ("'<f4' [3]".into(), vec![-2.0, empty, last])
        );
    }
    assert_eq!(
        files.result("--reduce argmin --bins 4"),
        ("'<i8' [4]".into(), vec![1i64, -1, 0, -1])
    );
    assert_eq!(files.result::<i64>("--reduce argmax").1, [1, -1, 2]);
}

#[test]
fn repeats_start_from_the_same_initial_values() {
    let files = small();
    files.save("o", "<f4", &[10.0f32; 3]);
    assert_eq!(
        files.result::<f32>("--into o --repeat 3").1,
        [8.0, 10.0, 18.0]
    );
    assert_eq!(
        files.result::<f32>("--into o --exclude-self").1,
        [-2.0, 10.0, 8.0]
    );
}

#[test]
fn json_names_the_device_strategy_and_time() {
    let output = small().scatter("--json --strategy private --threads 3");
    let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&json["device"], &json["strategy"]], ["cpu", "private"]);
    assert!(json["threads"] == 3 && json["median_ms"].as_f64().unwrap() > 0.0);
}

#[test]
fn ordinary_files_all_read_right() {
    let files = Files::new();
    files.save_with("i", ">u2", "True", "3, 1", &[1u16, 0, 1].map(u16::to_be));
    files.save_with(
        "v",
        ">i8",
        "True",
        "3, 2",
        &[1i64, 2, 3, 10, 20, 30].map(i64::to_be),
    );
    assert_eq!(
        files.result(""),
        ("'<i8' [2, 2]".into(), vec![2i64, 20, 4, 40])
    );

    files.save("i", "|u1", &[0u8, 0]);
    files.save("v", "<f2", &[0x3c00u16; 2]);
    assert_eq!(files.result(""), ("'<f2' [1]".into(), vec![0x4000u16]));
    for (descr, args) in [("<V2", ""), ("<u2", "--bf16")] {
        files.save("v", descr, &[0x3f80u16; 2]);
        assert_eq!(
            files.result(args),
            (format!("'{descr}' [1]"), vec![0x4000u16])
        );
    }

    files.save::<f64>("i", "<f8", &[]);
    files.save_with::<f32>("v", "<f4", "False", "0, 3", &[]);
    assert_eq!(files.result::<f32>(""), ("'<f4' [0, 3]".into(), vec![]));
    assert_eq!(files.result::<f32>("--bins 2").1, [0.0; 6]);
}

#[test]
fn bad_indices_are_named_and_the_output_is_untouched() {
    let files = small();
    files.refuses(
        "--bins 2",
        "index 2 at position 0 is out of range for 2 bins",
    );
    files.refuses("--bins 99999999999", "over the memory limit of 4.0 GiB");
    files.save("i", "<i8", &[0i64, -7, 1]);
    files.refuses("", "index -7 at position 1 is negative");
    files.refuses("--bins 2", "index -7 at position 1 is negative");
    files.save("i", "<u8", &[0, 1, u64::MAX]);
    files.refuses("", "index 18446744073709551615 at position 2 implies");
    files.save("i", "<i4", &[0i32; 4]);
    files.refuses("", "the index has 4 items, but the values have 3");
    files.save("i", "<f4", &[0.0f32; 3]);
    files.refuses("", "holds f32, not integers");
}

#[test]
fn bad_files_and_options_are_named_and_the_output_is_untouched() {
    let files = small();
    files.save("init", "<f2", &[0_u16; 3]);
    files.refuses("--into init", "is f16: expected f32 or a wider one");
    files.refuses("--into v --bins 4", "has 3 rows, but --bins is 4");
    files.refuses("--into v --reduce argmax", "--exclude-self");
    files.refuses("--into missing", "cannot read missing");
    files.refuses("--exact --reduce max", "only a sum or a mean");
    files.refuses("--bf16", "16-bit integers");
    for (descr, shape, cause) in [
        ("<f4", "999999999999,", "truncated"),
        ("<f4", "", "has no axis 0"),
        ("<f4", &"(".repeat(40), "it holds records"),
        ("<U2", "3,", "it holds text"),
        ("<f16", "1,", "it holds floats of 128 bits"),
    ] {
        files.save_with("v", descr, "False", shape, &[0.0f64; 3]);
        files.refuses("", cause);
    }
    fs::write(files.path("v"), "1.0, 2.0, 3.0\n").unwrap();
    files.refuses("", "does not start with a .npy header");
}

#[test]
fn the_other_results_have_their_meaning() {
    let files = small();
    assert_eq!(
        files.result("--reduce count"),
        ("'<i8' [3]".into(), vec![1i64, 0, 2])
    );
    assert_eq!(
        files.result::<f32>("--reduce var --fill -inf").1,
        [0.0, f32::NEG_INFINITY, 1.0]
    );
    assert_eq!(
        files.result::<f32>("--reduce std --correction 1.5").1[1..],
        [0.0, 2.0]
    );
    assert_eq!(
        files.result::<f32>("--reduce logsumexp").1[..2],
        [-2.0, f32::NEG_INFINITY]
    );
    let shares = files.result::<f32>("--reduce softmax --bins 9").1;
    for (share, expected) in shares.iter().zip([0.119_202_92, 1.0, 0.880_797_1]) {
        assert!((share - expected).abs() < 2e-7, "{shares:?}");
    }
    assert!(
        files
            .command("scatter --index i --out o --reduce count")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(load::<i64>(&files.path("o")).1, [1, 0, 2]);

    files.save("v", "|b1", &[1u8, 1, 0]);
    assert_eq!(
        files.result("--reduce min --fill true"),
        ("'|b1' [3]".into(), vec![1u8, 1, 0])
    );
    files.save(
        "v",
        ">c8",
        &[[1.0f32, 2.0], [3.0, 4.0], [5.0, 8.0]].map(|z| z.map(|x| x.to_bits().to_be())),
    );
    assert_eq!(
        files.result("--reduce mean"),
        ("'<c8' [3]".into(), vec![3.0f32, 4.0, 0.0, 0.0, 3.0, 5.0])
    );
    files.save("v", "<u8", &[1u64; 3]);
    assert_eq!(
        files.result::<u64>("--fill 18446744073709551615").1,
        [1, u64::MAX, 2]
    );
    files.refuses("--fill 0.5", "one that holds the fill, 0.5");
}

#[test]
fn an_ignored_index_sets_no_bins() {
    let files = small();
    for ignored in [-1, 1 << 30] {
        files.save("i", "<i4", &[1, ignored, 0]);
        for plan in ["", "--plan"] {
            assert_eq!(
                files
                    .result::<f32>(&format!("--ignore-index {ignored} {plan}"))
                    .1,
                [5.0, 3.0]
            );
        }
    }
}

#[test]
fn sources_weights_and_offsets_give_the_same_with_a_plan() {
    let files = small();
    files.save_with("v", "<f4", "False", "2, 2", &[1.0f32, 2.0, 30.0, 40.0]);
    files.save("s", "|u1", &[1u8, 1, 0]);
    files.save_with(
        "w",
        "<f4",
        "False",
        "3, 2",
        &[1.0f32, 2.0, 0.5, 0.0, -1.0, 3.0],
    );
    files.save("p", "<i8", &[1i64, 1, 3]);
    for plan in ["", "--plan"] {
        let args = format!("--source s --weights w {plan}");
        assert_eq!(
            files.result::<f32>(&args).1,
            [15.0, 0.0, 0.0, 0.0, 29.0, 86.0]
        );
        let output = files
            .command(&format!(
                "scatter --offsets p --values v --out o --json {args}"
            ))
            .output()
            .unwrap();
        assert_eq!(
            load(&files.path("o")),
            ("'<f4' [2, 2]".into(), vec![0.0f32, 0.0, 14.0, 6.0])
        );
        let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(json["strategy"] == "planned" && json["items"] == 3 && json["bins"] == 2);
        assert_eq!(json["plan_ms"].is_f64(), !plan.is_empty());
    }
    files.save("s", "|u1", &[1u8, 2, 0]);
    files.refuses(
        "--source s",
        "source 2 at position 1 is out of range for 2 rows",
    );
}

#[test]
fn values_of_any_rank_and_order_reduce_along_any_axis() {
    let files = small();
    // Element [a, b, c] is 100a + 10b + c.
    let fortran: Vec<i32> = (0..12)
        .map(|at| at % 2 * 100 + at / 2 % 3 * 10 + at / 6)
        .collect();
    files.save_with("v", "<i4", "True", "2, 3, 2", &fortran);
    for dim in ["1", "-2 --plan"] {
        let sums = vec![10_i64, 11, 0, 0, 20, 22, 110, 111, 0, 0, 220, 222];
        assert_eq!(
            files.result(&format!("--dim {dim}")),
            ("'<i8' [2, 3, 2]".into(), sums)
        );
    }
    files.refuses("--dim 3", "has no axis 3");
    files.save_with("i", "<i4", "False", "2, 3", &[0, 0, 1, 1, 0, 0]);
    assert_eq!(
        files.result::<i32>("--dim 1 --reduce max").1,
        [10, 11, 20, 21, 120, 121, 100, 101]
    );
    files.save("i", "<i4", &[2, 0, 2]);
    files.save_with::<f32>("v", "<f4", "False", "3, 0", &[]);
    assert_eq!(files.result::<f32>(""), ("'<f4' [3, 0]".into(), vec![]));
}

#[test]
fn an_empty_array_takes_no_time_however_long_its_other_axes() {
    let files = Files::new();
    files.save("i", "<i4", &[0, 1, 0, 1, 2]);
    for order in ["False", "True"] {
        files.save_with::<f32>("v", "<f4", order, "2147483648, 5, 0", &[]);
        for device in devices() {
            for flags in ["", "--plan", "--reduce var", "--reduce argmax"] {
                let (header, data) =
                    files.result::<u8>(&format!("--dim 1 --device {device} {flags}"));
                assert!(
                    header.ends_with("[2147483648, 3, 0]") && data.is_empty(),
                    "{header}"
                );
            }
        }
    }
}

#[test]
fn bench_times_and_saves_the_workloads_asked_for() {
    let files = Files::new();
    let args =
        "bench --json --workload hot,graph64 --items 2000 --repeat 1 --i64 --graph i --save .";
    files.save("i", "<i4", &[2i32, 0, 2]);
    let output = files.command(args).output().unwrap();
    let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let rows = json["scatter"].as_array().unwrap();
    assert_eq!(
        [&rows[0]["workload"], &rows[1]["workload"]],
        ["hot", "graph64"]
    );
    assert_eq!([&rows[0]["bins"], &rows[1]["bins"]], [17, 3]);
    assert!(
        rows.iter()
            .all(|row| row["exact_ms"].as_f64().unwrap() > 0.0)
    );
    assert_eq!(load::<i64>(&files.path("hot.index.npy")).0, "'<i8' [2000]");
}
