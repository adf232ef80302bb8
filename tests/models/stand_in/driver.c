/* A stand-in for NVIDIA's driver, which answers only whether CUDA could start. */
#include <stdlib.h>

static int setting(const char *name, int usual) {
  const char *value = getenv(name);
  return value ? atoi(value) : usual;
}

int cuInit(unsigned flags) { return setting("STAND_IN_INIT_STATUS", 0); }

int cuDriverGetVersion(int *version) {
  *version = setting("STAND_IN_DRIVER_VERSION", 99000);
  return 0;
}
