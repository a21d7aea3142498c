// XLA's convolution takes a lock as it starts up, from a library that its runtime's sources leave out.
// No other thread runs by then.
#include "absl/synchronization/mutex.h"

void absl::Mutex::Lock() {}
void absl::Mutex::Unlock() {}
