/* As much of CUDA C++ as the kernels use, for the CPU. */
#include <algorithm>
#include <math.h>
#include <numeric>
#include <random>
#include <string.h>
#include <vector>

#define __global__
struct float4 { float x, y, z, w; };
struct uchar4 { unsigned char x, y, z, w; };
static struct { unsigned x; } gridDim, blockDim, blockIdx, threadIdx;

static float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
static uchar4 make_uchar4(unsigned char x, unsigned char y, unsigned char z, unsigned char w) { return {x, y, z, w}; }
static int __float_as_int(float x) { int bits; memcpy(&bits, &x, 4); return bits; }
static float __int_as_float(int bits) { float x; memcpy(&x, &bits, 4); return x; }
static void atomicMax(int *at, int value) { *at = value > *at ? value : *at; }
template <class T> static T atomicAdd(T *at, T value) { T old = *at; *at += value; return old; }

/* Blocks run in a new order each time and threads backwards, so that one which leans on another's order goes wrong. */
extern "C" void launch(void (*kernel)(const void *, int), int blocks, int threads, const void *job, int argument) {
    gridDim.x = blocks, blockDim.x = threads;
    static std::mt19937 random;
    std::vector<unsigned> order(blocks);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    for (unsigned block : order) {
        blockIdx.x = block;
        for (threadIdx.x = threads; threadIdx.x--;) kernel(job, argument);
    }
}
