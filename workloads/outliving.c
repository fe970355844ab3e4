// Ends its first thread. Another then works for 50 ms of CPU time, prints "ready", and for each line of input works
// again and prints "done".
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static pthread_t first;

__attribute__((noinline)) void outlive(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) {
        for (volatile int round = 0; round < 200000; round++) {}
    }
}

static void *work(void *nothing) {
    char line[64];
    pthread_join(first, NULL);
    const char *news = "ready";
    do {
        outlive();
        puts(news);
        fflush(stdout);
        news = "done";
    } while (fgets(line, sizeof line, stdin));
    return nothing;
}

int main(void) {
    pthread_t other;
    first = pthread_self();
    pthread_create(&other, NULL, work, NULL);
    pthread_exit(NULL);
}
