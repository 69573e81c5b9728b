//! The program with `--device cuda`, on the stand-in driver.

#![cfg(target_os = "linux")]

use npyz::{AutoSerialize, Deserialize, NpyFile, WriteOptions, WriterBuilder};
use omnatomic_testing::data;
use serde_json::Value;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

fn program(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_omnatomic"));
    command
        .args(arguments.split_whitespace())
        .arg("--json")
        .env("LD_LIBRARY_PATH", omnatomic_stand_in::folder());
    command
}

/// The report of a run that succeeds, and in which the driver has nothing to say.
#[track_caller]
fn report(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && complaints.is_empty(),
        "{command:?}: {complaints}{}",
        String::from_utf8_lossy(&output.stdout)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_all_pass(rows: [&str; 2], at_least: usize) {
    let report = report(program("check --device cuda").args(rows));
    let checks = report["checks"].as_array().unwrap();
    assert!(checks.len() >= at_least);
    for check in checks {
        assert_eq!(check["status"], "passed", "{check}");
    }
}

#[test]
fn the_atomics_pass_as_sm_90() {
    assert_all_pass(["--skip", "scatter"], 500);
}

/// At a card's sizes all the scatter rows would take minutes here.
#[test]
fn a_scatter_row_passes_as_sm_90() {
    assert_all_pass(["--only", "scatter sum tiles"], 1);
}

#[test]
fn check_fails_on_a_driver_that_miscompiles() {
    let output = program("check --device cuda")
        .args(["--only", "i32 shared"])
        .env("STAND_IN_MISCOMPILE", ".max.s32=.max.u32")
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let failed = |check: &Value| check["test"] == "max" && check["status"] == "failed";
    assert!(report["checks"].as_array().unwrap().iter().any(failed));
    assert!(!output.status.success());
}

#[test]
fn bench_gives_no_time_for_a_wrong_maximum() {
    let output = program("bench --device cuda --only scatter --workload hist256 --items 2000")
        .args(["--repeat", "1"])
        .env("STAND_IN_MISCOMPILE", ".max.u32=.or.b32")
        .output()
        .unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(complaint.contains("max differs"), "{complaint}");
    assert!(!output.status.success());
}

#[test]
fn a_trap_is_one_failure_and_ends_the_run() {
    for rows in ["global", "scatter"] {
        let output = program("check --device cuda")
            .args(["--only", rows])
            .env("STAND_IN_MISCOMPILE", "ret;=trap;")
            .output()
            .unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let checks = report["checks"].as_array().unwrap();
        assert!(!output.status.success() && checks.len() == 1, "{report}");
        assert!(
            checks[0]["reason"]
                .as_str()
                .unwrap()
                .contains("LAUNCH_FAILED")
        );
    }
}

#[test]
fn the_sweep_refuses_to_time_wrong_sums() {
    let output = program("bench --device cuda --only sweep --items 64")
        .env(
            "STAND_IN_MISCOMPILE",
            "red.relaxed.gpu.global.add=st.relaxed.gpu.global",
        )
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains("atomics gives wrong sums"), "{message}");
}

fn load<T: Deserialize>(path: &Path) -> Vec<T> {
    let file = NpyFile::new(std::io::BufReader::new(File::open(path).unwrap()));
    file.unwrap().into_vec().unwrap()
}

fn save<T: AutoSerialize>(path: PathBuf, rows: usize, items: &[T]) {
    let shape = [rows as u64, (items.len() / rows) as u64];
    let mut bytes = Vec::new();
    let options = WriteOptions::new().default_dtype().shape(&shape);
    let mut writer = options.writer(&mut bytes).begin_nd().unwrap();
    items.iter().for_each(|item| writer.push(item).unwrap());
    writer.finish().unwrap();
    fs::write(path, bytes).unwrap();
}

/// A folder with an index and its values.
struct Input(tempfile::TempDir);

impl Input {
    fn new<I: AutoSerialize, T: AutoSerialize>(index: &[I], values: &[T]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        save(folder.path().join("index"), index.len(), index);
        save(folder.path().join("values"), index.len(), values);
        Self(folder)
    }

    /// The strategy that ran, and the file that it wrote.
    #[track_caller]
    fn scatter(&self, device: &str, flags: &str) -> (Value, PathBuf) {
        let files = format!("--index index --values values --out {device}.npy");
        let mut command = program(&format!("scatter {files} --device {device} {flags}"));
        let strategy = report(command.current_dir(&self.0))["strategy"].take();
        (strategy, self.0.path().join(format!("{device}.npy")))
    }

    /// Holds the card's result against the CPU's, byte for byte. Returns its file.
    #[track_caller]
    fn same_bits(&self, flags: &str, asked: &str, ran: &str) -> PathBuf {
        let (_, expected) = self.scatter("cpu", flags);
        let (strategy, got) = self.scatter("cuda", &format!("{flags} --strategy {asked}"));
        assert_eq!(strategy, ran, "{flags}");
        let same = fs::read(&got).unwrap() == fs::read(expected).unwrap();
        assert!(same, "{flags} with {ran} differs from the CPU's");
        got
    }
}

#[test]
fn scatter_takes_the_crossovers_that_tune_prints() {
    let tuned = report(&mut program("tune --device cuda --items 1024 --repeat 1"));
    assert_eq!(tuned["thresholds"].as_array().unwrap().len(), 4);
    let index = Vec::from_iter((0..2000).map(|item| item % 7));
    let input = Input::new(&index, &Vec::from_iter(0..2000_i32));
    input.scatter(
        "cuda",
        &format!("--tuning {}", tuned["tuning"].as_str().unwrap()),
    );
    input.same_bits("", "auto", "atomics");
    input.same_bits("--tuning least_values=1000", "auto", "tiles");
}

#[omnatomic_testing::test_with(data)]
fn a_real_graph_gives_the_cpus_results() {
    let path = data("github-graph.dst.npy");
    let to = load::<i32>(&path);
    let from = load::<i32>(&path.with_file_name("github-graph.src.npy"));
    // Small whole numbers add without rounding, so the order cannot matter.
    let features = |node: &i32| [3, 7, 31, 101].map(|modulus| (node % modulus - 2) as f32);
    let rows: Vec<f32> = from.iter().flat_map(features).collect();
    // One node has 2.6% of the edges.
    Input::new(&to, &rows).same_bits("", "auto", "tiles");

    // The sources come in runs.
    let weights: Vec<f32> = to.iter().map(|&node| (node as f32).sin()).collect();
    Input::new(&from, &weights).same_bits("--exact", "auto", "subgroup");
}

#[omnatomic_testing::test_with(data)]
fn a_planned_layer_over_a_real_graph_is_the_cpus() {
    let path = data("github-graph.dst.npy");
    let to = load::<i32>(&path);
    let input = Input::new(
        &to,
        &Vec::from_iter(to.iter().map(|node| (node % 5) as f32)),
    );
    let folder = input.0.path();
    fs::rename(folder.join("values"), folder.join("weights")).unwrap();
    fs::copy(
        path.with_file_name("github-graph.src.npy"),
        folder.join("source"),
    )
    .unwrap();
    let nodes = 37_700;
    save(
        folder.join("values"),
        nodes,
        &Vec::from_iter((0..4 * nodes).map(|n| (n % 13) as f32 - 6.0)),
    );
    let flags = "--plan --source source --weights weights";
    let on_cuda = fs::read(input.same_bits(flags, "auto", "planned")).unwrap();
    if omnatomic_testing::vulkan().is_some() {
        assert!(fs::read(input.scatter("vulkan", flags).1).unwrap() == on_cuda);
    }
}

#[omnatomic_testing::test_with(data)]
fn lidar_points_give_the_cpus_results() {
    let path = data("autzen.points.npy");
    let points = load::<f32>(&path);
    let cell = |point: &[f32]| (point[1].abs() / 64.0) as i32 * 32 + (point[0].abs() / 64.0) as i32;
    let cells: Vec<i32> = points.chunks(3).map(cell).collect();
    let heights: Vec<f32> = points.chunks(3).map(|point| point[2]).collect();
    let input = Input::new(&cells, &heights);
    input.same_bits("--reduce max", "auto", "tiles");
    let exact = load::<f32>(&input.same_bits("--exact", "tiles", "tiles"));

    let (strategy, sums) = input.scatter("cuda", "");
    let sums = load::<f32>(&sums);
    assert_eq!((strategy, sums.len()), ("tiles".into(), exact.len()));
    for (sum, exact) in sums.into_iter().zip(exact) {
        assert!((sum - exact).abs() <= 1e-5 * exact, "{sum} for {exact}");
    }
}

#[omnatomic_testing::test_with(data)]
fn exact_row_sums_of_real_matrices_are_the_cpus_and_the_true_ones() {
    for matrix in ["rajat19", "bcsstk13"] {
        let rows = data(&format!("{matrix}.rows.npy"));
        let beside = |part| load::<f64>(&rows.with_file_name(format!("{matrix}.{part}.npy")));
        let input = Input::new(&load::<i64>(&rows), &beside("values"));
        for (asked, ran) in [
            ("auto", "atomics"),
            ("subgroup", "subgroup"),
            ("tiles", "tiles"),
        ] {
            let sums = load::<f64>(&input.same_bits("--exact", asked, ran));
            assert!(sums == beside("row-sums"), "{matrix} with {ran}");
        }
    }
}
