/* For LD_PRELOAD. Reads freed memory, to show that the memcheck spec sees it. */
#include <stdlib.h>

__attribute__((constructor)) void read_freed(void) {
  volatile char *volatile memory = malloc(1);
  free((void *)memory);
  (void)*memory;
}
