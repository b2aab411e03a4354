/* As much of CUDA C++ as the kernels use, for the CPU. */
#include <math.h>
#include <string.h>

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

/* Blocks run outside in and threads backwards, so that one which leans on another's order goes wrong. */
extern "C" void launch(void (*kernel)(const void *, int), int blocks, int threads, const void *job, int argument) {
    gridDim.x = blocks, blockDim.x = threads;
    for (int n = 0; n < blocks; n++) {
        blockIdx.x = n % 2 ? n / 2 : blocks - 1 - n / 2;
        for (threadIdx.x = threads; threadIdx.x--;) kernel(job, argument);
    }
}
