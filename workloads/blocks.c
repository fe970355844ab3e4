/* For each line of input, "keep" allocates a block, "release" frees it, and "flood" calls the allocator very often. */
#pragma GCC optimize("no-omit-frame-pointer", "no-optimize-sibling-calls")
#include <stdio.h>
#include <stdlib.h>

static void *volatile kept, *volatile brief;

__attribute__((noinline)) static void keep(void) { kept = malloc(1 << 16); }

__attribute__((noinline)) static void flood(void) {
    for (int i = 0; i < 5000; i++) free(brief = malloc(100));
}

int main(void) {
    char line[16];
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    while (fgets(line, sizeof line, stdin)) {
        if (line[0] == 'k') keep();
        if (line[0] == 'f') flood();
        if (line[0] == 'r') free(kept);
        puts("done");
    }
}
