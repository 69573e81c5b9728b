// The planned row loop as a CUDA programmer would write it: a thread for each bin and column.

__device__ float add(float sum, float weight, float value) { return sum + weight * value; }

__device__ float4 add(float4 sum, float weight, float4 value) {
    return {add(sum.x, weight, value.x), add(sum.y, weight, value.y),
            add(sum.z, weight, value.z), add(sum.w, weight, value.w)};
}

#define ROWS(name, T) \
    extern "C" __global__ void name(int bins, int width, int heads, const int *__restrict__ offsets, \
                                    const int *__restrict__ rows, const T *__restrict__ values, \
                                    const float *__restrict__ weights, T *__restrict__ out) { \
        int n = blockIdx.x * blockDim.x + threadIdx.x, bin = n / width, column = n % width; \
        if (bin >= bins) return; \
        int head = column / (width / heads); \
        T sum = {}; \
        for (int slot = offsets[bin]; slot < offsets[bin + 1]; slot++) \
            sum = add(sum, weights[slot * heads + head], values[rows[slot] * width + column]); \
        out[n] = sum; \
    }

ROWS(sum_rows, float)
ROWS(sum_rows_by_four, float4)
