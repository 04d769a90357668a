// A library that uses every way to allocate, and checks what it is given. Each function returns 0 if all was well.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile last;
// As libxml2 and libcurl do, it keeps the allocator in variables.
void *(*volatile allocate)(size_t) = malloc;
void (*volatile release)(void *) = free;

static char *volatile growing;
static size_t grown;

// Leaks `size` bytes in one of seven ways.
int leak(int way, size_t size) {
  void *block = NULL;
  char text[size < 100000 ? size : 1];
  switch (way) {
    case 0: block = malloc(size); break;
    case 1: block = calloc(size / 4, 4); break;
    case 2: block = realloc(last = malloc(8), size); break;
    case 3: if (posix_memalign(&block, 64, size)) return 1; break;
    case 4: block = aligned_alloc(64, size); break;
    case 5: block = allocate(size); break;
    case 6: memset(text, 'x', sizeof text), text[sizeof text - 1] = 0, block = strdup(text); break;
  }
  return !(last = block);
}

int leak_many(int count, size_t size) {
  while (count--) last = malloc(size);
  return 0;
}

int give_back(int way, size_t size) {
  if (leak(way, size)) return 1;
  way % 2 ? free(last) : release(last);
  return 0;
}

// Resizes one block by steps that are far smaller than a page.
int resize(int steps, long step) {
  while (steps--) {
    if (!(growing = realloc(growing, grown += step))) return 1;
  }
  return 0;
}

// A call that fails must leave the old block and the allocator's errno, and one that succeeds must not have us change errno.
int fail(int unused, size_t size) {
  volatile size_t huge = SIZE_MAX / 2 - 4096;
  char *volatile block = malloc(size);
  memset(block, 7, size);
  // jemalloc 5.3 leaves errno alone here, so the allocator is first asked directly.
  void *(*direct)(void *, size_t) = dlsym(RTLD_DEFAULT, "realloc");
  errno = 0;
  int expected = direct(block, huge) ? -1 : errno;
  errno = 0;
  if ((last = realloc(block, huge)) || errno != expected || block[size - 1] != 7) return 1;
  errno = 0;
  if ((last = malloc(huge)) || errno != ENOMEM) return 2;
  if ((last = calloc(huge, 16))) return 3;
  void *untouched = &untouched;
  if (posix_memalign(&untouched, 3, size) != EINVAL) return 4;
  errno = 4242;
  free(block);
  return errno == ENOMEM || errno == EAGAIN || errno == EINTR ? 5 : 0;
}

// Blocks pass from thread to thread through these places, so that one frees what another has allocated.
static char *places[64];

static void *churn(void *argument) {
  unsigned seed = (uintptr_t)argument;
  for (int round = 0; round < 300; round++) {
    size_t size = 16 + rand_r(&seed) % (round % 50 ? 3000 : 300000);
    char *block = __atomic_exchange_n(&places[rand_r(&seed) % 64], NULL, __ATOMIC_ACQ_REL);
    if (block && memcmp(block, "intact", 7)) return block;
    if (!block || round % 3 == 0) {
      free(block);
      strcpy(block = round % 2 ? malloc(size) : memalign(32, size), "intact");
    } else {
      block = realloc(block, size);
    }
    free(__atomic_exchange_n(&places[rand_r(&seed) % 64], block, __ATOMIC_ACQ_REL));
  }
  return NULL;
}

// Churns on the calling thread, and on threads with small stacks that Ruby does not know.
int churn_in_threads(int count, size_t seed) {
  pthread_t threads[count];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 << 10);
  for (int at = 0; at < count; at++) {
    if (pthread_create(&threads[at], &small, churn, (void *)(seed + at))) return 1;
  }
  void *damaged = churn((void *)~seed), *found;
  for (int at = 0; at < count; at++) {
    pthread_join(threads[at], &found);
    damaged = damaged ? damaged : found;
  }
  return damaged ? 2 : 0;
}

// Forks behind Ruby's back, and allocates in the child.
int churn_in_child(int unused, size_t seed) {
  int status;
  pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(churn((void *)seed) != NULL);
  }
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return 1;
  }
  return status;
}
