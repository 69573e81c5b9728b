// The peer of waiting.rs: the same two measurements of C++20's std::atomic, in nanoseconds.
// Usage: waiting TRIPS DELAY_NS

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

alignas(128) static std::atomic<unsigned> ball;

static void play(unsigned first, unsigned trips, Nanoseconds delay) {
  for (unsigned turn = first; turn < 2 * trips; turn += 2) {
    if (turn > 0) ball.wait(turn - 1, std::memory_order_acquire);
    if (delay.count() > 0)
      for (auto start = Clock::now(); Clock::now() - start < delay;) {}
    ball.store(turn + 1, std::memory_order_release);
    ball.notify_one();
  }
}

int main(int, char **arguments) {
  unsigned trips = std::atoi(arguments[1]);
  Nanoseconds delay(std::atoi(arguments[2]));
  auto start = Clock::now();
  std::thread other(play, 1, trips, delay);
  play(0, trips, delay);
  other.join();
  auto played = Clock::now();
  for (unsigned trip = 0; trip < trips; trip++) ball.notify_one();
  Nanoseconds playing = played - start, idle = Clock::now() - played;
  std::printf("%f %f", playing.count() / trips - 2 * delay.count(), idle.count() / trips);
}
