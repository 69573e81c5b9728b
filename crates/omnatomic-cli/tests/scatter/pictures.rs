//! `--png`.

use super::{Files, load, small};
use std::fs;
use std::io::Cursor;

type Colour = [u8; 3];
const WHITE: Colour = [255; 3];

/// The rows of pixels inside the plot's frame, from the bottom up.
fn plot(files: &Files) -> Vec<Vec<Colour>> {
    let bytes = fs::read(files.path("p")).unwrap();
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width as usize;
    let rows = Vec::from_iter(pixels.as_chunks::<3>().0.chunks(width));
    let side = |row: &[Colour]| row.windows(200).position(|run| run == [[0; 3]; 200]);
    let mut sides = (0..rows.len()).filter(|&nth| side(rows[nth]).is_some());
    let (top, bottom) = (sides.next().unwrap(), sides.next_back().unwrap());
    let len = |from: usize| {
        rows[top][from..]
            .iter()
            .take_while(|&&it| it == [0; 3])
            .count()
    };
    // A tick may lie in line with one side, but the middle of the frame's left side has none.
    let left = side(rows[top]).unwrap();
    let inside = left + 8..left + len(left) - 8;
    let rows = rows[top + 1..bottom].iter().rev();
    rows.map(|row| row[inside.clone()].to_vec()).collect()
}

#[test]
fn a_map_has_its_first_axis_to_the_right_and_its_second_upwards() {
    let files = Files::new();
    files.save_with("xy", "<i4", "False", "3, 2", &[0, 0, 1, 0, 1, 1]);
    files.save("v", "<f8", &[1.0, 100.0, 10.0]);
    let colour = |fraction| colorous::VIRIDIS.eval_continuous(fraction).as_array();
    for (flag, between) in [("", 9.0 / 99.0), ("--log", 0.5)] {
        files.run(&format!(
            "histogram --sample xy --values v --bins 2 --fill nan --png p {flag}"
        ));
        let rows = plot(&files);
        let ends = |row: &[Colour]| [row[0], row[row.len() - 1]];
        assert_eq!(ends(&rows[0]), [colour(0.0), colour(1.0)]);
        assert_eq!(ends(&rows[rows.len() - 1]), [WHITE, colour(between)]);
    }
}

#[test]
fn steps_are_as_high_as_their_values_and_no_spike_is_lost() {
    let files = Files::new();
    files.save("i", "<i4", &[12_345, 77_777]);
    files.save("v", "<f4", &[4.0f32, 1.0]);
    files.run("scatter --index i --values v --bins 100000 --png p --out o");
    assert_eq!(load::<f32>(&files.path("o")).1[12_345], 4.0);
    let rows = plot(&files);
    let height = |x: usize| rows.iter().filter(|row| row[x] != WHITE).count();
    let mut spikes = Vec::from_iter((0..rows[0].len()).map(height).filter(|&it| it > 1));
    spikes.dedup();
    assert!(
        matches!(spikes[..], [high, low] if high.abs_diff(4 * low) <= 4),
        "{spikes:?}"
    );
}

#[test]
fn odd_values_are_drawn() {
    let files = small();
    for values in [
        [f64::NAN; 3],
        [0.0; 3],
        [f64::MAX, f64::MIN, 0.0],
        [5e-324, -1.0, 0.0],
    ] {
        for shape in ["3,", "3, 2"] {
            files.save_with("v", "<f8", "False", shape, &values.repeat(2));
            files.run("scatter --index i --values v --png p");
        }
        files.run("scatter --index i --values v --png p --log");
    }
    files.save("e", "<f8", &[f64::NEG_INFINITY, 1.0, f64::INFINITY]);
    files.run("histogram --sample i --bins e --png p");
    assert!(plot(&files)[0].iter().all(|&pixel| pixel != WHITE));
}

#[test]
fn both_files_are_written_or_neither() {
    let files = small();
    std::fs::create_dir(files.path("folder")).unwrap();
    files.refuses("--png missing/p", "cannot write missing/p");
    files.refuses("--png folder", "cannot write folder");
    files.fails(
        "scatter --index i --values v --png o --out missing/o",
        "cannot write",
    );
    files.refuses("--png v", "would be lost");
    files.refuses("--png folder/../o", "the same file");
    files.fails(
        "scatter --index i --values v --png new --out ./new",
        "the same file",
    );
    files.fails(
        "scatter --index i --values v --png - --out -",
        "the same file",
    );
    files.fails(
        "scatter --index i --values v --into o --png o",
        "would be lost",
    );
    files.save_with("v", "<f4", "False", "3, 1, 2", &[0.0f32; 6]);
    files.refuses("--png p", "one or two axes");
    files.save_with("v", "<c8", "False", "3,", &[0.0f32; 6]);
    files.refuses("--png p", "cannot draw");
}

#[test]
fn a_picture_on_standard_output_is_the_whole_of_it() {
    let files = small();
    files.run("scatter --index i --values v --png p");
    let output = files.run("scatter --index i --values v --png -");
    assert_eq!(output.stdout, fs::read(files.path("p")).unwrap());
}
