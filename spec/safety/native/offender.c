/* For LD_PRELOAD. Runs a SIGURG handler that does what a handler must not, to show that handler_watch.c sees it. */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void offend(int signal) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  void *volatile memory = malloc(signal);
  int word = 0;
  free(memory);
  pthread_mutex_lock(&lock);
  pthread_mutex_unlock(&lock);
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL);
}

__attribute__((constructor)) static void run(void) {
  sigaction(SIGURG, &(struct sigaction){.sa_handler = offend}, NULL);
  raise(SIGURG);
}
