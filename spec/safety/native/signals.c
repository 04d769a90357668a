/* What a C extension can do to SIGURG behind Ruby's back. Specs call these through Fiddle. */
#include <signal.h>
#include <stddef.h>

static void foreign(int signal) { (void)signal; }

int take(void) { return sigaction(SIGURG, &(struct sigaction){.sa_handler = foreign, .sa_flags = SA_RESTART}, NULL); }

int reset(void) { return sigaction(SIGURG, &(struct sigaction){.sa_handler = SIG_DFL}, NULL); }

int is_taken(void) {
  struct sigaction current;
  return sigaction(SIGURG, NULL, &current) == 0 && current.sa_handler == foreign;
}

int block(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGURG);
  return pthread_sigmask(SIG_BLOCK, &set, NULL);
}
