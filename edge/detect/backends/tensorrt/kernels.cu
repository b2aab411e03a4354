/* From an uploaded frame to the engine's input, and from its output to the rows that are worth a download. */
#include "../../../enhance/two_step/kernels.cuh"

enum { PAD_LEVEL = 114 };

/* What comes back. Rows follow it, each its index and then its values. */
struct Found {
    Memory memory;
    int count, broken;
};

/* What goes up, with the frame's bytes behind it. job.py mirrors it, and checks the sizes below. */
struct Job {
    Picture picture;
    float *input;
    const float *output;
    Found *found;
    int frame_width, frame_height, input_width, input_height, boxes, values;
    float threshold;
};

static_assert(sizeof(Job) == JOB_BYTES && sizeof(Found) == FOUND_BYTES && sizeof(Sums) <= SUMS_BYTES, "see job.py");

/* OpenCV's INTER_AREA in whole numbers, since dehazing would multiply a difference of one level. */
KERNEL shrink(const Job *job, int) {
    const Picture *f = &job->picture;
    if (THREAD >= pixels_of(f)) return;
    /* Lengths are in units of which a pixel of the frame has `f->s.width`, or its height. */
    int across = job->frame_width, down = job->frame_height, width = f->s.width, height = f->s.height;
    int left = THREAD % width * across, top = THREAD / width * down;
    unsigned long long sums[3] = {0}, whole = (unsigned long long)across * down;
    for (int y = top / height; y * height < top + down; y++) {
        const unsigned char *row = (const unsigned char *)(job + 1) + (size_t)3 * y * across;
        unsigned parts[3] = {0}, tall = LEAST((y + 1) * height, top + down) - MOST(y * height, top);
        for (int x = left / width; x * width < left + across; x++)
            for (int c = 0; c < 3; c++)
                parts[c] += row[3 * x + c] * (LEAST((x + 1) * width, left + across) - MOST(x * width, left));
        for (int c = 0; c < 3; c++) sums[c] += (unsigned long long)parts[c] * tall;
    }
    unsigned char levels[3];
    for (int c = 0; c < 3; c++) {
        unsigned level = (2 * sums[c] + whole) / (2 * whole);
        /* It rounds a tie to even, unless it is halving. */
        bool tie = 2 * sums[c] + whole == 2 * whole * level && !(across == 2 * width && down == 2 * height);
        levels[c] = tie ? level & ~1u : level;
    }
    f->bytes[THREAD] = make_uchar4(levels[0], levels[1], levels[2], 0);
}

KERNEL letterbox(const Job *job, int) {
    const Picture *f = &job->picture;
    int plane = job->input_width * job->input_height;
    if (THREAD >= plane) return;
    int x = THREAD % job->input_width - (job->input_width - f->s.width) / 2;
    int y = THREAD / job->input_width - (job->input_height - f->s.height) / 2;
    bool inside = x >= 0 && x < f->s.width && y >= 0 && y < f->s.height;
    uchar4 v = inside ? f->bytes[y * f->s.width + x] : make_uchar4(PAD_LEVEL, PAD_LEVEL, PAD_LEVEL, 0);
    job->input[THREAD] = v.z / 255.f, job->input[plane + THREAD] = v.y / 255.f, job->input[2 * plane + THREAD] = v.x / 255.f;
}

KERNEL keep_strongest(const Job *job, int) {
    if (THREAD >= job->boxes) return;
    const float *row = job->output + THREAD * job->values;
    bool strong = false;
    for (int k = 0; k < job->values; k++) {
        if (!isfinite(row[k])) atomicMax(&job->found->broken, 1);
        strong |= k >= 4 && row[k] >= job->threshold;
    }
    if (!strong) return;
    float *kept = (float *)(job->found + 1) + atomicAdd(&job->found->count, 1) * (1 + job->values);
    kept[0] = THREAD;
    for (int k = 0; k < job->values; k++) kept[1 + k] = row[k];
}
