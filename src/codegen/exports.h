#pragma once

#include "abi/interface.h"
#include "codegen/dim_emitter.h"
#include "codegen/module.h"
#include "loops/program.h"

// What the functions of the C interface have in common.
namespace ingot::codegen {

template <class T>
constexpr Slot kSlotOf = std::is_void_v<T>        ? Slot::Void
                         : std::is_pointer_v<T>   ? Slot::Pointer
                         : std::is_same_v<T, int> ? Slot::I32
                                                  : Slot::I64;

template <class Result, class... Parameters>
FunctionSpec exported(const abi::Function<Result(Parameters...)>& function, std::string_view model,
                      const Cpu& cpu) {
  return {function.symbol(model), kSlotOf<Result>, {kSlotOf<Parameters>...}, cpu, true};
}

// Constant text, with a NUL at its end.
Pointer text_constant(VectorBuilder& builder, const std::string& text);

// Binds each of the program's axes to its entry in the array `dims`.
void bind_axes(const loops::Program& program, Pointer array, VectorBuilder& builder, DimEmitter& dims);

// Whether the program takes the sizes that are bound, and its tensors and that scratch can be addressed.
Vec sizes_are_valid(const loops::Program& program, const Dim& scratch_bytes, VectorBuilder& builder,
                    DimEmitter& dims);

// Binds the sizes from data that `size` has to what a call has recorded.
void bind_measured(const loops::Program& program, const Dim& size, Pointer record, VectorBuilder& builder,
                   DimEmitter& dims);

// What a Measured step does with its count.
void with_measured(const Dim& axis, const Vec& count, DimEmitter& dims, const std::function<void()>& body);

}  // namespace ingot::codegen
