/* Has the section and the symbols of a native image, but not its tables. */

#include <stdio.h>

__attribute__((section(".svm_heap"), used)) static char heap[1 << 16] = {1};

static volatile long sink;

/* The assembler keeps no symbol that starts like the first. */
static void nameless(void) __asm__(".Lnameless");
static void total(void) __asm__("Cart_total_2229f71beb070810714398b86e0fa67f8f652549");
static void checkout(void) __asm__("_ZN9shop.Till8checkoutEJvv");

/* The symbol of an entry point has no size, and other methods follow it. */
__asm__(".text\n"
        ".skip 1 << 20\n"
        ".globl IsolateEnterStub__Shop__open__uK6dOowHFa4AxUSMgXey3I\n"
        ".type IsolateEnterStub__Shop__open__uK6dOowHFa4AxUSMgXey3I, @function\n"
        "IsolateEnterStub__Shop__open__uK6dOowHFa4AxUSMgXey3I: ret\n");

static void nameless(void) {
    for (int i = 0; i < 1000000; i++) sink += i;
}

static void total(void) {
    for (;;) nameless();
}

static void checkout(void) {
    total();
}

int main(void) {
    puts("ready");
    fflush(stdout);
    checkout();
}
