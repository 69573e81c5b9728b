//! The public data sets.

use super::{Files, devices, load};
use omnatomic_testing::{data, test_with};
use std::fs;

#[test_with(data)]
fn a_planned_gcn_layer_on_a_real_graph_equals_a_loop() {
    let path = data("github-graph.dst.npy");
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

#[test_with(data)]
fn exact_row_sums_of_real_matrices_match_to_the_bit() {
    for matrix in ["rajat19", "bcsstk13"] {
        let rows = data(&format!("{matrix}.rows.npy"));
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
                (f64::from(sum) - expected).abs() <= 1e-5 * expected,
                "{sum} for {expected} on {device}"
            );
        }
    }
}

#[test_with(data)]
fn lidar_points_sum_into_a_grid() {
    let path = data("autzen.points.npy");
    let points: Vec<f32> = load::<f32>(&path).1.iter().map(|x| x.abs()).collect();
    let cell = |point: &[f32]| (point[1] / 8.0) as i32 * 256 + (point[0] / 8.0) as i32;
    sums_within_rounding(&points.chunks(3).map(cell).collect::<Vec<_>>(), &points, 3);
}

#[test_with(data)]
fn features_sum_along_the_edges_of_a_real_graph() {
    let path = data("github-graph.dst.npy");
    let (to, from) = (
        load::<i32>(&path).1,
        load::<i32>(&path.with_file_name("github-graph.src.npy")).1,
    );
    let features = |node: &i32| [1, 2, 3, 5, 7, 11].map(|divisor| *node as f32 / divisor as f32);
    sums_within_rounding(&to, &from.iter().flat_map(features).collect::<Vec<_>>(), 6);
    sums_within_rounding(&from, &vec![0.1; from.len()], 1);
}
