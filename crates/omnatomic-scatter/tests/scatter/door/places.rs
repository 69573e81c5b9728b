//! Arrays and plans that are on the call's device, and those that are not.

use super::{PLAIN, scatters};
use omnatomic_scatter::{
    Arg, Device, DeviceArray, DevicePlan, Dtype, Error, Initial, Plan, Problem, Reduction, Scatter,
    Strategy, View, ViewMut,
};

const INDEX: [i64; 4] = [2, 0, 2, 2];
const VALUES: [f32; 8] = [1.0, 10.0, 2.0, 20.0, 4.0, -40.0, 8.0, 80.0];
const OLD: [f32; 6] = [100.0, 200.0, 300.0, 400.0, 500.0, 600.0];

#[test]
fn a_call_takes_arrays_from_any_device() {
    let homes = scatters();
    for mut scatter in scatters() {
        for (initial, expected) in [
            (Initial::Ignore, [2.0, 20.0, 0.0, 0.0, 13.0, 50.0]),
            (Initial::Include, [102.0, 220.0, 300.0, 400.0, 513.0, 650.0]),
            (Initial::Exclude, [2.0, 20.0, 300.0, 400.0, 13.0, 50.0]),
        ] {
            let options = PLAIN.width(2).initial(initial);
            let mut on_host = OLD;
            scatter
                .reduce(Reduction::Sum, &INDEX, &VALUES, &mut on_host, &options)
                .unwrap();
            assert_eq!(on_host, expected);

            for home in &homes {
                let index = home.upload(&INDEX).unwrap();
                let values = home.upload(&VALUES).unwrap();
                let mut out = home.upload(&OLD).unwrap();
                scatter
                    .reduce(Reduction::Sum, &index, &values, &mut out, &options)
                    .unwrap();
                assert_eq!(out.to_vec().unwrap(), expected);
            }
        }
    }
}

#[test]
fn an_array_of_several_buffers_is_copied_whole() {
    let home = crate::gpu::with_small_limits(&Device::open("cpu").unwrap(), 64);
    let home = Scatter::on(&home).unwrap();
    let values = Vec::from_iter(0..101_u16);
    let index = Vec::from_iter(values.iter().rev().copied());
    for mut scatter in scatters() {
        let values = home.upload(&values).unwrap();
        let mut out = home.zeroed(101).unwrap();
        assert_eq!(out.buffers().len(), 4);
        scatter
            .reduce(Reduction::Max, &index, &values, &mut out, &PLAIN)
            .unwrap();
        assert_eq!(out.to_vec().unwrap(), index);
    }
}

#[test]
fn the_cpu_device_runs_the_cpu_engine_on_a_kernels_buffers() {
    let device = Device::open("cpu").unwrap();
    let mut scatter = Scatter::on(&device).unwrap();
    assert!(scatter.device().is_same(&device));
    let values = DeviceArray::from(device.upload(&[1, 2, 4]).unwrap());
    let mut out = scatter.zeroed(2).unwrap();
    let report = scatter
        .reduce(Reduction::Sum, &[1, 0, 1], &values, &mut out, &PLAIN)
        .unwrap();
    assert_eq!(report.strategy, Strategy::Serial);
    assert_eq!(out.to_vec().unwrap(), [2, 5]);

    values.buffers()[0].write(2, &[8]).unwrap();
    scatter
        .reduce(Reduction::Sum, &[1, 0, 1], &values, &mut out, &PLAIN)
        .unwrap();
    assert_eq!(out.to_vec().unwrap(), [2, 9]);
}

#[test]
fn an_error_leaves_a_copied_output_as_it_was() {
    for mut scatter in scatters() {
        let mut out = [7_u8; 2];
        let error = scatter.reduce(Reduction::Sum, &[0, 2], &[1, 1], &mut out, &PLAIN);
        assert!(matches!(
            error,
            Err(Error::IndexOutOfRange { position: 1, .. })
        ));
        let error = scatter.reduce(Reduction::Sum, &[0, 0], &[200, 100], &mut out, &PLAIN);
        assert!(matches!(error, Err(Error::Overflow { .. })));
        assert_eq!(out, [7, 7]);
    }
}

#[test]
fn strides_and_broadcasts_mean_the_same_on_a_gpu() {
    // SAFETY: here and below, each view lies within its array.
    let index =
        unsafe { View::from_raw_parts(INDEX.as_ptr().cast(), Dtype::I64, &[4, 2], &[1, 0]) };
    let last_row = VALUES[6..].as_ptr().cast();
    // SAFETY: as above.
    let upside_down = unsafe { View::from_raw_parts(last_row, Dtype::F32, &[4, 2], &[-2, 1]) };
    let weights = [1.0_f32, 1.0, 0.5, -1.0];
    let problem = Problem::by_index(index.unwrap(), 3, upside_down.unwrap()).weights(&weights);
    for mut scatter in scatters() {
        let mut by_column = [9.0_f32; 6];
        let mut winners = [9_i64; 6];
        let start = by_column.as_mut_ptr().cast();
        // SAFETY: as above.
        let transposed = unsafe { ViewMut::from_raw_parts(start, Dtype::F32, &[3, 2], &[1, 3]) };
        let outputs = &mut [
            (Reduction::Sum.into(), transposed.unwrap()),
            (
                Arg::Min.into(),
                ViewMut::new(&mut winners, &[3, 2]).unwrap(),
            ),
        ];
        scatter.run(&problem, outputs, &PLAIN).unwrap();
        assert_eq!(by_column, [4.0, 0.0, 8.0, -40.0, 0.0, 80.0]);
        assert_eq!(winners, [1, 1, -1, -1, 3, 3]);
    }
}

#[test]
fn every_device_runs_any_plan() {
    let targets = [1, 0, 1];
    let sources = [0, 1, 1];
    let weights = [0.5_f32, 2.0, 1.0];
    let host = Plan::new(&targets, 2).and_then(|plan| plan.with_sources(&sources, 2));
    let host = host.unwrap().with_weights(&weights, 1).unwrap();
    let x = [2.0_f32, 8.0];
    for mut scatter in scatters() {
        let whole = Problem::by_index(&targets, 2, &x)
            .sources(&sources)
            .weights(&weights);
        let stepwise = DevicePlan::new(&scatter, &targets, 2)
            .and_then(|plan| plan.with_sources(&scatter, &sources, 2))
            .and_then(|plan| plan.with_weights(&scatter, &weights));
        let plans = [
            scatter.plan(&whole, &PLAIN),
            stepwise,
            DevicePlan::upload(&scatter, &host),
        ];
        let foreign = scatters().into_iter().map(|home| home.plan(&whole, &PLAIN));
        let sum = |scatter: &mut Scatter, problem| {
            let mut out = [0.0_f32; 2];
            let outputs = &mut [(Reduction::Sum.into(), (&mut out).into())];
            scatter.run(&problem, outputs, &PLAIN).unwrap();
            out
        };
        let plans = Vec::from_iter(plans.into_iter().chain(foreign).map(Result::unwrap));
        let transposes =
            Vec::from_iter(plans.iter().map(|plan| plan.transposed(&scatter).unwrap()));
        assert_eq!(sum(&mut scatter, Problem::by_plan(&host, &x)), [16.0, 9.0]);
        for (plan, transposed) in plans.iter().zip(&transposes) {
            assert_eq!(sum(&mut scatter, Problem::by_plan(plan, &x)), [16.0, 9.0]);
            assert_eq!(
                sum(&mut scatter, Problem::by_plan(transposed, &x)),
                [4.0, 12.0]
            );
            let mut dots = [0.0_f32; 3];
            let by_bin = View::from(&[3.0_f32, 5.0]);
            scatter
                .dot(plan, &by_bin, &(&x).into(), &mut (&mut dots).into())
                .unwrap();
            assert_eq!(dots, [10.0, 24.0, 40.0]);
        }
    }
}

#[test]
fn an_enqueued_call_copies_nothing() {
    for mut gpu in scatters().into_iter().skip(1) {
        let index = gpu.upload(&[1, 1]).unwrap();
        let mut out = gpu.upload(&[7, 7]).unwrap();
        let outputs = &mut [(Reduction::Sum.into(), (&mut out).into())];
        let error = gpu.enqueue(&Problem::by_index(&index, 2, &[3, 4]), outputs, &PLAIN);
        assert!(
            error
                .unwrap_err()
                .to_string()
                .contains("must be on its device")
        );
        assert_eq!(out.to_vec().unwrap(), [7, 7]);
    }
}
