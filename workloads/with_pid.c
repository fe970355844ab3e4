// Usage: with_pid ID COMMAND...
// Runs a command under a chosen process id, and waits for it. Needs Linux 5.5, and root in the PID namespace.
#define _GNU_SOURCE
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
    pid_t id = atoi(words[1]);
    struct clone_args how = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&id, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &how, sizeof how);
    if (child == 0) execvp(words[2], words + 2);
    if (child <= 0) return perror("with_pid"), 1;
    return wait(NULL) < 0;
}
