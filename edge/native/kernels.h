/* Plain C loops, written so that a compiler vectorises them: with NEON on a Jetson, and AVX on a desktop. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "enhance/two_step/equations.h"

/* One binary suits any x86-64: the loader picks the widest version that the processor runs. */
#if defined(VECTORISED)
#elif defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#elif defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

/* A third of the width and height of a BGR picture, exactly as OpenCV's INTER_AREA. The sizes are of `out`. */
void shrink_to_third(const uint8_t *bgr, uint8_t *out, int width, int height);

/* Filters of one plane. `spare` holds a plane and `line` two rows, each with the radius to spare at both ends. */
void convolve(float *plane, float *spare, float *line, int width, int height, const float *taps, int radius);
void erode(float *plane, float *spare, int width, int height, int radius);
void box_blur(const uint8_t *plane, uint8_t *out, int32_t *line, int width, int height, int radius);
void median_of_nine(const uint8_t *plane, uint8_t *out, uint8_t *three_lines, int width, int height);

/* Returns the bytes of scratch that it needs. With no `scratch`, that is all that it does. */
size_t two_step(const uint8_t *bgr, uint8_t *out, Sizes sizes, const Parameters *p, Memory *memory, char *scratch);
