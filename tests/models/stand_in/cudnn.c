/* A stand-in for cuDNN, in which every convolution has one plan and does nothing. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { INT64 = 3, DESCRIPTOR = 15, INT32 = 23 }; /* of cudnnBackendAttributeType_t */

size_t cudnnGetVersion(void) { return 92000; }
size_t cudnnGetCudartVersion(void) { return 13000; }
const char *cudnnGetErrorString(void) { return "an error of the stand-in"; }

int cudnnCreate(void **handle) { return *handle = malloc(1), 0; }
int cudnnBackendCreateDescriptor(int kind, void **descriptor) { return *descriptor = malloc(1), 0; }

int cudnnBackendGetAttribute(void *descriptor, int name, int type, int64_t room, int64_t *count, void *values) {
  if (count) *count = type == DESCRIPTOR && room <= 1;
  if (room && (type == INT64 || type == INT32)) memset(values, 0, type == INT64 ? 8 : 4);
  return 0;
}
