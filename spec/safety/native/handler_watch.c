/*
 * For LD_PRELOAD. Wraps whatever handler is installed for SIGURG, and reports at exit how often it ran and which
 * calls it made that can allocate or block. Rust's locks wait through syscall(SYS_futex), so that is watched too.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

typedef void (*handler)(int, siginfo_t *, void *);
typedef long (*function)(long, long, long, long, long, long, long);

/* The allocator is reached by its other name, since dlsym itself allocates. */
#define ALLOCATOR(X) X(malloc) X(calloc) X(realloc) X(free) X(memalign)
#define OTHERS(X)                                                                                                      \
  X(posix_memalign) X(aligned_alloc) X(mmap) X(mmap64) X(munmap) X(mremap) X(pthread_create) X(pthread_mutex_lock)     \
  X(pthread_rwlock_rdlock) X(pthread_rwlock_wrlock) X(pthread_cond_wait) X(pthread_cond_timedwait) X(sem_wait)         \
  X(sched_yield) X(nanosleep) X(clock_nanosleep) X(poll) X(read) X(write)

#define INDEX(name) call_##name,
#define NAME(name) #name,
enum { ALLOCATOR(INDEX) OTHERS(INDEX) call_futex, CALLS };
static const char *names[] = {ALLOCATOR(NAME) OTHERS(NAME) "futex"};

static __thread int in_handler __attribute__((tls_model("initial-exec")));
static _Atomic long ticks, calls[CALLS];
static handler wrapped;

#define PARAMETERS long a, long b, long c, long d, long e, long f, long g
#define FORWARD(name, index, counts, find)                                                                             \
  long watch_##name(PARAMETERS) __asm__(#name);                                                                        \
  long watch_##name(PARAMETERS) {                                                                                      \
    static function real;                                                                                              \
    if (in_handler && (counts)) calls[index]++;                                                                        \
    if (!real) real = (function)find;                                                                                  \
    return real(a, b, c, d, e, f, g);                                                                                  \
  }
#define WATCH_ALLOCATOR(name) extern long __libc_##name(PARAMETERS); FORWARD(name, call_##name, 1, __libc_##name)
#define WATCH_OTHER(name) FORWARD(name, call_##name, 1, dlsym(RTLD_NEXT, #name))

ALLOCATOR(WATCH_ALLOCATOR)
OTHERS(WATCH_OTHER)
/* Waking a waiter (operation 1) does not block. */
FORWARD(syscall, call_futex, a == SYS_futex && (c & 0x7f) != 1, dlsym(RTLD_NEXT, "syscall"))

static void watched(int signal, siginfo_t *info, void *context) {
  in_handler = 1;
  wrapped(signal, info, context);
  in_handler = 0;
  ticks++;
}

/* Callers go on seeing their own handler. */
int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
  int (*real)(int, const struct sigaction *, struct sigaction *) = dlsym(RTLD_NEXT, "sigaction");
  handler before = wrapped;
  struct sigaction copy;
  if (signal == SIGURG && action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
    copy = *action;
    wrapped = copy.sa_sigaction;
    copy.sa_sigaction = watched;
    action = &copy;
  }
  int result = real(signal, action, old);
  if (result == 0 && old && old->sa_sigaction == watched) old->sa_sigaction = before;
  return result;
}

__attribute__((constructor)) static void find_syscall_early(void) { watch_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0); }

__attribute__((destructor)) static void report(void) {
  printf("{\"ticks\": %ld", ticks);
  for (int call = 0; call < CALLS; call++) {
    if (calls[call]) printf(", \"%s\": %ld", names[call], calls[call]);
  }
  printf("}\n");
}
