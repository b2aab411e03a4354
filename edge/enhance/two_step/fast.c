/* `two-step` for the CPU. The transmission is found on coarse cells, and the picture stays in bytes between passes. */
#include <string.h>

#include "native/kernels.h"

#define LEVEL (1 / 255.f)
#define FINE_LEVEL (1 / 65280.f) /* of the luma, which is kept in 256ths of a grey level */

typedef struct {
    Sizes s;
    size_t pixels;
    int cell_px, columns, rows, cells, guide_radius, sample_count;
    uint8_t *planes[3], *bases[3], *blurred;
    uint16_t *luma;
    uint8_t *lows, *highs; /* of each cell: a plane per channel */
    float *guide, *square, *source, *product, *fade, *wide_fade, *wide_slope, *wide_offset, *samples;
    float *spare, *line, *taps;
} Work;

static size_t lay_out(Work *w, char *scratch) {
    Sizes s = w->s;
    size_t used = 64;
    scratch = (char *)((uintptr_t)scratch / 64 * 64); /* each part starts on a cache line */
#define TAKE(field, count) (field = (void *)((uintptr_t)scratch + used), used += (sizeof *field * (count) + 63) / 64 * 64)
    w->pixels = (size_t)s.width * s.height;
    w->cell_px = MOST(1, (s.dark_px + 1) / 3); /* so that the dark channel's window is three cells */
    w->columns = (s.width + w->cell_px - 1) / w->cell_px, w->rows = (s.height + w->cell_px - 1) / w->cell_px;
    w->cells = w->columns * w->rows, w->guide_radius = (s.guide_px / w->cell_px + 1) / 2;
    w->sample_count = ((s.width - 1) / SAMPLE_STEP + 1) * ((s.height - 1) / SAMPLE_STEP + 1);
    size_t reach = MOST(MOST(w->guide_radius, s.base_px), MOST(w->cell_px, LAMP_RADIUS));
    for (int c = 0; c < 3; c++) TAKE(w->planes[c], w->pixels), TAKE(w->bases[c], w->pixels);
    TAKE(w->blurred, w->pixels), TAKE(w->luma, w->pixels), TAKE(w->samples, 3 * w->sample_count);
    TAKE(w->lows, 3 * w->cells), TAKE(w->highs, 3 * w->cells);
    TAKE(w->guide, w->cells), TAKE(w->square, w->cells), TAKE(w->source, w->cells), TAKE(w->product, w->cells);
    TAKE(w->fade, LAMP_CELLS * LAMP_CELLS), TAKE(w->wide_fade, LAMP_CELLS * s.width);
    TAKE(w->wide_slope, (size_t)w->rows * s.width), TAKE(w->wide_offset, (size_t)w->rows * s.width);
    TAKE(w->spare, MOST(w->columns, LAMP_CELLS) * (MOST(w->rows, LAMP_CELLS) + 2 * reach));
    TAKE(w->line, 2 * (MOST(s.width, LAMP_CELLS) + 2 * reach)), TAKE(w->taps, 2 * reach + 1);
    return used;
}

VECTORISED static void split(const uint8_t *restrict bgr, uint8_t *restrict b, uint8_t *restrict g, uint8_t *restrict r,
                             uint16_t *restrict y, size_t count) {
    for (size_t i = 0; i < count; i++) b[i] = bgr[3 * i], g[i] = bgr[3 * i + 1], r[i] = bgr[3 * i + 2];
    for (size_t i = 0; i < count; i++) y[i] = (int32_t)(256 * luma(b[i], g[i], r[i]) + 0.5f);
}

/* By its high byte, and then its low one. */
static int upper_quartile(const Work *w) {
    int rank = 3 * (w->sample_count - 1) / 4, found = 0;
    uint16_t *samples = (uint16_t *)w->samples, *next = samples;
    for (int y = 0; y < w->s.height; y += SAMPLE_STEP)
        for (int x = 0; x < w->s.width; x += SAMPLE_STEP) *next++ = w->luma[(size_t)y * w->s.width + x];
    for (int shift = 8; shift >= 0; shift -= 8) {
        int counts[256] = {0}, bin = 0;
        for (int i = 0; i < w->sample_count; i++)
            if (shift || samples[i] >> 8 == found >> 8) counts[samples[i] >> shift & 255]++;
        while (rank >= counts[bin]) rank -= counts[bin++];
        found |= bin << shift;
    }
    return found;
}

VECTORISED static double score(const Work *w, Region region, int cap) {
    double sums[3] = {0};
    for (int y = region.top; y < region.top + region.height; y++) {
        const uint16_t *row = w->luma + (size_t)y * w->s.width + region.left;
        int32_t below = 0, sum = 0;
        float squares = 0;
        for (int x = 0; x < region.width; x++) {
            int32_t off = row[x] - cap;
            below += LEAST(off, 0), sum += off, squares += (float)off * off;
        }
        sums[0] += below, sums[1] += sum, sums[2] += squares;
    }
    return quarter_score(sums, region);
}

/* At full size, since a near tie between two quarters would otherwise change the whole picture. */
static void find_light(const Work *w, Memory *now, const Memory *past, const Parameters *p) {
    Region region = {0, 0, w->s.width, w->s.height};
    for (int cap = upper_quartile(w); can_split(region, w->s);) {
        double scores[4];
        int best = 0;
        for (int q = 0; q < 4; q++)
            if ((scores[q] = score(w, quarter_of(region, q), cap)) > scores[best]) best = q;
        region = quarter_of(region, best);
    }
    for (int c = 0; c < 3; c++) {
        uint64_t sum = 0;
        for (int y = region.top; y < region.top + region.height; y++)
            for (int x = 0; x < region.width; x++) sum += w->planes[c][(size_t)y * w->s.width + region.left + x];
        now->light[c] = steady(past, past->light[c], LEVEL * sum / region.width / region.height, p->light_memory);
    }
}

/* A cell that hangs over the picture's edge repeats that edge. `step` is a constant where it matters. */
SHARED void summarise_cells(const Work *w, int step) {
    int width = w->s.width, columns = w->columns, padded = columns * step;
    for (int row = 0; row < w->rows; row++) {
#define LINE(plane, k) ((plane) + (size_t)LEAST(row * step + (k), w->s.height - 1) * width)
        for (int c = 0; c < 3; c++) {
            uint8_t *restrict low = (uint8_t *)w->line, *restrict high = low + padded;
            uint8_t *restrict lows = w->lows + c * w->cells + row * columns;
            uint8_t *restrict highs = w->highs + c * w->cells + row * columns;
            memset(low, 255, width), memset(high, 0, width);
            for (int k = 0; k < step; k++) {
                const uint8_t *restrict line = LINE(w->planes[c], k);
                for (int x = 0; x < width; x++) low[x] = LEAST(low[x], line[x]), high[x] = MOST(high[x], line[x]);
            }
            for (int x = width; x < padded; x++) low[x] = low[x - 1], high[x] = high[x - 1];
            for (int x = 0; x < columns; x++) {
                uint8_t least = 255, most = 0;
                for (int k = 0; k < step; k++)
                    least = LEAST(least, low[x * step + k]), most = MOST(most, high[x * step + k]);
                lows[x] = least, highs[x] = most;
            }
        }
        float *restrict sums = w->line, *restrict squares = sums + padded;
        float *restrict guide = w->guide + row * columns, *restrict square = w->square + row * columns;
        memset(sums, 0, 2 * padded * sizeof(float));
        for (int k = 0; k < step; k++) {
            const uint16_t *restrict line = LINE(w->luma, k);
            for (int x = 0; x < width; x++) sums[x] += line[x], squares[x] += (float)line[x] * line[x];
        }
        for (int x = width; x < padded; x++) sums[x] = sums[x - 1], squares[x] = squares[x - 1];
        for (int x = 0; x < columns; x++) {
            float sum = 0, sum2 = 0;
            for (int k = 0; k < step; k++) sum += sums[x * step + k], sum2 += squares[x * step + k];
            guide[x] = sum * FINE_LEVEL / (step * step), square[x] = sum2 * FINE_LEVEL * FINE_LEVEL / (step * step);
        }
    }
}

VECTORISED static void summarise(const Work *w) {
    if (w->cell_px == 4) summarise_cells(w, 4); /* at the network's width */
    else summarise_cells(w, w->cell_px);
}

/* `widen` for whole cells of four pixels, which needs no gathering. */
VECTORISED static void widen_fourfold(const float *plane, int columns, int rows, float *wide) {
    for (int y = 0; y < rows; y++) {
        const float *restrict row = plane + y * columns;
        float *restrict out = wide + (size_t)4 * y * columns;
        out[0] = out[1] = row[0], out[4 * columns - 2] = out[4 * columns - 1] = row[columns - 1];
        for (int x = 0; x < columns - 1; x++)
            for (int k = 0; k < 4; k++) out[4 * x + 2 + k] = row[x] + (0.125f + 0.25f * k) * (row[x + 1] - row[x]);
    }
}

/* Each row of a coarse plane to the picture's width. Rows are blended later, as they are used. */
VECTORISED static void widen(const Work *w, const float *plane, int columns, int rows, float scale, float *wide) {
    int width = w->s.width, *restrict lefts = (int *)w->line;
    if (scale == 0.25f && width == 4 * columns) {
        widen_fourfold(plane, columns, rows, wide);
        return;
    }
    float *restrict shares = w->line + width;
    for (int x = 0; x < width; x++) {
        float place = place_among(x, scale, columns);
        lefts[x] = MOST(0, LEAST((int)place, columns - 2)), shares[x] = place - lefts[x];
    }
    for (int y = 0; y < rows; y++) {
        const float *restrict row = plane + y * columns, *restrict next = row + (columns > 1);
        float *restrict out = wide + (size_t)y * width;
        for (int x = 0; x < width; x++) out[x] = row[lefts[x]] + shares[x] * (next[lefts[x]] - row[lefts[x]]);
    }
}

typedef struct { const float *upper, *lower; float share; } Between;
#define BLEND(rows, x) ((rows).upper[x] + (rows).share * ((rows).lower[x] - (rows).upper[x]))

SHARED Between between(const Work *w, const float *wide, int rows, float scale, int y) {
    float place = place_among(y, scale, rows);
    const float *upper = wide + (size_t)place * w->s.width;
    Between found = {upper, (int)place < rows - 1 ? upper + w->s.width : upper, place - (int)place};
    return found;
}

/* Returns the picture's mean luma, which it comes by on the way. */
static float find_lamp(const Work *w, const float *a, const Parameters *p) {
    enum { COUNT = LAMP_CELLS * LAMP_CELLS };
    float sum = 0;
    for (int cell = 0; cell < COUNT; cell++) {
        LAMP_CELL_MEAN(w->fade[cell], w->guide[at], w->columns, w->rows, cell)
        sum += w->fade[cell];
    }
    lamp_taps(w->taps);
    convolve(w->fade, w->spare, w->line, LAMP_CELLS, LAMP_CELLS, w->taps, LAMP_RADIUS);
    for (int cell = 0; cell < COUNT; cell++) w->fade[cell] = lamp_fade(w->fade[cell], a, p);
    widen(w, w->fade, LAMP_CELLS, LAMP_CELLS, (float)LAMP_CELLS / w->s.width, w->wide_fade);
    return sum / COUNT;
}

/* He and Sun's fast guided filter: its slope and offset are smooth, so they can be found on the cells. */
VECTORISED static void find_transmission(const Work *w, const float *a, Parameters p) {
    int columns = w->columns, cells = w->cells, step = w->cell_px, radius = w->guide_radius;
    float *restrict source = w->source, *restrict product = w->product, *restrict fades = w->line;
    float *restrict guide = w->guide, *restrict square = w->square;
    for (int row = 0; row < w->rows; row++) {
        Between fade = between(w, w->wide_fade, LAMP_CELLS, (float)LAMP_CELLS / w->s.height, row * step + step / 2);
        for (int x = 0; x < columns; x++) fades[x] = BLEND(fade, LEAST(x * step + step / 2, w->s.width - 1));
        float *restrict dark = source + row * columns, *restrict unburnt = product + row * columns;
        for (int x = 0; x < columns; x++) dark[x] = unburnt[x] = 1e9f;
        for (int c = 0; c < 3; c++) {
            const uint8_t *restrict low = w->lows + c * cells + row * columns;
            const uint8_t *restrict high = w->highs + c * cells + row * columns;
            float light = a[c];
            for (int x = 0; x < columns; x++) {
                dark[x] = fminf(dark[x], LEVEL * low[x] / (light * fades[x]));
                unburnt[x] = fminf(unburnt[x], -burns_below(LEVEL * high[x], light * fades[x]));
            }
        }
    }
    erode(source, w->spare, columns, w->rows, 1), erode(product, w->spare, columns, w->rows, 1);
    for (int i = 0; i < cells; i++)
        source[i] = rough_transmission(source[i], -product[i], &p), product[i] = source[i] * guide[i];

    float span = (float)w->s.guide_px / step; /* the end cells count in part */
    for (int k = -radius; k <= radius; k++) w->taps[k + radius] = clipped((span + 1) / 2 - fabsf((float)k), 0, 1) / span;
#define MEAN(plane) convolve(plane, w->spare, w->line, columns, w->rows, w->taps, radius)
    MEAN(guide), MEAN(source), MEAN(product), MEAN(square);
    for (int i = 0; i < cells; i++)
        product[i] = guided_slope(guide[i], source[i], product[i], square[i], &p), source[i] -= product[i] * guide[i];
    MEAN(product), MEAN(source);
    widen(w, product, columns, w->rows, 1.f / step, w->wide_slope);
    widen(w, source, columns, w->rows, 1.f / step, w->wide_offset);
}

SHARED uint8_t as_byte(float x) { return (int32_t)(255 * x + 0.5f); }

VECTORISED static void dehaze_row(uint8_t *restrict b, uint8_t *restrict g, uint8_t *restrict r,
                                  const uint16_t *restrict y, Between fade, Between slope, Between offset,
                                  const float *a, float t0, int width) {
    float blue = a[0], green = a[1], red = a[2];
    for (int x = 0; x < width; x++) {
        float lit = BLEND(fade, x), inverse_t = 1 / clipped(BLEND(slope, x) * FINE_LEVEL * y[x] + BLEND(offset, x), t0, 1);
        b[x] = as_byte(dehazed(LEVEL * b[x], lit * blue, inverse_t));
        g[x] = as_byte(dehazed(LEVEL * g[x], lit * green, inverse_t));
        r[x] = as_byte(dehazed(LEVEL * r[x], lit * red, inverse_t));
    }
}

static void dehaze(const Work *w, const float *a, const Parameters *p) {
    for (int y = 0; y < w->s.height; y++) {
        size_t at = (size_t)y * w->s.width;
        dehaze_row(w->planes[0] + at, w->planes[1] + at, w->planes[2] + at, w->luma + at,
                   between(w, w->wide_fade, LAMP_CELLS, (float)LAMP_CELLS / w->s.height, y),
                   between(w, w->wide_slope, w->rows, 1.f / w->cell_px, y),
                   between(w, w->wide_offset, w->rows, 1.f / w->cell_px, y), a, p->t0, w->s.width);
    }
}

typedef struct { float mean, square, most; } Moments;

VECTORISED static Moments moments(const uint8_t *plane, size_t count) {
    enum { RUN = 1 << 15 }; /* whose squares fit in 32 bits */
    uint64_t sum = 0, square = 0;
    uint8_t most = 0;
    for (size_t start = 0; start < count; start += RUN) {
        int32_t run_sum = 0, run_square = 0;
        for (size_t i = start; i < LEAST(start + RUN, count); i++)
            run_sum += plane[i], run_square += (int16_t)plane[i] * (int16_t)plane[i], most = MOST(most, plane[i]);
        sum += run_sum, square += run_square;
    }
    Moments found = {LEVEL * sum / count, LEVEL * LEVEL * square / count, LEVEL * most};
    return found;
}

VECTORISED static void correct_colour(const Work *w, Memory *now, const Memory *past, const Parameters *p) {
    size_t count = w->pixels;
    uint8_t *restrict reds = w->planes[2];
    Moments blue = moments(w->planes[0], count), green = moments(w->planes[1], count), red = moments(reds, count);
    fit_red_curve(now, past, red.mean, red.square, green.mean, red.most, green.most, p);
    float mu = now->mu, nu = now->nu, peak = red_peak(now);
    for (size_t i = 0; i < count; i++) reds[i] = as_byte(corrected_red(LEVEL * reds[i], mu, nu, peak));
    fit_shortfalls(now, past, blue.mean, green.mean, moments(reds, count).mean, p);
    for (int c = 0; c < 3; c++) {
        box_blur(w->planes[c], w->blurred, (int32_t *)w->line, w->s.width, w->s.height, w->s.base_px / 2);
        median_of_nine(w->blurred, w->bases[c], (uint8_t *)w->line, w->s.width, w->s.height);
    }
}

VECTORISED static float find_gain(const Work *w, float blue_share, float red_share, float input_luma, Parameters p) {
    int count = w->sample_count, columns = (w->s.width - 1) / SAMPLE_STEP + 1;
    float *restrict b = w->samples, *restrict g = b + count, *restrict r = g + count, gain = 1;
    for (int y = 0, i = 0; y < w->s.height; y += SAMPLE_STEP, i += columns) {
        size_t at = (size_t)y * w->s.width;
        const uint8_t *restrict green = w->planes[1] + at, *restrict green_base = w->bases[1] + at;
        const uint8_t *restrict blue_base = w->bases[0] + at, *restrict red_base = w->bases[2] + at;
        for (int x = 0; x < columns; x++) {
            int k = SAMPLE_STEP * x;
            b[i + x] = LEVEL * compensated(blue_base[k], green[k], green_base[k], blue_share);
            g[i + x] = LEVEL * green[k];
            r[i + x] = LEVEL * compensated(red_base[k], green[k], green_base[k], red_share);
        }
    }
    for (int round = 0; round < EXPOSURE_ROUNDS; round++) {
        float sum = 0;
        for (int i = 0; i < count; i++)
            sum += luma(exposed(b[i], gain, p.shoulder), exposed(g[i], gain, p.shoulder), exposed(r[i], gain, p.shoulder));
        gain = next_gain(gain, input_luma, sum / count, &p);
    }
    return gain;
}

VECTORISED static void finish(const Work *w, uint8_t *restrict out, float blue_share, float red_share, float gain,
                              float shoulder) {
    const uint8_t *restrict green = w->planes[1], *restrict green_base = w->bases[1];
    const uint8_t *restrict blue_base = w->bases[0], *restrict red_base = w->bases[2];
    size_t count = w->pixels;
    gain *= LEVEL;
    for (size_t i = 0; i < count; i++) {
        out[3 * i] = as_byte(exposed(compensated(blue_base[i], green[i], green_base[i], blue_share), gain, shoulder));
        out[3 * i + 1] = as_byte(exposed(green[i], gain, shoulder));
        out[3 * i + 2] = as_byte(exposed(compensated(red_base[i], green[i], green_base[i], red_share), gain, shoulder));
    }
}

size_t two_step(const uint8_t *bgr, uint8_t *out, Sizes sizes, const Parameters *p, Memory *memory, char *scratch) {
    Work w = {sizes};
    size_t used = lay_out(&w, scratch);
    if (!scratch) return used;
    Memory past = *memory;
    split(bgr, w.planes[0], w.planes[1], w.planes[2], w.luma, w.pixels);
    find_light(&w, memory, &past, p);
    float a[3] = {usable_light(memory->light[0]), usable_light(memory->light[1]), usable_light(memory->light[2])};
    summarise(&w);
    float input_luma = find_lamp(&w, a, p);
    find_transmission(&w, a, *p);
    dehaze(&w, a, p);
    correct_colour(&w, memory, &past, p);
    float blue_share = p->k2 * memory->blue_shortfall, red_share = p->k1 * memory->red_shortfall;
    finish(&w, out, blue_share, red_share, find_gain(&w, blue_share, red_share, input_luma, *p), p->shoulder);
    memory->started = 1;
    return used;
}
