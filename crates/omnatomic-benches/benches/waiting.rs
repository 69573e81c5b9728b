//! `cargo bench -p omnatomic-benches --bench waiting`: two threads pass a ball by `wait` and
//! `notify_one`, beside C++20's `std::atomic`. It needs a C++ compiler, `$CXX` or `c++`.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use omnatomic::Atomic;
use omnatomic::order::{Acquire, Release};

const ROUNDS: usize = 7;
/// The round trips, and how long a thread holds the ball. The second is long enough to sleep.
const GAMES: [(u32, Duration); 2] = [(20_000, Duration::ZERO), (500, Duration::from_micros(100))];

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

fn theirs(program: &Path, trips: u32, delay: Duration) -> Times {
    let arguments = [trips.to_string(), delay.as_nanos().to_string()];
    let output = Command::new(program).args(arguments).output();
    let text = String::from_utf8(output.expect("the peer runs").stdout).expect("it prints text");
    let (trip, idle) = text.split_once(' ').expect("it prints two times");
    [trip, idle].map(|time| time.parse().expect("it prints numbers"))
}

fn main() {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("waiting");
    let built = Command::new(env::var_os("CXX").unwrap_or("c++".into()))
        .args(["-std=c++20", "-O2", "-pthread", "benches/waiting.cpp", "-o"])
        .arg(&program)
        .status();
    assert!(built.expect("a C++ compiler is installed").success());

    println!("{:44}{:>10}{:>10}", "ns, median", "omnatomic", "C++");
    for (trips, delay) in GAMES {
        let round = |_| [ours(trips, delay), theirs(&program, trips, delay)];
        let mut rounds: [_; ROUNDS] = std::array::from_fn(round);
        let mut report = |name: &str, time: usize| {
            let [ours, theirs] = [0, 1].map(|side| {
                rounds.sort_by(|a, b| a[side][time].total_cmp(&b[side][time]));
                rounds[ROUNDS / 2][side][time]
            });
            println!("{name:44}{ours:10.1}{theirs:10.1}");
        };
        report(&format!("round trip, holding for {delay:?}"), 0);
        if delay.is_zero() {
            report("notify_one with nobody waiting", 1);
        }
    }
}
