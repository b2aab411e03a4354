/* Runs the kernels at many sizes, each buffer with not a byte to spare, for a sanitiser to watch. */
#include <stdio.h>
#include <stdlib.h>

#include "native/kernels.h"

static int odd(int most) { return 3 + 2 * (rand() % most); }

int main(void) {
    Parameters p = {.95, .1, .85, .55, 0, 0, 1e-3, 0, .5, .75, 1.3, .25, 4, .9, .97, .9};
    int count = 0;
    for (; count < 300; count++) {
        int width = 1 + rand() % (count % 10 ? 40 : 700), height = 1 + rand() % (count % 3 ? 40 : 4);
        Sizes s = {count % 2 ? width : height, count % 2 ? height : width, odd(9), odd(40), odd(12)};
        size_t bytes = 3 * width * height;
        uint8_t *large = malloc(9 * bytes), *bgr = malloc(bytes), *out = malloc(bytes);
        char *scratch = malloc(two_step(NULL, NULL, s, NULL, NULL, NULL));
        Memory memory = {0};
        for (size_t i = 0; i < 9 * bytes; i++) large[i] = rand();
        shrink_to_third(large, bgr, s.width, s.height);
        two_step(bgr, out, s, &p, &memory, scratch);
        free(large), free(bgr), free(out), free(scratch);
    }
    printf("%d sizes\n", count);
}
