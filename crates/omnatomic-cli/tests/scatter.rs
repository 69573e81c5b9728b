//! `omnatomic scatter` and `bench`, as a user runs them.

use bytemuck::Pod;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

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
        let output = self.scatter(args);
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        load(&self.path("o"))
    }

    #[track_caller]
    fn refuses(&self, args: &str, cause: &str) {
        fs::write(self.path("o"), "precious").unwrap();
        let files = || fs::read_dir(self.0.path()).unwrap().count();
        let (before, output) = (files(), self.scatter(args));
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
        assert_eq!(
            files.result(&format!("--reduce {reduce}")),
            ("'<f4' [3]".into(), vec![-2.0, 0.0, last])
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
    files.save("init", "<f8", &[0.0f64; 3]);
    files.refuses("--into init", "holds f64, but the result is f32");
    files.refuses("--into v --bins 4", "has 3 rows, but --bins is 4");
    files.refuses("--into v --reduce argmax", "--exclude-self");
    files.refuses("--into missing", "cannot read missing");
    files.refuses("--exact --reduce max", "only a sum or a mean");
    files.refuses("--bf16", "16-bit integers");
    for (descr, shape, cause) in [
        ("<f4", "999999999999,", "truncated"),
        ("<f4", "", "has no axis 0"),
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
fn a_closed_pipe_is_no_panic() {
    let (files, (reader, writer)) = (small(), std::io::pipe().unwrap());
    drop(reader);
    let mut command = files.command("scatter --index i --values v --out o");
    let output = command
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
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
    files.refuses(
        "",
        "the dtype of the values is bool: expected a number type, for sum",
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
        let sums = vec![10, 11, 0, 0, 20, 22, 110, 111, 0, 0, 220, 222];
        assert_eq!(
            files.result(&format!("--dim {dim}")),
            ("'<i4' [2, 3, 2]".into(), sums)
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
fn standard_input_and_output_carry_whole_files() {
    let files = small();
    files.result::<f32>("");
    let names = ["-", "/dev/stdout"];
    for out in &names[..if cfg!(unix) { 2 } else { 1 }] {
        let mut command =
            files.command(&format!("scatter --index i --values - --out {out} --json"));
        let output = command
            .stdin(fs::File::open(files.path("v")).unwrap())
            .output()
            .unwrap();
        assert_eq!(output.stdout, fs::read(files.path("o")).unwrap());
        let json: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
        assert!(json["items"] == 3 && !files.path("-").exists());
    }
    files.refuses(
        "--source - --weights -",
        "only one file can come from standard input",
    );
}

#[test]
fn a_write_protected_output_stays_as_it_is() {
    let files = small();
    fs::write(files.path("o"), "precious").unwrap();
    let mut permissions = fs::metadata(files.path("o")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(files.path("o"), permissions).unwrap();
    assert_eq!(
        files.scatter("").stderr,
        b"error: cannot write o: it is write-protected\n"
    );
    assert_eq!(fs::read(files.path("o")).unwrap(), b"precious");
    let missing = String::from_utf8(files.scatter("--into missing").stderr).unwrap();
    assert!(
        missing.contains("cannot read missing: ") && !missing.contains("os error"),
        "{missing}"
    );
}

#[cfg(unix)]
#[test]
fn a_link_to_nothing_yet_stays_a_link() {
    let files = small();
    std::os::unix::fs::symlink("target", files.path("o")).unwrap();
    assert!(files.scatter("--strategy planned").status.success());
    assert!(files.path("o").is_symlink() && files.path("target").is_file());
}

/// The limit on a file's size kills the program in the middle of writing, as an interrupt would.
#[cfg(target_os = "linux")]
#[test]
fn a_program_that_is_killed_while_writing_leaves_no_file() {
    let (files, script) = (
        small(),
        "ulimit -c 0; ulimit -f 8; exec \"$0\" scatter --index i --values v --out o --bins 99999",
    );
    let mut command = Command::new("sh");
    let command = command
        .args(["-c", script, env!("CARGO_BIN_EXE_omnatomic")])
        .current_dir(files.0.path());
    assert_eq!(command.status().unwrap().code(), None);
    assert_eq!(fs::read_dir(files.0.path()).unwrap().count(), 2);
}

#[test]
fn a_planned_gcn_layer_on_a_real_graph_equals_a_loop() {
    let Some(path) = omnatomic_testing::data("github-graph.dst.npy") else {
        return;
    };
    let (a, b) = (
        load::<i32>(&path).1,
        load::<i32>(&path.with_file_name("github-graph.src.npy")).1,
    );
    let (nodes, width, loops) = (37_700, 19, Vec::from_iter(0..37_700));
    let (to, from) = ([&a[..], &b, &loops].concat(), [&b[..], &a, &loops].concat());
    let mut degrees = vec![0.0f32; nodes];
    to.iter().for_each(|&node| degrees[node as usize] += 1.0);
    let edges = || {
        to.iter()
            .zip(&from)
            .map(|(&to, &from)| (to as usize, from as usize))
    };
    let weights =
        Vec::from_iter(edges().map(|(to, from)| (degrees[to] * degrees[from]).sqrt().recip()));
    let features = Vec::from_iter((0..nodes * width).map(|at| (at * 7919 % 1009 + 1) as f32));
    let mut expected = vec![0.0; features.len()];
    for ((to, from), &weight) in edges().zip(&weights) {
        for column in 0..width {
            expected[to * width + column] += f64::from(weight * features[from * width + column]);
        }
    }
    let files = Files::new();
    files.save("i", "<i4", &to);
    files.save("s", "<i4", &from);
    files.save("w", "<f4", &weights);
    files.save_with("v", "<f4", "False", &format!("{nodes}, {width}"), &features);
    let sums = files.result::<f32>("--source s --weights w --plan").1;
    assert_eq!(sums.len(), expected.len());
    assert!(
        sums.iter()
            .zip(expected)
            .all(|(&sum, expected)| (f64::from(sum) / expected - 1.0).abs() < 2e-6)
    );
}

/// The devices to try real data on: the CPU, and Vulkan if there is a driver.
fn devices() -> impl Iterator<Item = &'static str> {
    std::iter::once("cpu").chain(omnatomic_testing::vulkan().map(|_| "vulkan"))
}

#[test]
fn exact_row_sums_of_real_matrices_match_to_the_bit() {
    for matrix in ["rajat19", "bcsstk13"] {
        let Some(rows) = omnatomic_testing::data(&format!("{matrix}.rows.npy")) else {
            return;
        };
        let (files, beside) = (Files::new(), |part| {
            rows.with_file_name(format!("{matrix}.{part}.npy"))
        });
        fs::copy(&rows, files.path("i")).unwrap();
        fs::copy(beside("values"), files.path("v")).unwrap();
        let expected = load::<u64>(&beside("row-sums"));
        for device in devices() {
            assert!(
                files.result(&format!("--exact --device {device}")) == expected,
                "{matrix} on {device}"
            );
        }
        for strategy in omnatomic_scatter::Strategy::CPU {
            assert!(
                files.result(&format!("--exact --strategy {strategy}")) == expected,
                "{matrix}, {strategy}"
            );
        }
        assert!(
            files.result("--strategy serial") != expected,
            "a plain sum of {matrix} rounds"
        );
    }
}

/// Checks sums of values that are not negative against a loop in `f64`.
fn sums_within_rounding(index: &[i32], values: &[f32], width: usize) {
    let files = Files::new();
    files.save("i", "<i4", index);
    files.save_with(
        "v",
        "<f4",
        "False",
        &format!("{}, {width}", index.len()),
        values,
    );
    let mut expected = vec![0.0; (*index.iter().max().unwrap() as usize + 1) * width];
    for (at, &value) in values.iter().enumerate() {
        expected[index[at / width] as usize * width + at % width] += f64::from(value);
    }
    for device in devices() {
        let (_, sums) = files.result::<f32>(&format!("--device {device}"));
        assert_eq!(sums.len(), expected.len());
        for (&sum, expected) in sums.iter().zip(&expected) {
            assert!(
                (f64::from(sum) - expected).abs() <= 1e-4 * expected,
                "{sum} for {expected} on {device}"
            );
        }
    }
}

#[test]
fn lidar_points_sum_into_a_grid() {
    let Some(path) = omnatomic_testing::data("autzen.points.npy") else {
        return;
    };
    let points: Vec<f32> = load::<f32>(&path).1.iter().map(|x| x.abs()).collect();
    let cell = |point: &[f32]| (point[1] / 8.0) as i32 * 256 + (point[0] / 8.0) as i32;
    sums_within_rounding(&points.chunks(3).map(cell).collect::<Vec<_>>(), &points, 3);
}

#[test]
fn features_sum_along_the_edges_of_a_real_graph() {
    let Some(path) = omnatomic_testing::data("github-graph.dst.npy") else {
        return;
    };
    let (to, from) = (
        load::<i32>(&path).1,
        load::<i32>(&path.with_file_name("github-graph.src.npy")).1,
    );
    let features = |node: &i32| [1, 2, 3, 5, 7, 11].map(|divisor| *node as f32 / divisor as f32);
    sums_within_rounding(&to, &from.iter().flat_map(features).collect::<Vec<_>>(), 6);
    sums_within_rounding(&from, &vec![0.1; from.len()], 1);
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
