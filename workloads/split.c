/* The native method of Split.java. JNI's types are spelled out, so that it builds without a JDK's headers. */
#include <stdint.h>

__attribute__((noinline)) static uint64_t split_inner(uint64_t value, int64_t rounds) {
    for (volatile int64_t i = 0; i < rounds; i++) value = value * 2862933555777941757u + (uint64_t)i;
    return value;
}

__attribute__((noinline)) static uint64_t split_outer(int64_t rounds) {
    volatile uint64_t scratch[16] = {0};
    scratch[rounds & 15] = split_inner(scratch[3], rounds);
    return scratch[0];
}

int64_t Java_Split_spin(void *env, void *class, int64_t rounds) {
    (void)env, (void)class;
    return (int64_t)split_outer(rounds) + 1;
}
