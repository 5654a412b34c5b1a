// Runs a program on zeros, on the main thread and on another. It opens the
// library with dlopen, as Python does, which is when most can go wrong.
//   c_host LIBRARY FILE.thunk CORES

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "thunkrt/thunkrt.h"

enum { kFailed = 2, kNotStarted = 127, kMaxPorts = 16 };

static void* library;
static int cores;

// These replace glibc's, so that the library sees a machine of any size.
long sysconf(int name) {
  extern long __sysconf(int);
  return name == _SC_NPROCESSORS_ONLN ? cores : __sysconf(name);
}
int sched_getaffinity(pid_t process, size_t size, cpu_set_t* set) {
  (void)process;
  CPU_ZERO_S(size, set);
  for (int core = 0; core < cores; ++core) CPU_SET_S(core, size, set);
  return 0;
}

#define CALL(name, ...) ((__typeof__(name)*)dlsym(library, #name))(__VA_ARGS__)

static void Fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(kFailed);
}

static void Check(thunkrt_error* error) {
  if (error == NULL) return;
  if (CALL(thunkrt_error_code, error) != THUNKRT_RESOURCE_EXHAUSTED) {
    fprintf(stderr, "the wrong code for: ");
  }
  Fail(CALL(thunkrt_error_message, error));
}

static void Allocate(const thunkrt_port* const* ports, size_t count,
                     thunkrt_buffer* buffers) {
  if (count > kMaxPorts) Fail("too many ports");
  for (size_t i = 0; i < count; ++i) {
    buffers[i] = (thunkrt_buffer){calloc(1, ports[i]->size), ports[i]->size,
                                  ports[i]->type};
    if (buffers[i].data == NULL) Fail("the host is out of memory");
  }
}

static void* Run(void* executable) {
  const thunkrt_entry* entry = CALL(thunkrt_executable_entry, executable);
  thunkrt_buffer parameters[kMaxPorts];
  thunkrt_buffer results[kMaxPorts];
  Allocate(entry->parameters, entry->num_parameters, parameters);
  Allocate(entry->results, entry->num_results, results);
  thunkrt_context* context;
  Check(CALL(thunkrt_context_create, executable, NULL, &context));
  Check(CALL(thunkrt_context_run, context, parameters, entry->num_parameters,
             results, entry->num_results, NULL));
  printf("%g\n", *(const float*)results[0].data);
  CALL(thunkrt_context_destroy, context);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 4) Fail("usage: c_host LIBRARY FILE.thunk CORES");
  cores = (int)strtol(argv[3], NULL, 10);
  library = dlopen(argv[1], RTLD_NOW);
  if (library == NULL) return kNotStarted;
  fputs("started\n", stderr);
  thunkrt_program* program;
  thunkrt_executable* executable;
  Check(CALL(thunkrt_program_load, NULL, argv[2], NULL, &program));
  Check(CALL(thunkrt_program_prepare, program, NULL, NULL, &executable));
  Run(executable);
  pthread_t other;
  if (pthread_create(&other, NULL, Run, executable) == 0) {
    pthread_join(other, NULL);
  }
  CALL(thunkrt_executable_destroy, executable);
  CALL(thunkrt_program_destroy, program);
  return 0;
}
