/* Runs two pieces of generated code at one address in turn, and tells of them in a jitdump file. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __aarch64__
/* top: subs x0, x0, #1; b.ne top; ret */
static const uint32_t COUNT_DOWN[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
/* top: dec rdi; jnz top; ret */
static const uint8_t COUNT_DOWN[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

int main(void) {
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    int file = open(path, O_CREAT | O_RDWR, 0600);
    struct { uint32_t magic, version, size, machine, pad, pid; uint64_t time, flags; } header = {
        0x4a695444, 1, sizeof header, 0, 0, getpid(), now(), 0};
    if (write(file, &header, sizeof header) < 0) return 1;
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, COUNT_DOWN, sizeof COUNT_DOWN);
    __builtin___clear_cache(code, code + sizeof COUNT_DOWN);
    const char *names[] = {"void shop.Cart.first()", "void shop.Cart.second()"};
    for (int i = 0; i < 2; i++) {
        struct { uint32_t kind, size; uint64_t time; uint32_t pid, tid; uint64_t address, start, length, index; char rest[64]; } load = {
            0, sizeof load, now(), getpid(), getpid(), (uint64_t)code, (uint64_t)code, sizeof COUNT_DOWN, i, ""};
        strcpy(load.rest, names[i]);
        if (write(file, &load, sizeof load) < 0) return 1;
        ((void (*)(uint64_t))code)(300000000);
    }
    return 0;
}
