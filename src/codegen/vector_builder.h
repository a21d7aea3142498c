#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/tensor.h"
#include "target/cpu.h"

namespace llvm {
class BasicBlock;
class Function;
class Value;
}  // namespace llvm

// A thin typed layer over LLVM's IR builder. Code written against it reads like intrinsics and serves every
// vector width. Each operation is one IR instruction with IEEE semantics: nothing is reassociated or
// contracted.
namespace ingot::codegen {

class VectorBuilder;

// `lanes` elements in registers; one lane is a scalar. Where operands differ, a scalar is broadcast.
// Half types are held as their 16 bits.
struct Vec {
  VectorBuilder* builder = nullptr;
  llvm::Value* ir = nullptr;
  DType dtype = DType::F32;
  int lanes = 1;

  explicit operator bool() const { return ir != nullptr; }
  // A scalar constant of this type.
  Vec like(double value) const;
  Vec like_integer(int64_t value) const;
};
using Vecs = std::vector<Vec>;

struct Pointer {
  llvm::Value* ir = nullptr;
};

Pointer address_of(llvm::Function* function);

// Which lanes of a memory access take part: all, the first `count`, or those of a mask.
struct Lanes {
  int width = 1;
  int count = width;
  Vec mask;

  bool all() const { return count == width && !mask; }
};

// An operand of the functions below: a Vec, or a number that takes the type of the Vec beside it.
class Arg {
 public:
  Arg(const Vec& vec) : vec_(vec) {}           // NOLINT(google-explicit-constructor)
  Arg(double real) : real_(real) {}            // NOLINT(google-explicit-constructor)
  Arg(int integer) : integer_(integer) {}      // NOLINT(google-explicit-constructor)
  Arg(int64_t integer) : integer_(integer) {}  // NOLINT(google-explicit-constructor)

  const Vec& vec() const { return vec_; }
  Vec beside(const Vec& other) const {
    return vec_ ? vec_ : integer_ ? other.like_integer(*integer_) : other.like(real_);
  }

 private:
  Vec vec_;
  double real_ = 0;
  std::optional<int64_t> integer_;
};

Vec operator+(const Arg& a, const Arg& b);
Vec operator-(const Arg& a, const Arg& b);
Vec operator*(const Arg& a, const Arg& b);
// Integer division truncates, and is undefined for a zero divisor and for overflow.
Vec operator/(const Arg& a, const Arg& b);
Vec operator&(const Arg& a, const Arg& b);
Vec operator|(const Arg& a, const Arg& b);
Vec operator^(const Arg& a, const Arg& b);
// The count must be in [0, bits). A right shift is arithmetic for signed types.
Vec operator<<(const Arg& a, const Arg& b);
Vec operator>>(const Arg& a, const Arg& b);
// False if either side is NaN.
Vec operator<(const Arg& a, const Arg& b);
Vec operator<=(const Arg& a, const Arg& b);
inline Vec operator>(const Arg& a, const Arg& b) { return b < a; }
inline Vec operator>=(const Arg& a, const Arg& b) { return b <= a; }
Vec equal(const Arg& a, const Arg& b);
Vec operator-(const Vec& x);
Vec operator~(const Vec& x);

Vec select(const Vec& condition, const Arg& if_true, const Arg& if_false);
// a < b ? a : b, and a > b ? a : b. One instruction on x86, and b if either is NaN.
Vec lesser(const Arg& a, const Arg& b);
Vec greater(const Arg& a, const Arg& b);
// a * b + c, rounded once if the builder fuses() and twice if not.
Vec mul_add(const Arg& a, const Arg& b, const Arg& c);
// The same for float32, rounded once on every CPU. Without the instruction it takes some twenty others.
Vec fused_mul_add(const Arg& a, const Arg& b, const Arg& c);
Vec abs(const Vec& x);
Vec copy_sign(const Arg& magnitude, const Vec& sign);
Vec sqrt(const Vec& x);
Vec pop_count(const Vec& x);
// x must not be 0.
Vec count_trailing_zeros(const Vec& x);
// Only where the Cpu has_rounding.
Vec floor_instruction(const Vec& x);
Vec round_even_instruction(const Vec& x);
// Only where the Cpu converts_halves: from float16 to float32, or back.
Vec convert_half_instruction(const Vec& x);
// From float32 to int32, with the least int32 for what does not fit.
bool has_truncating_instruction(const Vec& x);
Vec truncating_instruction(const Vec& x);
// Whether the next two serve the type of x on this CPU, at one instruction for each register.
bool has_table_instructions(const Vec& x);
// x * 2^floor(n), rounded once. An infinite n gives 0 or infinity even if x is NaN.
Vec scale_instruction(const Vec& x, const Vec& n);
// The entries named by the low five bits of 32-bit integers.
using RegisterTable = std::array<float, 32>;
Vec look_up_instruction(const RegisterTable& table, const Vec& index);
// As static_cast: a float that does not fit the integer type gives an undefined lane, which select() may
// discard. Not for half types.
Vec convert(const Vec& x, DType dtype);
Vec bits_as(const Vec& x, DType dtype);
// The element, if all lanes are one known constant.
std::optional<double> known_constant(const Vec& x);
// Whether x was made by lesser(c, y) with a constant c <= 0.
bool is_known_not_positive(const Vec& x);

Vec broadcast(const Vec& x, int lanes);
// Lane i of the result is lane order[i] of a and b laid end to end; -1 gives an undefined lane.
Vec permute(const Vec& a, const Vec& b, const std::vector<int>& order);
// The vectors end to end. Their number is a power of two.
Vec joined_vectors(const Vecs& parts);
Vec lane_of(const Vec& x, int lane);
// A scalar: whether any lane is true.
Vec any(const Vec& mask);
// An int64: how many of these masks' lanes, fewer than 32 in all, come before the first false one.
Vec count_first_true(const Vecs& masks);
// AVX2 only: the lanes of one or two vectors of eight float32 that eight int32 name.
Vec lanes_at(const Vecs& table, const Vec& places);
// As ScalarOp::MulAddHigh. A scalar `after` is added to the result at no cost.
Vec mul_add_high(Vec a, Vec b, Vec c, const Vec& after = {});
// As convert() to uint8, but quicker for four registers of int32 that were clamped to its range.
Vec to_bytes(const Vec& x);
// Adds to each int32 lane of `sums` the four products of that lane's bytes in a, unsigned, and in b, signed.
Vec dot_bytes(const Vec& sums, const Vec& a, const Vec& b);

// Appends code to one function.
class VectorBuilder {
 public:
  VectorBuilder(llvm::Function* function, const Cpu& cpu, bool reproducible);
  ~VectorBuilder();
  VectorBuilder(const VectorBuilder&) = delete;
  VectorBuilder& operator=(const VectorBuilder&) = delete;

  const Cpu& cpu() const { return cpu_; }
  // Whether every CPU must give the same bits.
  bool reproducible() const { return reproducible_; }
  bool fuses() const { return cpu_.has_fma && !reproducible_; }

  Pointer pointer_argument(int position);
  Vec argument(int position, DType dtype = DType::I64);

  Vec real(DType dtype, double value);
  Vec integer(int64_t value, DType dtype = DType::I64);
  Vec element(const Tensor& scalar);
  // start, start + step, ...
  Vec ramp(DType dtype, int lanes, int64_t start = 0, int64_t step = 1);
  // True in the lanes that take part.
  Vec mask_of(const Lanes& lanes);
  // A read-only array, shared by all functions that ask for the same contents.
  Pointer table(const Tensor& contents);
  // 64-byte aligned.
  Pointer stack_bytes(int64_t bytes);

  // Offsets count elements. Memory needs only its element's alignment, and lanes that take no part read as
  // zero.
  Pointer advance(Pointer base, DType dtype, const Arg& offset);
  Vec load(Pointer at, DType dtype, const Lanes& lanes = {});
  void store(Pointer at, const Vec& value, const Lanes& lanes = {});
  Vec gather(Pointer base, DType dtype, const Vec& offsets, const Lanes& lanes);
  void scatter(Pointer base, const Vec& offsets, const Vec& value, const Lanes& lanes);
  Pointer load_pointer(Pointer array, int position);
  void store_pointer(Pointer at, Pointer value);
  // Into the second-level cache. Any address will do.
  void prefetch(Pointer at);
  // For a word that threads race to set to the same value.
  Vec load_shared(Pointer at, DType dtype);
  void store_shared(Pointer at, const Vec& value);
  // Adds 1 to an int64 that threads count up together, and gives the old value.
  Vec increment_shared(Pointer at);

  // Conditions are scalars. Values made inside a body must leave it as its results.
  Vecs branch(const Vec& condition, const std::function<Vecs()>& if_true,
              const std::function<Vecs()>& if_false);
  void when(const Vec& condition, const std::function<void()>& body);
  Vecs loop_while(const Vecs& initial, const std::function<Vec(const Vecs&)>& condition,
                  const std::function<Vecs(const Vecs&)>& body);
  // Runs body(i, carried) for i = 0, 1, ..., count - 1.
  Vecs loop(const Vec& count, const Vecs& initial, const std::function<Vecs(const Vec&, const Vecs&)>& body);
  void loop(const Vec& count, const std::function<void(const Vec&)>& body);

  // start + counter * step for the counter of an open loop(), in a register of its own. Intel's cores split a
  // multiply-add in two if its address takes two registers.
  Pointer stepping(Pointer start, DType dtype, const Vec& counter, int64_t step);

  // Once a loop or branch has begun, straight-line code can still be added ahead of it, at a mark taken just
  // before.
  llvm::BasicBlock* mark();
  void insert_at(llvm::BasicBlock* mark, const std::function<void()>& body);

  Vec call(llvm::Function* callee, const std::vector<llvm::Value*>& arguments, DType result = DType::I32);
  // Calls a function that takes pointers and gives an int.
  Vec call_through(Pointer callee, const std::vector<Pointer>& arguments);
  // Calls one that gives nothing.
  void call_procedure(Pointer callee, const std::vector<llvm::Value*>& arguments);
  // Calls a function whose body is emitted once for each name, CPU and type. It gives the type that it takes.
  Vec call_shared(std::string_view name, const Vecs& arguments, const std::function<Vec(const Vecs&)>& body);
  // Returns a Vec's or a Pointer's value, or nothing.
  void finish(llvm::Value* result = nullptr);

  // eax, ebx, ecx and edx.
  std::array<Vec, 4> x86_cpuid(uint32_t leaf);
  Vec x86_xcr0();
  // ID_AA64ISAR0_EL1.
  Vec arm_features();
  Vec cycle_counter();

  // For the files that implement this header.
  struct Llvm;
  Llvm& llvm() { return *llvm_; }

 private:
  std::unique_ptr<Llvm> llvm_;
  const Cpu& cpu_;
  bool reproducible_;
};

}  // namespace ingot::codegen
