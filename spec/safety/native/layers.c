// C functions that call one another and burn CPU time, for native frames.
#include <time.h>

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

static __attribute__((noinline)) int inner(int milliseconds) {
  volatile int sum = 0;
  for (double finish = cpu_seconds() + milliseconds / 1e3; cpu_seconds() < finish;) {
    // On a shared core, a thread that reads its CPU clock often runs between the kernel's ticks and is not sampled.
    for (int step = 0; step < (milliseconds < 50 ? 100000 : 4000000); step++) sum ^= step;
  }
  return milliseconds;
}

__attribute__((noinline)) int outer(int milliseconds, int depth) {
  volatile int result = depth > 0 ? outer(milliseconds, depth - 1) : inner(milliseconds);
  return result;
}
