//! Two threads pass a ball by `wait` and `notify_one`, beside C++20's `std::atomic`.
//! It needs a C++ compiler, `$CXX` or `c++`.

use anyhow::{Context, Result, ensure};
use omnatomic::Atomic;
use omnatomic::order::{Acquire, Release};
use omnatomic_benches::report::{Row, Suite};
use omnatomic_benches::timing::Method;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

/// Each row's name, round trips, how long a thread holds the ball, and which of the [`Times`] it shows.
#[rustfmt::skip]
const GAMES: [(&str, u32, Duration, usize); 3] = [
    ("A round trip, answered at once", 20_000, Duration::ZERO, 0),
    ("A round trip in which both fall asleep", 500, Duration::from_micros(100), 0),
    ("notify_one with nobody waiting", 20_000, Duration::ZERO, 1),
];

/// Nanoseconds for a round trip, less the holding, and for a notification that nobody waits for.
type Times = [f64; 2];

#[repr(align(128))]
struct Alone(Atomic<u32>);

fn ours(trips: u32, delay: Duration) -> Times {
    let ball = &Alone(Atomic::new(0)).0;
    let play = |first| {
        for turn in (first..2 * trips).step_by(2) {
            if turn > 0 {
                ball.wait(turn - 1, Acquire);
            }
            if !delay.is_zero() {
                let start = Instant::now();
                while start.elapsed() < delay {}
            }
            ball.store(turn + 1, Release);
            ball.notify_one();
        }
    };
    let start = Instant::now();
    thread::scope(|threads| {
        threads.spawn(|| play(1));
        play(0);
    });
    let played = Instant::now();
    (0..trips).for_each(|_| black_box(ball).notify_one());
    [played - start - 2 * trips * delay, played.elapsed()]
        .map(|time| time.as_nanos() as f64 / f64::from(trips))
}

fn theirs(program: &Path, trips: u32, delay: Duration) -> Result<Times> {
    let arguments = [trips.to_string(), delay.as_nanos().to_string()];
    let text = String::from_utf8(Command::new(program).args(arguments).output()?.stdout)?;
    let (trip, idle) = text.split_once(' ').context("the peer prints two times")?;
    Ok([trip.parse()?, idle.parse()?])
}

fn main() -> Result<()> {
    let mut suite = Suite::from_args();
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("waiting");
    let built = Command::new(env::var_os("CXX").unwrap_or("c++".into()))
        .args(["-std=c++20", "-O2", "-pthread", "peers/waiting.cpp", "-o"])
        .arg(&program)
        .status()
        .context("cannot run a C++ compiler")?;
    ensure!(built.success(), "the peer does not compile");

    for (name, trips, delay, shown) in GAMES {
        let trips = suite.count(trips as usize) as u32;
        let sides = [None, Some(&program)];
        let samples = Method::turns(suite.count(7)).race(&sides, |peer| match peer {
            None => Ok(ours(trips, delay)[shown]),
            Some(program) => Ok(theirs(program, trips, delay)?[shown]),
        })?;
        suite.report(Row {
            table: "Waiting, in nanoseconds",
            workload: name.into(),
            ours: samples[0].median(),
            peers: [("C++", samples[1].median())].into(),
            ..Row::default()
        });
    }
    Ok(())
}
