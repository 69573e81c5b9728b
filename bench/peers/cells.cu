// CUDA's builtins and libcu++, in the loop of bench/kernels/src/lib.rs and with its
// parameters. `omnatomic bench --peers` launches them.

#include <cuda/atomic>

struct Params {
  unsigned mask, turns;
};
using u64 = unsigned long long;
constexpr auto RELAXED = cuda::memory_order_relaxed;

#define KERNEL(NAME, T, ...)                                            \
  extern "C" __global__ void NAME(Params params, T *cells, u64 bytes) { \
    unsigned x = blockIdx.x * 256 + threadIdx.x;                        \
    T *p = cells + (x & params.mask);                                   \
    for (unsigned turn = 0; turn < params.turns; turn++, x++) {         \
      __VA_ARGS__;                                                      \
    }                                                                   \
  }
#define BUILTIN(NAME, T, ...) KERNEL(builtin_##NAME, T, __VA_ARGS__)
#define LIBCUDACXX(NAME, T, ...) \
  KERNEL(libcudacxx_##NAME, T, cuda::atomic_ref<T, cuda::thread_scope_device> cell(*p); __VA_ARGS__)

static __device__ void add4(float4 *p, float x) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
  atomicAdd(p, make_float4(x, x, x, x));
#else
  for (int i = 0; i < 4; i++) atomicAdd(&p->x + i, x);
#endif
}

BUILTIN(u32_add, unsigned, atomicAdd(p, x))
BUILTIN(u32_fetch_add, unsigned, x = atomicAdd(p, x))
BUILTIN(u32_max, unsigned, atomicMax(p, x))
BUILTIN(u32_swap, unsigned, x = atomicExch(p, x))
BUILTIN(u32_compare_exchange, unsigned, x = atomicCAS(p, x, ~x))
BUILTIN(u64_add, u64, atomicAdd(p, (u64)x))
BUILTIN(f32_add, float, atomicAdd(p, (float)x))
BUILTIN(f32x4_add, float4, add4(p, x))
BUILTIN(f64_add, double, atomicAdd(p, (double)x))

LIBCUDACXX(u32_add, unsigned, cell.fetch_add(x, RELAXED))
LIBCUDACXX(u32_fetch_add, unsigned, x = cell.fetch_add(x, RELAXED))
LIBCUDACXX(u32_max, unsigned, cell.fetch_max(x, RELAXED))
LIBCUDACXX(u32_swap, unsigned, x = cell.exchange(x, RELAXED))
LIBCUDACXX(u32_compare_exchange, unsigned, cell.compare_exchange_strong(x, ~x, RELAXED))
LIBCUDACXX(u64_add, u64, cell.fetch_add(x, RELAXED))
LIBCUDACXX(f32_add, float, cell.fetch_add(x, RELAXED))
LIBCUDACXX(f32_max, float, cell.fetch_max(x, RELAXED))
LIBCUDACXX(f64_add, double, cell.fetch_add(x, RELAXED))

// Aggregation is set against the plain add.
BUILTIN(f32_add_aggregated, float, atomicAdd(p, (float)x))
LIBCUDACXX(f32_add_aggregated, float, cell.fetch_add(x, RELAXED))
