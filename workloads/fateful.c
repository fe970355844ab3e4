// What Fateful.java cannot do in Java: run another program in its place, and turn its own memory into garbage.
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST = 4096, MOST_PAGES = 1 << 17, PAGE = 4096 };

// An address in each mapping that has to stay as it is: the stacks, the threads' own storage and this library's data.
static uintptr_t spared[MOST];
static atomic_int spared_count, frozen;
static uint64_t *pages[MOST_PAGES];
static int page_count;
static uint64_t state;

void Java_Fateful_exec(void *env, void *class) { execlp("cat", "cat", NULL); }

static void spare_this_thread(void) {
    spared[spared_count++] = (uintptr_t)__builtin_frame_address(0);
    spared[spared_count++] = (uintptr_t)pthread_self();
}

// Never returns, so that no garbage is ever run. A thread that was busy stays so, to be sampled.
static void freeze(int signal) {
    spare_this_thread();
    frozen++;
    for (;;) syscall(signal == SIGUSR1 ? SYS_ppoll : SYS_sched_yield, 0, 0, 0, 0);
}

static int freeze_others(void) {
    int tids[MOST / 4], signals[MOST / 4], count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        char path[300], name[16] = "";
        int tid = atoi(task->d_name);
        snprintf(path, sizeof path, "/proc/self/task/%d/comm", tid);
        FILE *file = tid == 0 || tid == syscall(SYS_gettid) ? NULL : fopen(path, "r");
        if (!file) continue;
        signals[count] = fgets(name, sizeof name, file) && strncmp(name, "busy", 4) == 0 ? SIGURG : SIGUSR1;
        tids[count++] = tid;
        fclose(file);
    }
    signal(SIGUSR1, freeze), signal(SIGURG, freeze);
    int sent = 0;
    while (count--) sent += syscall(SYS_tgkill, getpid(), tids[count], signals[count]) == 0;
    return sent;
}

// The touched pages of the JVM's class archive, its counter file and everything that has no file; and if asked, those of
// its library, whose tables describe all the others.
static void find_pages(FILE *maps, int with_tables) {
    for (char line[1024]; fgets(line, sizeof line, maps);) {
        char *rest;
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        int is_data = !strchr(line, '/') || strstr(line, "hsperf") || strstr(line, ".jsa");
        int is_wanted = rest[2] == 'w' && (is_data || (with_tables && strstr(line, "libjvm")));
        for (int i = 0; i < spared_count; i++) is_wanted &= spared[i] < start || spared[i] >= end;
        for (unsigned char is_there; is_wanted && start < end && page_count < MOST_PAGES; start += PAGE) {
            if (mincore((void *)start, PAGE, &is_there) == 0 && is_there & 1) pages[page_count++] = (uint64_t *)start;
        }
    }
}

static uint64_t below(uint64_t limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 24) % limit;
}

static void spoil_a_word(void) {
    uint64_t *page = pages[below(page_count)], *word = page + below(PAGE / 8);
    switch (below(7)) {
        case 0: *word = 0; break;
        case 1: *word = -below(64); break;
        case 2: *word ^= 1ul << below(64); break;
        case 3: ((uint32_t *)word)[below(2)] = INT32_MAX >> below(24); break;
        case 4: *word = page[below(PAGE / 8)]; break;
        // These two make lists into circles.
        case 5: *word = (uint64_t)(word - below(40)); break;
        default: *word = (uint64_t)(pages[below(page_count)] + below(PAGE / 8));
    }
}

// Stops the JVM for good. Then it answers each line of input with an empty one, after spoiling twice as many words as
// the time before.
void Java_Fateful_scribble(void *env, void *class, int64_t seed) {
    static char buffer[BUFSIZ];
    FILE *maps = fopen("/proc/self/maps", "r");
    setvbuf(maps, buffer, _IOFBF, sizeof buffer);
    state = seed;
    spared[spared_count++] = (uintptr_t)spared, spared[spared_count++] = (uintptr_t)&state;
    spared[spared_count++] = (uintptr_t)pages, spared[spared_count++] = (uintptr_t)(pages + MOST_PAGES - 1);
    spare_this_thread();
    // A thread may end before its signal arrives.
    for (int count = freeze_others(), waited = 0; frozen < count && waited < 10000; waited++) usleep(1000);
    find_pages(maps, seed % 3 == 2);
    char end = '\n';
    for (long words = 500; syscall(SYS_write, 1, &end, 1) == 1 && syscall(SYS_read, 0, &end, 1) == 1; words *= 2) {
        for (long i = 0; i < words; i++) spoil_a_word();
    }
    syscall(SYS_exit_group, 0);
}
