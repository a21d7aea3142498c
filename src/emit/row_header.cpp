#include "emit/row_header.h"

#include "codegen/scalar_source.h"
#include "emit/identifiers.h"
#include "emit/walk_source.h"
#include "ir/primitives.h"
#include "loops/tidy.h"
#include "schedule/long_sums.h"
#include "support/overloaded.h"

namespace ingot {
namespace {

constexpr int64_t kMostRowWeights = 100'000;
constexpr int64_t kMostRowForestEntries = 1'000'000;
constexpr int64_t kMostRowScratchBytes = 16 << 10;
// Unrolled, a GPU's thread keeps its arrays in registers and has its weights in its instructions.
constexpr int64_t kMostUnrolledRowSteps = 16'384;

constexpr std::string_view kRowHeader = R"({first_line}
#ifndef INGOT_MODEL_{name}_ROW_HPP
#define INGOT_MODEL_{name}_ROW_HPP

#include <math.h>

#include <cstdint>

#if defined(__CUDACC__) || defined(__HIPCC__)
#define INGOT_ROW __attribute__((host)) __attribute__((device)) static inline
#else
#define INGOT_ROW static inline
#endif
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define INGOT_UNROLL {unroll}
#else
#define INGOT_UNROLL
#endif

// Each operation rounds as it is written, whatever the flags of the program.
#if defined(__clang__) && (defined(__FAST_MATH__) || __FINITE_MATH_ONLY__)
#error "Clang lets no pragma undo -ffast-math. Compile this file with -fno-fast-math."
#elif defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC push_options
#pragma GCC optimize("no-fast-math", "fp-contract=off")
#endif

namespace {name} {{
namespace row_detail {{

template <class T> INGOT_ROW T read(const void* at) {{ T value; __builtin_memcpy(&value, at, sizeof value); return value; }}
template <class T> INGOT_ROW void write(void* at, T value) {{ __builtin_memcpy(at, &value, sizeof value); }}
template <class To, class From> INGOT_ROW To bits_as(From value) {{ return read<To>(&value); }}
template <class T> INGOT_ROW bool is_equal(T a, T b) {{ return a <= b && b <= a; }}
template <class T> INGOT_ROW bool is_less(T a, T b) {{ return a < b; }}
template <class T> INGOT_ROW bool is_at_most(T a, T b) {{ return a <= b; }}
template <class T> INGOT_ROW int count_ones(T bits) {{ int count = 0; for (; bits; bits = T(bits & (bits - 1))) ++count; return count; }}
template <class T> INGOT_ROW T floor_div(T a, T b) {{ return a < 0 ? ~(~a / b) : a / b; }}
template <class T> INGOT_ROW T least(T a, T b) {{ return a < b ? a : b; }}

template <class T> INGOT_ROW T product(T a, T b) {{
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) return __fmul_rn(a, b); else return __dmul_rn(a, b);
#else
#ifdef __clang__
#pragma clang fp contract(off)
#endif
  return a * b;
#endif
}}

template <class T> INGOT_ROW T add_product(T a, T b, T total) {{
#if {always_fuses} || defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__) || defined(__FP_FAST_FMAF) || defined(__FMA__)
  return ::fmaf(a, b, total);
#else
  return a * b + total;
#endif
}}
{functions}
}}  // namespace row_detail

// Each tensor is dense and row-major, and outputs overlap nothing. Returns false if the model's own framework would
// have raised an error.
[[maybe_unused]] INGOT_ROW bool run_row({parameters}) {{
  using namespace row_detail;
  bool _holds = true;
{body}  return _holds;
}}

}}  // namespace {name}

#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC pop_options
#endif
#undef INGOT_ROW
#undef INGOT_UNROLL

#endif
)";

std::string element_literal(const Tensor& tensor, int64_t offset) {
  const DType dtype = tensor.dtype();
  if (is_half(dtype)) return std::to_string(tensor.reinterpreted(DType::U16).integer(offset));
  if (is_float(dtype)) return codegen::real_literal(tensor.real(offset), dtype == DType::F32);
  return fmt::format("{}({}u)", c_type(dtype), static_cast<uint64_t>(tensor.integer(offset)));
}

// Its own names start with an underscore, which those of tensors never do.
class RowWriter {
 public:
  RowWriter(const loops::Program& program, bool reproducible)
      : program_(program), reproducible_(reproducible) {
    if (program.chunking) sizes_ = {{program.chunking->axis.text(), 1}, {loops::kFirstRow, 0}};
    std::vector<std::string> names;
    for (const loops::Port& port : joined(program.inputs, program.outputs)) names.push_back(port.name);
    ports_ = identifiers_for(names, {"row_detail", "add_product", "bits_as", "floor_div", "least"});
  }

  bool is_small() const {
    int64_t weights = 0;
    int64_t in_forests = 0;
    int64_t scratch = 0;
    for (const loops::Routine* routine : routines()) {
      for_each_step(routine->steps, [&](const loops::Step& step) {
        const auto* walk = std::get_if<loops::Walk>(&step);
        for (const int table : walk ? walk->tables : Axes{})
          in_forests += routine->buffers[table].constant->size();
      });
      for (const int used : buffers_in(routine->steps)) {
        const loops::Buffer& buffer = routine->buffers[used];
        weights += buffer.constant ? buffer.constant->size() : 0;
        scratch += buffer.bytes.evaluate(sizes_);
      }
    }
    return weights - in_forests <= kMostRowWeights && in_forests <= kMostRowForestEntries &&
           scratch <= kMostRowScratchBytes;
  }

  std::string header(const std::string& name) {
    std::string body;
    for (const loops::Routine* routine : routines()) {
      routine_ = routine;
      ++routine_number_;
      body += steps_text(routine->steps, "  ");
    }
    std::string parameters;
    const std::vector<loops::Port> ports = joined(program_.inputs, program_.outputs);
    for (size_t i = 0; i < ports.size(); ++i) {
      parameters +=
          fmt::format("\n    [[maybe_unused]] {}{}* {} /* {}: {} elements */{}",
                      i < program_.inputs.size() ? "const " : "", c_type(ports[i].type.dtype), ports_[i],
                      quoted_for_comment(ports[i].name), product(ports[i].type.shape).evaluate(sizes_),
                      i + 1 < ports.size() ? "," : "");
    }
    return fmt::format(kRowHeader, fmt::arg("first_line", first_line_of_row_header(name)),
                       fmt::arg("name", name), fmt::arg("functions", functions_),
                       fmt::arg("parameters", parameters), fmt::arg("body", arrays_ + body),
                       fmt::arg("always_fuses", int{reproducible_}),
                       fmt::arg("unroll", steps_ <= kMostUnrolledRowSteps ? "_Pragma(\"unroll\")" : ""));
  }

 private:
  std::vector<const loops::Routine*> routines() const {
    std::vector<const loops::Routine*> all = program_.routines();
    std::erase(all, program_.full_chunks());
    return all;
  }

  std::string array(int number, DType dtype) {
    using enum loops::Buffer::Kind;
    const loops::Buffer& buffer = routine_->buffers[number];
    if (buffer.kind == Input || buffer.kind == Output)
      return ports_[buffer.port + (buffer.kind == Input ? 0 : program_.inputs.size())];
    std::string name = buffer.kind == Common ? fmt::format("_common{}", buffer.port)
                                             : fmt::format("_b{}_{}", routine_number_, number);
    if (!declared_.insert(name).second) return name;
    std::vector<std::string> elements;
    for (int64_t i = 0; buffer.constant && i < buffer.constant->size(); ++i)
      elements.push_back((i % 6 == 0 ? "\n      " : " ") + element_literal(*buffer.constant, i));
    const int64_t size =
        buffer.constant ? buffer.constant->size() : buffer.bytes.evaluate(sizes_) / size_of(dtype);
    arrays_ += fmt::format("  {}{} {}[{}]{};\n", buffer.constant ? "static constexpr " : "[[maybe_unused]] ",
                           c_type(dtype), name, std::max<int64_t>(size, 1),
                           buffer.constant ? fmt::format(" = {{{}}}", fmt::join(elements, ",")) : "");
    return name;
  }

  std::string call(ScalarOp op, const std::vector<DType>& operands, DType result,
                   const std::vector<std::string>& arguments) {
    const std::string name = fmt::format("_{}_{}_{}", info_of(op).name, operands.back(), result);
    if (declared_.insert(name).second) {
      std::vector<std::string> parameters;
      for (const DType dtype : operands)
        parameters.push_back(fmt::format("{} x{}", c_type(dtype), parameters.size()));
      functions_ +=
          fmt::format("\nINGOT_ROW {0} {1}({2}) {{\n  using Result = {0};\n{3}}}\n", c_type(result), name,
                      fmt::join(parameters, ", "), codegen::scalar_source(op, operands, result));
    }
    return fmt::format("{}({})", name, fmt::join(arguments, ", "));
  }

  std::string index_text(const Dim& general, const loops::Kernel& kernel) const {
    const Dim index = general.substitute([&](const Atom& axis) {
      return sizes_.contains(axis.text) ? std::optional<Dim>(sizes_.at(axis.text)) : std::nullopt;
    });
    std::vector<std::string> terms;
    for (const Dim::Term& term : index.terms()) {
      std::vector<std::string> factors(term.coefficient == 1 ? 0 : 1,
                                       std::to_string(term.coefficient) + "LL");
      for (const AtomRef& atom : term.factors) factors.push_back(atom_text(*atom, kernel));
      terms.push_back(fmt::to_string(fmt::join(factors, " * ")));
    }
    if (terms.empty() || index.constant_term() != 0) terms.push_back(std::to_string(index.constant_term()));
    return fmt::to_string(fmt::join(terms, " + "));
  }

  std::string atom_text(const Atom& atom, const loops::Kernel& kernel) const {
    if (!atom.is_variable()) {
      expect(atom.kind == Atom::Kind::Quotient || atom.kind == Atom::Kind::Minimum,
             "other sizes are known for one row");
      return fmt::format("{}<long long>({}, {})", atom.kind == Atom::Kind::Quotient ? "floor_div" : "least",
                         index_text(atom.left, kernel), index_text(atom.right, kernel));
    }
    const auto lookup = std::ranges::find(kernel.lookups, atom.text, &loops::Kernel::Lookup::variable);
    return lookup != kernel.lookups.end()
               ? value(lookup->expr)
               : fmt::format("_i{}",
                             std::ranges::find(kernel.loops, atom.text, &Dim::text) - kernel.loops.begin());
  }

  static std::string value(int expr) { return fmt::format("_e{}", expr); }

  std::string expression(const loops::Expr& expr, const loops::Kernel& kernel) {
    switch (expr.kind) {
      case loops::Expr::Kind::Literal: return element_literal(*expr.literal, 0);
      case loops::Expr::Kind::Index:
        return fmt::format("{}({})", c_type(expr.dtype), index_text(expr.index, kernel));
      case loops::Expr::Kind::Load:
        return fmt::format("{}[{}]", array(expr.buffer, expr.dtype), index_text(expr.index, kernel));
      case loops::Expr::Kind::Total: return "_total";
      case loops::Expr::Kind::Apply: break;
    }
    if (expr.op == ScalarOp::Check) return fmt::format("(_holds &= {0}, {0})", value(expr.operands[0]));
    std::vector<DType> types;
    std::vector<std::string> arguments;
    for (const int operand : expr.operands) {
      // A contraction's factors may be narrower than their product.
      types.push_back(expr.op == ScalarOp::Mul ? expr.dtype : kernel.exprs[operand].dtype);
      arguments.push_back(value(operand));
    }
    return call(expr.op, types, expr.dtype, arguments);
  }

  std::string values_text(const loops::Kernel& kernel, const std::vector<int>& roots,
                          const std::string& indent) {
    const std::vector<bool> needed = kernel.needed_for(roots);
    std::string text;
    for (int i = 0; i < std::ssize(needed); ++i) {
      if (needed[i])
        text += fmt::format("{}[[maybe_unused]] const {} {} = {};\n", indent, c_type(kernel.exprs[i].dtype),
                            value(i), expression(kernel.exprs[i], kernel));
    }
    return text;
  }

  std::string epilogue_text(const loops::Kernel& kernel, const std::string& indent) {
    const std::vector<bool> stored = kernel.in_epilogue();
    std::vector<int> roots = axis_range(0, static_cast<int>(stored.size()));
    std::erase_if(roots, [&](int expr) { return !stored[expr] && !kernel.exprs[expr].is(ScalarOp::Check); });
    std::string text = values_text(kernel, roots, indent);
    for (const loops::Kernel::Store& store : kernel.stores)
      text += fmt::format("{}{}[{}] = {};\n", indent, array(store.buffer, kernel.exprs[store.value].dtype),
                          index_text(store.address, kernel), value(store.value));
    return text;
  }

  std::string loops_text(const loops::Kernel& kernel, int begin, int end, const std::string& indent,
                         const std::string& body) const {
    std::string text;
    for (int loop = begin; loop < end; ++loop)
      text += fmt::format("{0}INGOT_UNROLL for (int _i{1} = 0; _i{1} < {2}; ++_i{1})\n", indent, loop,
                          kernel.extent(loop).evaluate(sizes_));
    return fmt::format("{0}{1}{{\n{2}{1}}}\n", text, indent, body);
  }

  std::string reduction_text(const loops::Kernel& kernel, const std::string& indent) {
    const auto [op, term, start] = *kernel.reduction;
    const DType dtype = kernel.term().dtype;
    const std::string inner = indent + "  ";
    const bool fuses = kernel.is_contraction() && dtype == DType::F32;
    const std::vector<int> parts = fuses ? kernel.term().operands : std::vector{term};
    std::string step = inner + "{\n" + values_text(kernel, parts, inner + "  ") + inner + "  _total = " +
                       (fuses ? fmt::format("add_product({}, {}, _total)", value(parts[0]), value(parts[1]))
                              : call(op, {dtype, dtype}, dtype, {"_total", value(term)})) +
                       ";\n" + inner + "}\n";
    if (kernel.mode == loops::Kernel::Mode::Running) step += epilogue_text(kernel, inner);
    std::string before =
        fmt::format("{}{} _total = {};\n", indent, c_type(dtype), element_literal(identity_of(op, dtype), 0));
    std::string after;
    Dim steps = 1;
    for (int loop = kernel.parallel; loop < kernel.loop_count(); ++loop) steps *= kernel.extent(loop);
    if (const int64_t block = steps_in_block(kernel);
        sums_floats(kernel) && needs_blocks(steps.most(), block)) {
      const std::string outer = c_type(outer_type(dtype, steps.most(), block));
      before += fmt::format("{0}{1} _outer = -0.0f;\n{0}int _steps = 0;\n", indent, outer);
      step +=
          fmt::format("{}if (++_steps % {} == 0) _outer += {}(_total), _total = 0;\n", inner, block, outer);
      after += fmt::format("{}_total = {}(_outer + {}(_total));\n", indent, c_type(dtype), outer);
    }
    if (fuses && reproducible_) after += indent + "_total += 0.0f;\n";
    return before + loops_text(kernel, kernel.parallel, kernel.loop_count(), indent, step) + after;
  }

  std::string kernel_text(loops::Kernel kernel, const std::string& indent) {
    lengthen_inner_sum(kernel);
    int64_t steps = 1;
    for (int loop = 0; loop < kernel.loop_count(); ++loop) steps *= kernel.extent(loop).evaluate(sizes_);
    steps_ += steps;
    std::string body = kernel.reduction ? reduction_text(kernel, indent + "  ") : "";
    if (kernel.mode != loops::Kernel::Mode::Running) body += epilogue_text(kernel, indent + "  ");
    return fmt::format("{}// {}\n", indent, quoted_for_comment(kernel.origin)) +
           loops_text(kernel, 0, kernel.parallel, indent, body);
  }

  std::string selection_text(const loops::Selection& top, const std::string& indent) {
    const std::string keys = array(top.keys, top.key_type);
    return fmt::format(
        "{0}for (int _i = 0; _i < {1} * {2}; ++_i) {{\n"
        "{0}  int _rank = 0;\n"
        "{0}  for (int _j = _i / {2} * {2}; _j < (_i / {2} + 1) * {2}; ++_j) _rank += {4}[_j] > {4}[_i] || "
        "({4}[_j] == {4}[_i] && _j < _i);\n"
        "{0}  if (_rank < {3}) {5}[_i / {2} * {3} + _rank] = _i % {2};\n"
        "{0}}}\n",
        indent, top.length.evaluate(sizes_) > 0 ? top.rows.evaluate(sizes_) : 0,
        std::max<int64_t>(top.length.evaluate(sizes_), 1), top.k.evaluate(sizes_), keys,
        array(top.positions, DType::I32));
  }

  std::string steps_text(const loops::Steps& steps, const std::string& indent) {
    const auto block = [&](std::string_view word, int condition, const loops::Steps& inner) {
      const std::string test = array(condition, DType::Bool);
      return fmt::format("{0}{1} ({2}[0]) {{\n{3}{0}}}\n", indent, word, test,
                         steps_text(inner, indent + "  "));
    };
    const Overloaded step_text{
        [&](const loops::Kernel& kernel) { return kernel_text(kernel, indent); },
        [&](const loops::Selection& top) { return selection_text(top, indent); },
        [&](const loops::Walk& walk) {
          return walk_source(walk, walk.rows.evaluate(sizes_),
                             [&](int buffer, DType dtype) { return array(buffer, dtype); });
        },
        [&](const loops::Choice& choice) {
          const std::string first = block("if", choice.condition, choice.if_true);
          return fmt::format("{0}{1}else {{\n{2}{1}}}\n", first, indent,
                             steps_text(choice.if_false, indent + "  "));
        },
        [&](const loops::Repetition& loop) { return block("while", loop.condition, loop.body); },
        [](const OneOf<loops::Invocation, loops::Measured, loops::Strips> auto&) -> std::string {
          throw InternalError("a model that gets this header has no such step");
        }};
    std::string text;
    for (const loops::Step& step : steps) text += std::visit(step_text, step);
    return text;
  }

  const loops::Program& program_;
  bool reproducible_;
  AxisSizes sizes_;
  std::vector<std::string> ports_;
  const loops::Routine* routine_ = nullptr;
  int routine_number_ = 0;
  std::set<std::string> declared_;
  std::string functions_, arrays_;
  int64_t steps_ = 0;
};

}  // namespace

std::string first_line_of_row_header(const std::string& name) {
  return fmt::format("// The model \"{}\" for one row, in plain C++17. Generated by Ingot.", name);
}

std::optional<std::string> make_row_header(const loops::Program& program, const std::string& name,
                                           bool reproducible) {
  const std::optional<loops::Chunking>& chunking = program.chunking;
  if (!program.state.empty() || !program.measures.empty() || program.axes.size() != (chunking ? 1 : 0))
    return std::nullopt;
  const auto excludes_one_row = [&](const Condition& condition) {
    return condition.slack.evaluate({{chunking->axis.text(), 1}}) < 0;
  };
  if (chunking && (chunking->positional || chunking->axis.least() > 1 ||
                   std::ranges::any_of(program.conditions, excludes_one_row)))
    return std::nullopt;
  RowWriter writer(program, reproducible);
  return writer.is_small() ? std::optional(writer.header(name)) : std::nullopt;
}

}  // namespace ingot
