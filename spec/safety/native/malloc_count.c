/* For LD_PRELOAD. Reports at exit how often the main thread has asked the allocator for memory. */
#include <stddef.h>
#include <stdio.h>

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

static __thread long calls __attribute__((tls_model("initial-exec")));

void *malloc(size_t size) { return calls++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return calls++, __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return calls++, __libc_realloc(block, size); }

__attribute__((destructor)) static void report(void) { printf("{\"mallocs\": %ld}\n", calls); }
