/*
 * A program that notices when it is disturbed. It retries no call and counts every signal.
 *
 * It prints "ready". For each line of input it waits until all its threads have made progress, and prints "faults N".
 */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_NANOS = 100000 };
static atomic_long faults, handled;
static atomic_long progress[3];

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void expect(int holds, const char *what) {
    if (!holds && faults++ < 10) perror(what);
}

__attribute__((noinline)) static void work(long nanos) {
    for (long end = now() + nanos; now() < end;) {}
}

static void *polling(void *unused) {
    pthread_setname_np(pthread_self(), "polling");
    int poll = epoll_create1(0);
    for (struct epoll_event event;; progress[0]++) {
        work(WAIT_NANOS);
        long start = now();
        expect(epoll_wait(poll, &event, 1, 1) == 0 && now() - start >= 1000000, "epoll_wait");
    }
    return unused;
}

static void *receiving(void *unused) {
    pthread_setname_np(pthread_self(), "receiving");
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 1}, sizeof(struct timeval));
    for (char byte;; progress[1]++) {
        work(WAIT_NANOS);
        expect(recv(ends[0], &byte, 1, 0) == -1 && errno == EAGAIN, "recv");
        work(WAIT_NANOS);
        long start = now();
        expect(nanosleep(&(struct timespec){.tv_nsec = WAIT_NANOS}, 0) == 0 && now() - start >= WAIT_NANOS, "nanosleep");
    }
    return unused;
}

static void handle(int number, siginfo_t *info, void *context) {
    (void)number, (void)context;
    handled += info->si_value.sival_int;
}

static void *signalling(void *unused) {
    pthread_setname_np(pthread_self(), "signalling");
    for (long sent = 7;; sent += 7, progress[2]++) {
        pthread_sigqueue(pthread_self(), SIGRTMIN + 1, (union sigval){.sival_int = 7});
        expect(handled == sent, "a signal");
        sent = handled;
    }
    return unused;
}

int main(void) {
    sigaction(SIGRTMIN + 1, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO}, 0);
    void *(*bodies[])(void *) = {polling, receiving, signalling};
    pthread_t thread;
    for (int i = 0; i < 3; i++) pthread_create(&thread, 0, bodies[i], 0);
    setlinebuf(stdout);
    char line[64];
    for (int is_first = 1; is_first || fgets(line, sizeof line, stdin); is_first = 0) {
        for (int i = 0; i < 3; i++)
            for (long seen = progress[i]; progress[i] == seen;) usleep(100);
        is_first ? puts("ready") : printf("faults %ld\n", faults);
    }
    return 0;
}
