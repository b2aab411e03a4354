/* The arithmetic of reference.py for one pixel or one estimate, in C that the CPU's and the GPU's versions share. */
#pragma once
#include <math.h>

#ifdef __CUDACC__
#define SHARED static __device__ inline
#elif defined(__GNUC__)
#define SHARED static inline __attribute__((always_inline))
#else
#define SHARED static inline
#endif
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define MOST(a, b) ((a) > (b) ? (a) : (b))
#define TINY 1e-4f
#define LEAST_FADE 0.02f
#define BRIGHTEST_LIGHT 0.97f

enum { LAMP_CELLS = 32, LAMP_RADIUS = 12, SAMPLE_STEP = 4, EXPOSURE_ROUNDS = 4 };

/* In the order of reference.TwoStepParameters. */
typedef struct {
    float omega, t0, k1, k2, dark_window, guide_window, guide_epsilon, base_window, lamp_share, max_dark, max_red_gain,
        dark_luma, max_exposure_gain, shoulder, light_memory, colour_memory, lamp_rise, clear_dark, headroom;
} Parameters;
typedef struct { int width, height, dark_px, guide_px, base_px; } Sizes;
/* What one frame leaves for the next. All zeros before the first. */
typedef struct { float started, light[3], mu, nu, red_shortfall, blue_shortfall; } Memory;
typedef struct { int left, top, width, height; } Region;

SHARED float clipped(float x, float low, float high) { return fminf(fmaxf(x, low), high); }
SHARED float luma(float b, float g, float r) { return 0.114f * b + 0.587f * g + 0.299f * r; }

/* OpenCV's usual border, which does not repeat the edge. */
SHARED int mirrored(int at, int size) {
    while (size > 1 && (at < 0 || at >= size)) at = at < 0 ? -at : 2 * size - 2 - at;
    return size > 1 ? at : 0;
}

SHARED float steady(const Memory *past, float before, float estimate, float memory) {
    return past->started ? memory * before + (1 - memory) * estimate : estimate;
}

SHARED int can_split(Region region, Sizes s) {
    return LEAST(region.width, region.height) >= 2 * MOST(2, MOST(s.width, s.height) / 32);
}

SHARED Region quarter_of(Region r, int quarter) {
    int x = r.width / 2, y = r.height / 2, right = quarter % 2, lower = quarter / 2;
    Region part = {r.left + right * x, r.top + lower * y, right ? r.width - x : x, lower ? r.height - y : y};
    return part;
}

/* The sums are of the luma less the cap: of its negative part, of itself, and of its square. */
SHARED double quarter_score(const double *sums, Region region) {
    double count = (double)region.width * region.height, mean = sums[1] / count;
    return sums[0] / count - sqrt(fmax(sums[2] / count - mean * mean, 0.0));
}

/* The mean over one of the lamp's cells, as OpenCV's INTER_AREA, of a `value` that is found from the index `at`. */
#define LAMP_CELL_MEAN(mean, value, width, height, cell)                                      \
    {                                                                                         \
        float across = (float)(width) / LAMP_CELLS, down = (float)(height) / LAMP_CELLS;      \
        float left = (cell) % LAMP_CELLS * across, top = (cell) / LAMP_CELLS * down;          \
        float total = 0;                                                                      \
        for (int y = (int)top; y < top + down; y++)                                           \
            for (int x = (int)left, at = y * (width) + x; x < left + across; x++, at++)       \
                total += (value) * overlap(x, left, across) * overlap(y, top, down);          \
        mean = total / (across * down);                                                       \
    }

SHARED float overlap(int pixel, float start, float span) {
    return fminf(pixel + 1.f, start + span) - fmaxf((float)pixel, start);
}

SHARED void lamp_taps(float *taps) {
    float sum = 0;
    for (int k = -LAMP_RADIUS; k <= LAMP_RADIUS; k++) sum += taps[k + LAMP_RADIUS] = expf(-k * k / 18.f);
    for (int k = 0; k <= 2 * LAMP_RADIUS; k++) taps[k] /= sum;
}

SHARED float usable_light(float light) { return fmaxf(light, 0.02f); }

SHARED float lamp_fade(float blurred_luma, const float *a, const Parameters *p) {
    float lit = blurred_luma / luma(a[0], a[1], a[2]) - 1;
    float most = fmaxf(BRIGHTEST_LIGHT / fmaxf(fmaxf(a[0], a[1]), a[2]), 1);
    return clipped(1 + lit * (lit < 0 ? p->lamp_share : p->lamp_rise), LEAST_FADE, most);
}

/* Where a pixel lies among the `count` samples of a coarser plane, `scale` of which span a pixel. */
SHARED float place_among(int pixel, float scale, int count) {
    return clipped((pixel + 0.5f) * scale - 0.5f, 0, count - 1.f);
}

SHARED float burns_below(float i, float a) { return (i - a) / (1 + TINY - a); }

SHARED float rough_transmission(float dark, float burns, const Parameters *p) {
    float haze = clipped((dark - p->clear_dark) / (1 - p->clear_dark), 0, p->max_dark);
    return fmaxf(1 - p->omega * haze, fminf(burns / p->headroom, 1));
}

SHARED float guided_slope(float guide, float source, float product, float square, const Parameters *p) {
    return (product - guide * source) / (square - guide * guide + p->guide_epsilon);
}

SHARED float dehazed(float i, float a, float inverse_t) { return clipped((i - a) * inverse_t + a, 0, 1); }

SHARED void fit_red_curve(Memory *now, const Memory *past, float mean_r, float mean_r2, float mean_g, float max_r,
                          float max_g, const Parameters *p) {
    max_r = fmaxf(max_r, TINY);
    float gain = clipped(max_g / max_r, 1 / p->max_red_gain, p->max_red_gain);
    float steepest = fminf(gain, p->max_red_gain - gain) / max_r;
    float mu = clipped((gain * mean_r - mean_g) / (max_r * mean_r - mean_r2 + TINY), -steepest, steepest);
    now->mu = steady(past, past->mu, mu, p->colour_memory);
    now->nu = steady(past, past->nu, gain - mu * max_r, p->colour_memory);
}

SHARED float red_peak(const Memory *now) { return now->mu < 0 ? -now->nu / (2 * now->mu) : 1; }

SHARED float corrected_red(float red, float mu, float nu, float peak) {
    red = fminf(red, peak);
    return fminf((mu * red + nu) * red, 1);
}

SHARED void fit_shortfalls(Memory *now, const Memory *past, float blue, float green, float red, const Parameters *p) {
    float whole = fmaxf(green, TINY);
    now->red_shortfall = steady(past, past->red_shortfall, (green - red) / whole, p->colour_memory);
    now->blue_shortfall = steady(past, past->blue_shortfall, (green - blue) / whole, p->colour_memory);
}

/* `share` is the channel's shortfall times its k. */
SHARED float compensated(float base, float green, float green_base, float share) {
    return fmaxf(base + green + (share - 1) * green_base, 0);
}

SHARED float exposed(float j, float gain, float shoulder) {
    float x = gain * j, over = fmaxf(x - shoulder, 0), room = 1 - shoulder;
    return x - over * over / (room + over);
}

SHARED float next_gain(float gain, float input_luma, float exposed_luma, const Parameters *p) {
    float wanted = fmaxf(input_luma, sqrtf(input_luma * p->dark_luma));
    return fminf(gain * (wanted + TINY) / (exposed_luma + TINY), p->max_exposure_gain);
}
