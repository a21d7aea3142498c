/* Runs the model "net" on requests from standard input. It uses no C library, so that clang alone can build
 * it for aarch64 and ppc64le. A request is three lists, each after its length, in 64-bit words: the run-time
 * sizes; each input's size in bytes and its contents; and each output's size in bytes. The outputs go to
 * standard output. The exit status is the greatest that net_run gave. */
#include <stddef.h>
#include <stdint.h>

size_t net_state_bytes(void);
void net_init_state(void* state, uint64_t seed);
size_t net_scratch_bytes(const int64_t* dims);
int net_run(const int64_t* dims, const void* const* inputs, void* const* outputs, void* state, void* scratch);

#ifdef __aarch64__
enum { kRead = 63, kWrite = 64, kExit = 93 };

static long system_call(long number, long a, void* b, long c) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = (long)b,
                   x2 __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}
#else
enum { kRead = 3, kWrite = 4, kExit = 1 };

static long system_call(long number, long a, void* b, long c) {
  register long r0 __asm__("r0") = number, r3 __asm__("r3") = a, r4 __asm__("r4") = (long)b,
                   r5 __asm__("r5") = c;
  __asm__ volatile("sc; bns+ 1f; neg 3, 3; 1:"
                   : "+r"(r0), "+r"(r3), "+r"(r4), "+r"(r5)
                   :
                   : "memory", "cr0", "ctr", "xer", "r6", "r7", "r8", "r9", "r10", "r11", "r12");
  return r3;
}
#endif

enum { kShortTransfer = 10, kOutOfMemory = 11 };

static _Alignas(64) char memory[1 << 28];
static size_t used;

static void leave(long status) { system_call(kExit, status, 0, 0); }

/* Full of NaN. */
static void* allocate(size_t bytes) {
  uint64_t* block = (uint64_t*)(memory + used);
  const size_t whole_lines = (bytes + 63) / 64 * 64;
  used += whole_lines;
  if (used > sizeof memory) leave(kOutOfMemory);
  for (size_t i = 0; i < whole_lines / 8; ++i) block[i] = UINT64_MAX;
  return block;
}

static void transfer(long call, void* data, int64_t bytes) {
  for (long done = 0, step; done < bytes; done += step) {
    step = system_call(call, call == kRead ? 0 : 1, (char*)data + done, bytes - done);
    if (step <= 0) leave(kShortTransfer);
  }
}

static int64_t read_word(void) {
  int64_t word;
  transfer(kRead, &word, sizeof word);
  return word;
}

static int serve(void) {
  used = 0;
  const int64_t dim_count = read_word();
  int64_t* dims = allocate(8 * dim_count);
  transfer(kRead, dims, 8 * dim_count);

  const int64_t input_count = read_word();
  void** inputs = allocate(8 * input_count);
  for (int64_t i = 0; i < input_count; ++i) {
    const int64_t bytes = read_word();
    transfer(kRead, inputs[i] = allocate(bytes), bytes);
  }

  const int64_t output_count = read_word();
  void** outputs = allocate(8 * output_count);
  int64_t* output_bytes = allocate(8 * output_count);
  for (int64_t i = 0; i < output_count; ++i) outputs[i] = allocate(output_bytes[i] = read_word());

  void* state = allocate(net_state_bytes());
  net_init_state(state, 0);
  const int status =
      net_run(dims, (const void* const*)inputs, outputs, state, allocate(net_scratch_bytes(dims)));
  if (status > 1) leave(status);
  for (int64_t i = 0; i < output_count; ++i) transfer(kWrite, outputs[i], output_bytes[i]);
  return status;
}

/* The number of requests comes first. */
void _start(void) {
  int status = 0;
  for (int64_t left = read_word(); left > 0; --left) status |= serve();
  leave(status);
}
