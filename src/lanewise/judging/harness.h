// Follows adapter.h, and makes a program of a candidate, for the simulator.
// Arguments: a folder, how often to call, the number of inputs and of outputs, each array's bytes,
// and solve's numbers. Array N is in the folder's file N, and the last call's time goes in `time`.
#undef main
#include <stdio.h>
#include <stdlib.h>

static FILE* lanewise_open(const char* folder, int array, const char* mode) {
  char path[4200];
  if (array < 0) snprintf(path, sizeof path, "%s/time", folder);
  else snprintf(path, sizeof path, "%s/%d", folder, array);
  return fopen(path, mode);
}

int main(int argc, char** argv) {
  const char* folder = argv[1];
  const int calls = atoi(argv[2]), inputs = atoi(argv[3]), count = inputs + atoi(argv[4]);
  char** sizes = argv + 5;
  auto* arrays = new LanewiseArray[count];
  auto* numbers = new double[argc];
  for (int at = 5 + count; at < argc; ++at) numbers[at - 5 - count] = atof(argv[at]);

  for (int at = 0; at < count; ++at) {
    size_t bytes = atoll(sizes[at]);
    (void)LANEWISE_API(Malloc)(&arrays[at].address, bytes);
    void* staged = malloc(bytes);
    if (at < inputs) {
      if (fread(staged, 1, bytes, lanewise_open(folder, at, "rb")) != bytes) return 1;
      (void)LANEWISE_API(Memcpy)(arrays[at].address, staged, bytes, LANEWISE_API(MemcpyDefault));
    } else {
      (void)LANEWISE_API(Memset)(arrays[at].address, 0xff, bytes);  // NaN, in every type
    }
    free(staged);
  }

  LANEWISE_API(Event_t) start, stop;
  (void)LANEWISE_API(EventCreate)(&start);
  (void)LANEWISE_API(EventCreate)(&stop);
  for (int call = 0; call < calls; ++call) {
    (void)LANEWISE_API(EventRecord)(start);
    if (lanewise_solve(arrays, numbers) || LANEWISE_API(DeviceSynchronize)()) return 1;
    (void)LANEWISE_API(EventRecord)(stop);
  }

  for (int at = inputs; at < count; ++at) {
    size_t bytes = atoll(sizes[at]);
    void* staged = malloc(bytes);
    (void)LANEWISE_API(Memcpy)(staged, arrays[at].address, bytes, LANEWISE_API(MemcpyDefault));
    fwrite(staged, 1, bytes, lanewise_open(folder, at, "wb"));
    free(staged);
  }
  float time_ms = 0;
  (void)LANEWISE_API(EventSynchronize)(stop);
  (void)LANEWISE_API(EventElapsedTime)(&time_ms, start, stop);
  fprintf(lanewise_open(folder, -1, "w"), "%.9g", time_ms * 1000);
  return 0;
}
