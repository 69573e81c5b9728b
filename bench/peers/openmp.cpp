// Scatter-add with OpenMP. Prints the median milliseconds of atomics and of an array reduction.
//
//     openmp INDEX.npy VALUES.npy ITEMS BINS WIDTH INDEX_BYTES
//
// The reduction keeps a copy of the output on each thread's stack, so the stacks must be that large.

#include <omp.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

// On huge pages, like the arrays that the other peers get.
template <class T> T *allocate(size_t count) {
    const size_t page = 2 << 20, bytes = (count * sizeof(T) / page + 1) * page;
    void *memory = std::aligned_alloc(page, bytes);
    madvise(memory, bytes, MADV_HUGEPAGE);
    return static_cast<T *>(memory);
}

// The data of a .npy file is its tail.
template <class T> const T *load(const char *path, size_t count) {
    T *data = allocate<T>(count);
    const auto bytes = static_cast<std::streamoff>(count * sizeof(T));
    std::ifstream file(path, std::ios::binary);
    file.exceptions(std::ios::failbit);
    file.seekg(-bytes, std::ios::end).read(reinterpret_cast<char *>(data), bytes);
    return data;
}

template <class Run> double median_ms(Run run) {
    run();
    std::array<double, 5> times;
    for (double &time : times) {
        const double start = omp_get_wtime();
        run();
        time = (omp_get_wtime() - start) * 1e3;
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

template <class Index, bool Scalar> void measure(char **argv, size_t items, size_t bins, size_t row) {
    const Index *index = load<Index>(argv[1], items);
    const float *values = load<float>(argv[2], items * row);
    const size_t cells = bins * row;
    float *out = allocate<float>(cells);
    const auto zero = [=] {
#pragma omp parallel for
        for (size_t cell = 0; cell < cells; cell++) out[cell] = 0;
    };

    const double atomics = median_ms([=] {
        zero();
#pragma omp parallel for
        for (size_t item = 0; item < items; item++) {
            const size_t width = Scalar ? 1 : row;
            for (size_t column = 0; column < width; column++) {
#pragma omp atomic
                out[index[item] * width + column] += values[item * width + column];
            }
        }
    });
    const double reduction = median_ms([=] {
        zero();
        float *sums = out;
#pragma omp parallel for reduction(+ : sums[:cells])
        for (size_t item = 0; item < items; item++) {
            const size_t width = Scalar ? 1 : row;
            for (size_t column = 0; column < width; column++) {
                sums[index[item] * width + column] += values[item * width + column];
            }
        }
    });
    std::printf("%f %f\n", atomics, reduction);
}

int main(int argc, char **argv) {
    if (argc != 7) return 2;
    const size_t items = std::stoul(argv[3]), bins = std::stoul(argv[4]), width = std::stoul(argv[5]);
    const auto narrow = width == 1 ? measure<int32_t, true> : measure<int32_t, false>;
    const auto wide = width == 1 ? measure<int64_t, true> : measure<int64_t, false>;
    (std::stoul(argv[6]) == 4 ? narrow : wide)(argv, items, bins, width);
}
