/* `two-step` for the GPU: the reference's own arithmetic at full size, in the order of kernels.py.

No kernel uses shared memory or a barrier, and no thread reads what another writes in the same launch. So a plain loop over
the threads gives the same answer, which is how the tests run them where there is no GPU. */
#pragma once
#include "equations.h"

#define KERNEL extern "C" __global__ void
#define THREAD (int)(blockIdx.x * blockDim.x + threadIdx.x)
/* Sums are first taken by a few threads, each over many pixels, so that few atomic additions meet. */
#define FOR_SHARE(i, count) for (int i = THREAD; i < (count); i += gridDim.x * blockDim.x)

enum { MOST_SPLITS = 5, BOX_RUN = 8, RANK_BITS = 6, RANK_BINS = 1 << RANK_BITS };

/* All zeros as a frame begins. Threads add in any order, which would change a float's rounding from run to run. */
struct Sums {
    double quarters[MOST_SPLITS][4][6]; /* the three of quarter_score, then blue, green and red */
    double input_luma, dehazed[4], first_red, exposed[EXPOSURE_ROUNDS];
    float cap, coarse[LAMP_CELLS * LAMP_CELLS], fade[LAMP_CELLS * LAMP_CELLS];
    int most_red, most_green; /* floats' bits, which sort as the floats do */
    /* The samples' luma in thousandths of a level, counted by its first 6, 12 and 18 bits. */
    int ranks[RANK_BINS * (1 + RANK_BINS * (1 + RANK_BINS))];
};

struct Picture {
    uchar4 *bytes;
    float4 *planes[3];
    Sums *sums;
    Memory *now;
    Sizes s;
    Parameters p;
    Memory past;
};

SHARED int pixels_of(const Picture *f) { return f->s.width * f->s.height; }
SHARED int sample_columns(const Picture *f) { return (f->s.width - 1) / SAMPLE_STEP + 1; }
SHARED int sample_count(const Picture *f) { return sample_columns(f) * ((f->s.height - 1) / SAMPLE_STEP + 1); }
SHARED int sample_at(const Picture *f, int i) {
    return SAMPLE_STEP * (i / sample_columns(f) * f->s.width + i % sample_columns(f));
}

/* Blue, green, red and luma. */
SHARED float4 input_at(const Picture *f, int i) {
    uchar4 v = f->bytes[i];
    return make_float4(v.x / 255.f, v.y / 255.f, v.z / 255.f, luma(v.x, v.y, v.z) / 255);
}

SHARED int *ranks_at(Sums *sums, int level) { return sums->ranks + RANK_BINS * ((level > 0) + (level > 1) * RANK_BINS); }

KERNEL rank_samples(const Picture *f, int) {
    if (THREAD >= sample_count(f)) return;
    uchar4 v = f->bytes[sample_at(f, THREAD)];
    int key = 114 * v.x + 587 * v.y + 299 * v.z;
    for (int level = 0; level < 3; level++) atomicAdd(ranks_at(f->sums, level) + (key >> RANK_BITS * (2 - level)), 1);
}

SHARED float luma_of_rank(Sums *sums, int rank) {
    int key = 0;
    for (int level = 0; level < 3; level++)
        for (key <<= RANK_BITS; rank >= ranks_at(sums, level)[key]; key++) rank -= ranks_at(sums, level)[key];
    return key / 255000.f;
}

/* One thread for each of the lamp's cells, and one more for the quadtree's cap. */
KERNEL survey(const Picture *f, int) {
    if (THREAD < LAMP_CELLS * LAMP_CELLS) {
        float mean;
        LAMP_CELL_MEAN(mean, input_at(f, at).w, f->s.width, f->s.height, THREAD)
        atomicAdd(&f->sums->input_luma, (double)(f->sums->coarse[THREAD] = mean) / (LAMP_CELLS * LAMP_CELLS));
    } else if (THREAD == LAMP_CELLS * LAMP_CELLS) {
        int quarters = 3 * (sample_count(f) - 1);
        float below = luma_of_rank(f->sums, quarters / 4), above = luma_of_rank(f->sums, (quarters + 3) / 4);
        f->sums->cap = below + (above - below) * (quarters % 4) / 4;
    }
}

/* The region that is left after up to `*splits` splits. Returns which quarter it last was, and how many there were. */
SHARED int descend(const Picture *f, Region *region, int *splits) {
    int best = 0, level = 0;
    for (*region = {0, 0, f->s.width, f->s.height}; level < *splits && can_split(*region, f->s); level++) {
        double scores[4];
        best = 0;
        for (int q = 0; q < 4; q++)
            if ((scores[q] = quarter_score(f->sums->quarters[level][q], quarter_of(*region, q))) > scores[best]) best = q;
        *region = quarter_of(*region, best);
    }
    *splits = level;
    return best;
}

KERNEL sum_quarters(const Picture *f, int level) {
    Region region;
    int splits = level, quarter = blockIdx.x % 4;
    descend(f, &region, &splits);
    if (level && (splits < level || !can_split(region, f->s))) return;
    region = quarter_of(region, quarter);
    float sums[6] = {0}, cap = f->sums->cap;
    int count = region.width * region.height;
    for (int i = blockIdx.x / 4 * blockDim.x + threadIdx.x; i < count; i += gridDim.x / 4 * blockDim.x) {
        float4 v = input_at(f, (region.top + i / region.width) * f->s.width + region.left + i % region.width);
        float off = v.w - cap;
        sums[0] += fminf(off, 0), sums[1] += off, sums[2] += off * off, sums[3] += v.x, sums[4] += v.y, sums[5] += v.z;
    }
    for (int k = 0; k < 6; k++) atomicAdd(&f->sums->quarters[level][quarter][k], (double)sums[k]);
}

KERNEL find_lamp(const Picture *f, int) {
    if (THREAD >= LAMP_CELLS * LAMP_CELLS) return;
    Region region;
    int splits = MOST_SPLITS, best = descend(f, &region, &splits);
    float a[3], taps[2 * LAMP_RADIUS + 1], blurred = 0;
    for (int c = 0; c < 3; c++) {
        double sum = 0;
        for (int q = 0; q < 4; q++) sum += !splits || q == best ? f->sums->quarters[MOST(splits - 1, 0)][q][3 + c] : 0;
        float light = steady(&f->past, f->past.light[c], sum / region.width / region.height, f->p.light_memory);
        if (!THREAD) f->now->light[c] = light, f->now->started = 1;
        a[c] = usable_light(light);
    }
    lamp_taps(taps);
    for (int y = -LAMP_RADIUS; y <= LAMP_RADIUS; y++) {
        const float *row = f->sums->coarse + mirrored(THREAD / LAMP_CELLS + y, LAMP_CELLS) * LAMP_CELLS;
        for (int x = -LAMP_RADIUS; x <= LAMP_RADIUS; x++)
            blurred += taps[y + LAMP_RADIUS] * taps[x + LAMP_RADIUS] * row[mirrored(THREAD % LAMP_CELLS + x, LAMP_CELLS)];
    }
    f->sums->fade[THREAD] = lamp_fade(blurred, a, &f->p);
}

SHARED float4 light_at(const Picture *f, int i) {
    float x = place_among(i % f->s.width, (float)LAMP_CELLS / f->s.width, LAMP_CELLS);
    float y = place_among(i / f->s.width, (float)LAMP_CELLS / f->s.height, LAMP_CELLS);
    int left = LEAST((int)x, LAMP_CELLS - 2), top = LEAST((int)y, LAMP_CELLS - 2);
    const float *upper = f->sums->fade + top * LAMP_CELLS + left, *lower = upper + LAMP_CELLS, *a = f->now->light;
    float above = upper[0] + (x - left) * (upper[1] - upper[0]), below = lower[0] + (x - left) * (lower[1] - lower[0]);
    float fade = above + (y - top) * (below - above);
    return make_float4(fade * usable_light(a[0]), fade * usable_light(a[1]), fade * usable_light(a[2]), 0);
}

KERNEL find_extremes(const Picture *f, int) {
    if (THREAD >= pixels_of(f)) return;
    float4 i = input_at(f, THREAD), a = light_at(f, THREAD);
    float burns = fmaxf(fmaxf(burns_below(i.x, a.x), burns_below(i.y, a.y)), burns_below(i.z, a.z));
    f->planes[0][THREAD] = make_float4(fminf(fminf(i.x / a.x, i.y / a.y), i.z / a.z), burns, 0, 0);
}

/* Across, and then down. The second pass leaves the guided filter's four inputs. */
KERNEL spread_extremes(const Picture *f, int down) {
    if (THREAD >= pixels_of(f)) return;
    int width = f->s.width, at = down ? THREAD / width : THREAD % width, radius = f->s.dark_px / 2;
    float dark = INFINITY, burns = -INFINITY, y = input_at(f, THREAD).w;
    for (int k = -LEAST(radius, at); k <= LEAST(radius, (down ? f->s.height : width) - 1 - at); k++) {
        float4 v = f->planes[down][THREAD + k * (down ? width : 1)];
        dark = fminf(dark, v.x), burns = fmaxf(burns, v.y);
    }
    float t = rough_transmission(dark, burns, &f->p);
    f->planes[!down][THREAD] = down ? make_float4(y, t, y * t, y * y) : make_float4(dark, burns, 0, 0);
}

SHARED void add(float4 *sum, float4 v, float sign) {
    sum->x += sign * v.x, sum->y += sign * v.y, sum->z += sign * v.z, sum->w += sign * v.w;
}

/* Means down the columns, written turned on their side. Doing it twice makes a box filter. */
SHARED void mean_down(const float4 *in, float4 *out, int width, int height, int size) {
    int x = THREAD % width, top = THREAD / width * BOX_RUN, radius = size / 2;
    if (top >= height) return;
    float4 sum = make_float4(0, 0, 0, 0);
    for (int y = top - radius; y < top + radius; y++) add(&sum, in[mirrored(y, height) * width + x], 1);
    for (int y = top; y < LEAST(top + BOX_RUN, height); y++) {
        add(&sum, in[mirrored(y + radius, height) * width + x], 1);
        out[x * height + y] = make_float4(sum.x / size, sum.y / size, sum.z / size, sum.w / size);
        add(&sum, in[mirrored(y - radius, height) * width + x], -1);
    }
}

KERNEL blur_guided(const Picture *f, int turned) {
    Sizes s = f->s;
    mean_down(f->planes[turned], f->planes[!turned], turned ? s.height : s.width, turned ? s.width : s.height, s.guide_px);
}

KERNEL fit_guide(const Picture *f, int) {
    if (THREAD >= pixels_of(f)) return;
    float4 mean = f->planes[0][THREAD];
    float slope = guided_slope(mean.x, mean.y, mean.z, mean.w, &f->p);
    f->planes[0][THREAD] = make_float4(slope, mean.y - slope * mean.x, 0, 0);
}

KERNEL dehaze(const Picture *f, int) {
    if (THREAD >= pixels_of(f)) return;
    float4 i = input_at(f, THREAD), a = light_at(f, THREAD), line = f->planes[0][THREAD];
    float u = 1 / clipped(line.x * i.w + line.y, f->p.t0, 1);
    f->planes[2][THREAD] = make_float4(dehazed(i.x, a.x, u), dehazed(i.y, a.y, u), dehazed(i.z, a.z, u), 0);
}

KERNEL sum_dehazed(const Picture *f, int) {
    float sums[4] = {0}, most_red = 0, most_green = 0;
    FOR_SHARE(i, pixels_of(f)) {
        float4 j = f->planes[2][i];
        sums[0] += j.x, sums[1] += j.y, sums[2] += j.z, sums[3] += j.z * j.z;
        most_red = fmaxf(most_red, j.z), most_green = fmaxf(most_green, j.y);
    }
    for (int k = 0; k < 4; k++) atomicAdd(&f->sums->dehazed[k], (double)sums[k]);
    atomicMax(&f->sums->most_red, __float_as_int(most_red)), atomicMax(&f->sums->most_green, __float_as_int(most_green));
}

KERNEL correct_red(const Picture *f, int) {
    const Sums *s = f->sums;
    Memory now;
    float count = pixels_of(f), sum = 0;
    fit_red_curve(&now, &f->past, (float)s->dehazed[2] / count, (float)s->dehazed[3] / count, (float)s->dehazed[1] / count,
                  __int_as_float(s->most_red), __int_as_float(s->most_green), &f->p);
    if (!THREAD) f->now->mu = now.mu, f->now->nu = now.nu;
    FOR_SHARE(i, pixels_of(f)) sum += f->planes[2][i].z = corrected_red(f->planes[2][i].z, now.mu, now.nu, red_peak(&now));
    atomicAdd(&f->sums->first_red, (double)sum);
}

KERNEL blur_base(const Picture *f, int turned) {
    Sizes s = f->s;
    if (turned) mean_down(f->planes[1], f->planes[0], s.height, s.width, s.base_px);
    else mean_down(f->planes[2], f->planes[1], s.width, s.height, s.base_px);
}

SHARED float middle_of(float a, float b, float c) { return fmaxf(fminf(a, b), fminf(fmaxf(a, b), c)); }

/* With each row sorted, the median is the middle of three candidates. */
SHARED float median_of(const float v[9]) {
    float lows = -INFINITY, highs = INFINITY, middles[3];
    for (int row = 0; row < 3; row++) {
        float a = v[3 * row], b = v[3 * row + 1], c = v[3 * row + 2];
        lows = fmaxf(lows, fminf(fminf(a, b), c)), highs = fminf(highs, fmaxf(fmaxf(a, b), c));
        middles[row] = middle_of(a, b, c);
    }
    return middle_of(lows, middle_of(middles[0], middles[1], middles[2]), highs);
}

KERNEL compensate(const Picture *f, int) {
    if (THREAD >= pixels_of(f)) return;
    const Sums *s = f->sums;
    Memory now;
    float count = pixels_of(f), blues[9], greens[9], reds[9];
    fit_shortfalls(&now, &f->past, (float)s->dehazed[0] / count, (float)s->dehazed[1] / count, (float)s->first_red / count, &f->p);
    if (!THREAD) f->now->red_shortfall = now.red_shortfall, f->now->blue_shortfall = now.blue_shortfall;
    for (int k = 0, width = f->s.width; k < 9; k++) {
        int x = THREAD % width + k % 3 - 1, y = THREAD / width + k / 3 - 1;
        float4 v = f->planes[0][MOST(0, LEAST(y, f->s.height - 1)) * width + MOST(0, LEAST(x, width - 1))];
        blues[k] = v.x, greens[k] = v.y, reds[k] = v.z;
    }
    float green = f->planes[2][THREAD].y, base = median_of(greens);
    f->planes[1][THREAD] = make_float4(compensated(median_of(blues), green, base, f->p.k2 * now.blue_shortfall), green,
                                       compensated(median_of(reds), green, base, f->p.k1 * now.red_shortfall), 0);
}

SHARED float gain_after(const Picture *f, int rounds) {
    float gain = 1;
    for (int round = 0; round < rounds; round++)
        gain = next_gain(gain, (float)f->sums->input_luma, (float)f->sums->exposed[round] / sample_count(f), &f->p);
    return gain;
}

KERNEL sum_exposed(const Picture *f, int round) {
    float gain = gain_after(f, round), shoulder = f->p.shoulder, sum = 0;
    FOR_SHARE(i, sample_count(f)) {
        float4 j = f->planes[1][sample_at(f, i)];
        sum += luma(exposed(j.x, gain, shoulder), exposed(j.y, gain, shoulder), exposed(j.z, gain, shoulder));
    }
    atomicAdd(&f->sums->exposed[round], (double)sum);
}

KERNEL expose(const Picture *f, int) {
    if (THREAD >= pixels_of(f)) return;
    float4 j = f->planes[1][THREAD];
    float gain = gain_after(f, EXPOSURE_ROUNDS), shoulder = f->p.shoulder;
    f->bytes[THREAD] = make_uchar4(rintf(255 * exposed(j.x, gain, shoulder)), rintf(255 * exposed(j.y, gain, shoulder)),
                                   rintf(255 * exposed(j.z, gain, shoulder)), 0);
}
