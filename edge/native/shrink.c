/* 1080p is three times the network's width, and OpenCV has a fast path only for two. */
#include <string.h>

#include "kernels.h"

enum { RUN_PX = 640 };

VECTORISED void shrink_to_third(const uint8_t *bgr, uint8_t *out, int width, int height) {
    size_t stride = (size_t)9 * width;
    uint16_t columns[9 * RUN_PX];
    uint8_t means[9 * RUN_PX];
    for (int y = 0; y < height; y++)
        for (int left = 0; left < width; left += RUN_PX) {
            int count = LEAST(RUN_PX, width - left);
            const uint8_t *top = bgr + 3 * y * stride + 9 * left;
            for (int i = 0; i < 9 * count; i++) columns[i] = top[i] + top[stride + i] + top[2 * stride + i];
            /* A mean at every pixel is quicker than at every third, since it needs no shuffling. */
            for (int i = 0; i < 9 * count - 6; i++)
                means[i] = (uint16_t)(columns[i] + columns[i + 3] + columns[i + 6] + 4) / 9;
            uint8_t *row = out + 3 * ((size_t)y * width + left);
            for (int x = 0; x < count - 1; x++) memcpy(row + 3 * x, means + 9 * x, 4);
            memcpy(row + 3 * (count - 1), means + 9 * (count - 1), 3);
        }
}
