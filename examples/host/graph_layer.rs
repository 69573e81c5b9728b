//! `cargo run --release --example graph_layer [DEVICE..]`

mod common;

use anyhow::{Result, ensure};
use half::bf16;
use omnatomic_examples::IMAGES;
use omnatomic_examples::graph_layer::*;
use omnatomic_launch::Device;
use omnatomic_scatter::{Arg, Options, Plan, Problem, Reduction, Scatter, View, ViewMut};
use std::time::Instant;

/// What a serial loop finds at one element of the output.
#[derive(Clone, Debug, Default)]
struct Expected {
    sum: f64,
    /// The sum of the magnitudes, and how many there were.
    scale: f64,
    count: f64,
    /// The greatest message, and the first edge that sent it.
    best: Option<(f32, u32)>,
}

impl Expected {
    /// Whether `sum` is within the error of adding, in any order, at this precision.
    fn allows(&self, sum: f32, epsilon: f32) -> bool {
        (f64::from(sum) - self.sum).abs() <= self.count * f64::from(epsilon) / 2.0 * self.scale
    }
}

fn reference(edges: &[Edge], features: &[f32], width: usize) -> Vec<Expected> {
    let mut out = vec![Expected::default(); features.len()];
    for (index, edge) in (0..).zip(edges) {
        let row = &features[edge.source as usize * width..][..width];
        for (slot, feature) in out[edge.target as usize * width..].iter_mut().zip(row) {
            let value = edge.weight * feature;
            slot.sum += f64::from(value);
            slot.scale += f64::from(value.abs());
            slot.count += 1.0;
            if slot.best.is_none_or(|(best, _)| value > best) {
                slot.best = Some((value, index));
            }
        }
    }
    out
}

/// Some edges, and a row of features for each node.
fn graph(nodes: u32, width: u32) -> (Vec<Edge>, Vec<f32>) {
    let mut rng = fastrand::Rng::with_seed(1);
    let features: Vec<_> = (0..nodes * width).map(|_| rng.f32() - 0.5).collect();
    // Low-numbered nodes are hubs.
    let hub = |rng: &mut fastrand::Rng| (rng.f32().powi(2) * nodes as f32) as u32;
    let edges: Vec<_> = (0..8 * nodes)
        .map(|_| Edge {
            source: rng.u32(..nodes),
            target: hub(&mut rng),
            weight: rng.f32(),
        })
        .collect();
    (edges, features)
}

/// The same layer with no kernel of one's own: what to use when the edges stay the same.
fn planned(nodes: u32, width: u32) -> Result<String> {
    let (edges, features) = graph(nodes, width);
    let shape = [nodes as usize, width as usize];
    let plan = Plan::new(
        &Vec::from_iter(edges.iter().map(|edge| edge.target)),
        shape[0],
    )?
    .with_sources(
        &Vec::from_iter(edges.iter().map(|edge| edge.source)),
        shape[0],
    )?
    .with_weights(&Vec::from_iter(edges.iter().map(|edge| edge.weight)), 1)?;

    let len = features.len();
    let mut sums = vec![0.0; len];
    let mut greatest = vec![0.0; len];
    let mut winners = vec![0_i64; len];
    let outputs = &mut [
        (Reduction::Sum.into(), ViewMut::new(&mut sums, &shape)?),
        (Reduction::Max.into(), ViewMut::new(&mut greatest, &shape)?),
        (Arg::Max.into(), ViewMut::new(&mut winners, &shape)?),
    ];
    let problem = Problem::by_plan(&plan, View::new(&features, &shape)?);
    let start = Instant::now();
    Scatter::new().run(&problem, outputs, &Options::new())?;
    let time = start.elapsed();

    for (i, expected) in reference(&edges, &features, shape[1]).iter().enumerate() {
        let best = u32::try_from(winners[i])
            .ok()
            .map(|edge| (greatest[i], edge));
        ensure!(
            expected.allows(sums[i], f32::EPSILON) && best == expected.best,
            "element {i} has the sum {} and the maximum {best:?}, against {expected:?}",
            sums[i]
        );
    }
    Ok(format!(
        "{} edges of {width} values in {time:.1?}",
        edges.len()
    ))
}

/// An odd `width` makes rows share their words of bf16.
fn run(device: &Device, nodes: u32, width: u32) -> Result<String> {
    let (edges, features) = graph(nodes, width);
    let send = device.load::<send_messages>(IMAGES)?;
    let find = device.load::<find_winners>(IMAGES)?;
    let graph = device.upload(&edges)?;
    let input = device.upload(&features)?;
    let len = features.len();
    let mut sums = device.zeroed::<f32>(len)?;
    let mut short_sums = device.zeroed::<bf16>(len)?;
    let mut greatest = device.upload(&vec![f32::NAN; len])?;
    let mut winners = device.upload(&vec![u32::MAX; len])?;
    let messages = edges.len() * width as usize;
    // The first kernel takes `greatest` as cells, and the second as plain numbers.
    let time = send.run(
        messages,
        (
            width,
            &graph,
            &input,
            &mut sums,
            &mut short_sums,
            &mut greatest,
        ),
    )? + find.run(messages, (width, &graph, &input, &greatest, &mut winners))?;

    let sums = sums.to_vec()?;
    let short_sums = short_sums.to_vec()?;
    let greatest = greatest.to_vec()?;
    let winners = winners.to_vec()?;
    for (i, expected) in reference(&edges, &features, width as usize)
        .iter()
        .enumerate()
    {
        let sum = sums[i];
        let short_sum = short_sums[i].to_f32();
        let best = (winners[i] != u32::MAX).then_some((greatest[i], winners[i]));
        ensure!(
            expected.allows(sum, f32::EPSILON)
                && expected.allows(short_sum, bf16::EPSILON.to_f32())
                && best == expected.best,
            "element {i} has sums {sum} and {short_sum} and the maximum {best:?}, against {expected:?}"
        );
    }
    Ok(format!(
        "{} edges of {width} values in {time:.1?}",
        edges.len()
    ))
}

fn main() -> Result<()> {
    println!("a plan: {}", planned(8000, 63)?);
    common::on_devices(|device| run(device, 8000, 63))
}

#[test]
fn sums_maxima_and_winning_edges_equal_a_serial_loop_s() {
    planned(100, 7).unwrap();
    common::test_devices().for_each(|device| _ = run(&device, 100, 7).unwrap());
}
