/* Window filters of one plane, with OpenCV's borders. */
#include <string.h>

#include "kernels.h"

#define ROW(plane, y) ((plane) + (size_t)(y) * width)
#define MIRROR_ENDS(row, radius)                                        \
    for (int x = 1; x <= (radius); x++) {                               \
        (row)[-x] = (row)[mirrored(-x, width)];                         \
        (row)[width - 1 + x] = (row)[mirrored(width - 1 + x, width)];   \
    }

VECTORISED static void weigh(float *restrict out, const float *restrict in, ptrdiff_t step, int width,
                             const float *restrict taps, int count) {
    enum { RUN = 32 }; /* whose sums stay in registers */
    int x = 0;
    for (; x + RUN <= width; x += RUN) {
        float sums[RUN] = {0};
        for (int k = 0; k < count; k++)
            for (int i = 0; i < RUN; i++) sums[i] += taps[k] * in[k * step + x + i];
        memcpy(out + x, sums, sizeof sums);
    }
    memset(out + x, 0, (width - x) * sizeof(float));
    for (int k = 0; k < count; k++)
        for (int i = x; i < width; i++) out[i] += taps[k] * in[k * step + i];
}

void convolve(float *plane, float *spare, float *line, int width, int height, const float *taps, int radius) {
    for (int y = 0; y < height; y++) {
        memcpy(line + radius, ROW(plane, y), width * sizeof(float));
        MIRROR_ENDS(line + radius, radius)
        weigh(ROW(spare, radius + y), line, 1, width, taps, 2 * radius + 1);
    }
    for (int y = -radius; y < height + radius; y++)
        if (y < 0 || y >= height)
            memcpy(ROW(spare, radius + y), ROW(spare, radius + mirrored(y, height)), width * sizeof(float));
    for (int y = 0; y < height; y++) weigh(ROW(plane, y), ROW(spare, y), width, width, taps, 2 * radius + 1);
}

VECTORISED void erode(float *restrict plane, float *restrict spare, int width, int height, int radius) {
    memcpy(spare, plane, sizeof(float) * width * height);
    for (int y = 0; y < height; y++)
        for (int k = MOST(0, y - radius); k <= LEAST(height - 1, y + radius); k++)
            for (int x = 0; x < width; x++) ROW(spare, y)[x] = LEAST(ROW(spare, y)[x], ROW(plane, k)[x]);
    memcpy(plane, spare, sizeof(float) * width * height);
    for (int y = 0; y < height; y++)
        for (int k = -radius; k <= radius; k++)
            for (int x = MOST(0, -k); x < LEAST(width, width - k); x++)
                ROW(plane, y)[x] = LEAST(ROW(plane, y)[x], ROW(spare, y)[x + k]);
}

VECTORISED void box_blur(const uint8_t *restrict plane, uint8_t *restrict out, int32_t *restrict line, int width,
                         int height, int radius) {
    enum { RUN = 64 };
    int32_t *restrict columns = line + radius;
    float share = 1.f / ((float)(2 * radius + 1) * (2 * radius + 1));
    memset(columns, 0, width * sizeof(int32_t));
    for (int y = -radius - 1; y < radius; y++) {
        const uint8_t *entering = ROW(plane, mirrored(y, height));
        for (int x = 0; x < width; x++) columns[x] += entering[x];
    }
    for (int y = 0; y < height; y++) {
        const uint8_t *entering = ROW(plane, mirrored(y + radius, height));
        const uint8_t *leaving = ROW(plane, mirrored(y - radius - 1, height));
        for (int x = 0; x < width; x++) columns[x] += (int16_t)(entering[x] - leaving[x]);
        MIRROR_ENDS(columns, radius)
        int x = 0;
        for (; x + RUN <= width; x += RUN) {
            int32_t sums[RUN];
            memcpy(sums, columns + x, sizeof sums);
            for (int k = 1; k <= radius; k++)
                for (int i = 0; i < RUN; i++) sums[i] += columns[x + i - k] + columns[x + i + k];
            for (int i = 0; i < RUN; i++) ROW(out, y)[x + i] = (int32_t)(sums[i] * share + 0.5f);
        }
        for (; x < width; x++) {
            int32_t sum = 0;
            for (int k = -radius; k <= radius; k++) sum += columns[x + k];
            ROW(out, y)[x] = (int32_t)(sum * share + 0.5f);
        }
    }
}

VECTORISED void median_of_nine(const uint8_t *restrict plane, uint8_t *restrict out, uint8_t *restrict three_lines,
                               int width, int height) {
    uint8_t *restrict low = three_lines + 1, *restrict middle = low + width + 2, *restrict high = middle + width + 2;
    for (int y = 0; y < height; y++) {
        const uint8_t *a = ROW(plane, MOST(y - 1, 0)), *b = ROW(plane, y), *c = ROW(plane, LEAST(y + 1, height - 1));
        for (int x = 0; x < width; x++) {
            uint8_t less = LEAST(a[x], b[x]), more = MOST(a[x], b[x]), third = c[x], rest = LEAST(more, third);
            low[x] = LEAST(less, third), middle[x] = MOST(less, rest), high[x] = MOST(more, third);
        }
        low[-1] = low[0], middle[-1] = middle[0], high[-1] = high[0];
        low[width] = low[width - 1], middle[width] = middle[width - 1], high[width] = high[width - 1];
        /* With each column sorted, the median is the middle of three candidates. */
        for (int x = 0; x < width; x++) {
            uint8_t l0 = low[x - 1], l1 = low[x], l2 = low[x + 1], h0 = high[x - 1], h1 = high[x], h2 = high[x + 1];
            uint8_t m0 = middle[x - 1], m1 = middle[x], m2 = middle[x + 1];
            uint8_t lows = MOST(l0, l1), highs = LEAST(h0, h1), less = LEAST(m0, m1), more = MOST(m0, m1);
            lows = MOST(lows, l2), highs = LEAST(highs, h2), more = LEAST(more, m2);
            uint8_t middles = MOST(less, more);
            less = LEAST(lows, highs), more = MOST(lows, highs), more = LEAST(more, middles);
            ROW(out, y)[x] = MOST(less, more);
        }
    }
}
