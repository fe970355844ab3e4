// Leaks blocks from each of the aligned allocators, and frees others. It prints "ready", works when it gets a line of
// input, and prints "done".
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

void *volatile block;

__attribute__((noinline)) void by_posix_memalign(void) {
    void *kept, *freed;
    if (posix_memalign(&kept, 256, 1000) || posix_memalign(&freed, 256, 500)) abort();
    block = kept;
    block = freed;
    free(block);
    // No power of two, so it fails.
    if (!posix_memalign(&kept, 3, 70)) abort();
}

__attribute__((noinline)) void by_aligned_alloc(void) { block = aligned_alloc(256, 2048); }

__attribute__((noinline)) void by_memalign(void) { block = memalign(256, 3000); }

static void skip_line(void) {
    for (int c = 0; c != EOF && c != '\n'; c = getchar()) {}
}

int main(void) {
    puts("ready");
    fflush(stdout);
    skip_line();
    by_posix_memalign();
    by_aligned_alloc();
    by_memalign();
    puts("done");
    fflush(stdout);
    skip_line();
}
