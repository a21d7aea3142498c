// What the two timed programs share, so that both sides are measured by the same code.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

struct Tensor {
  void* data;
  std::size_t bytes;
};

// Fills the inputs from FOLDER/in0, in1, ..., calls once, and writes the outputs to FOLDER/out0, out1, ....
// Then prints the microseconds that a call takes in the fastest of many 2 ms windows.
template <class Call>
int check_and_time(const std::string& folder, const std::vector<Tensor>& inputs,
                   const std::vector<Tensor>& outputs, Call call) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    std::ifstream file(folder + "/in" + std::to_string(i), std::ios::binary);
    if (!file.read(static_cast<char*>(inputs[i].data), static_cast<std::streamsize>(inputs[i].bytes)))
      return 1;
  }
  if (!call()) return 1;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::ofstream(folder + "/out" + std::to_string(i), std::ios::binary)
        .write(static_cast<const char*>(outputs[i].data), static_cast<std::streamsize>(outputs[i].bytes));
  }

  const auto window = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  };
  int calls = 1;
  while (window(calls) < 2000) calls *= 2;
  double fastest = window(calls);
  for (int i = 0; i < 100; ++i) fastest = std::min(fastest, window(calls));
  std::printf("%f\n", fastest / calls);
  return 0;
}
