/* Preloaded, it reports each SIGSEGV that Ruby handles on any thread but the main one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef void (*handler)(int, siginfo_t *, void *);

static volatile handler of_ruby;

static void watch(int number, siginfo_t *info, void *context) {
  static const char report[] = "a fault on another thread\n";
  if (syscall(SYS_gettid) != getpid() && write(2, report, sizeof report - 1) < 0) _exit(1);
  of_ruby(number, info, context);
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  static int (*real)(int, const struct sigaction *, struct sigaction *);
  if (!real) real = dlsym(RTLD_NEXT, "sigaction");
  handler earlier = of_ruby;
  struct sigaction watched;
  if (number == SIGSEGV && action && action->sa_flags & SA_SIGINFO) {
    watched = *action;
    of_ruby = watched.sa_sigaction;
    watched.sa_sigaction = watch;
    action = &watched;
  }
  int result = real(number, action, old);
  if (old && old->sa_sigaction == watch) old->sa_sigaction = earlier;
  return result;
}
