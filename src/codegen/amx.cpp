//     for each column of up to 4 panels, for each block of up to 16 rows:
//       4 totals = the bias
//       for each run of up to 16 words: load the rows; for each panel: load it, multiply and add
//       store the totals on the stack; for each row: rescale, store
#include "codegen/amx.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/llvm_builder.h"
#include "codegen/next_tile.h"
#include "codegen/tile_evaluator.h"
#include "codegen/tiles.h"

namespace ingot::codegen {
namespace {

using plan::Kernel;

constexpr int kSide = 16;  // Of a register, in rows and in 32-bit words.
constexpr int kWordBytes = 4;
constexpr int kPanels = 4;
constexpr int kColumns = kPanels * kSide;
// The totals take the first registers. None is renamed, so the weights take turns among the rest.
constexpr int kInputRegister = kPanels;
constexpr int kFirstWeightRegister = kPanels + 1;
constexpr int kRegisters = 8;
// Below these, vector instructions are as quick.
constexpr int64_t kFewestRows = 6;
constexpr int kFewestWords = 4;

struct AmxLoops {
  int row = -1;
  int word = -1;
  int words = 0;  // That one instruction takes. They divide their loop.
};

// In bytes, if it is a constant.
std::optional<int64_t> stride_of(const Kernel& kernel, int side, int loop) {
  const plan::Expr& load = kernel.factor(side);
  const std::optional<Dim> step = load.index.coefficient_of(kernel.name(loop));
  return step && step->is_constant() ? std::optional(step->value() * size_of(load.dtype)) : std::nullopt;
}

std::optional<AmxLoops> find_loops(const Kernel& kernel) {
  if (!kernel.byte_dots || !kernel.factor(1).padded || !kernel.lookups.empty() ||
      kernel.extent(kernel.vector_loop).least() <= kSide / 2 || stride_of(kernel, 0, kernel.vector_loop) != 0)
    return std::nullopt;
  AmxLoops found;
  int64_t most_rows = kFewestRows;
  for (int loop = 0; loop < kernel.loop_count(); ++loop) {
    const int64_t extent = plan::estimate(kernel.extent(loop));
    if (loop < kernel.parallel) {
      if (stride_of(kernel, 0, loop) && stride_of(kernel, 1, loop) == 0 && extent >= most_rows)
        std::tie(found.row, most_rows) = std::pair(loop, extent);
    } else if (stride_of(kernel, 0, loop) == kWordBytes && stride_of(kernel, 1, loop) &&
               kernel.extent(loop).is_constant()) {
      for (int words = found.words + 1; words <= kSide; ++words) {
        if (extent % words == 0) std::tie(found.word, found.words) = std::pair(loop, words);
      }
    }
  }
  return found.row >= 0 && found.words >= kFewestWords ? std::optional(found) : std::nullopt;
}

class AmxNest {
 public:
  AmxNest(const Kernel& kernel, VectorBuilder& builder, DimEmitter& dims, const std::vector<Pointer>& buffers,
          Pointer status, Pointer queue)
      : kernel_(kernel),
        loops_(find_loops(kernel).value()),
        builder_(builder),
        dims_(dims),
        tile_(kernel, dims, builder, buffers, status),
        queue_(queue),
        starts_(builder.stack_bytes(int64_t{kColumns} * kWordBytes)),
        totals_(builder.stack_bytes(int64_t{kSide} * kColumns * kWordBytes)),
        rows_(dims.emit(kernel.extent(loops_.row))),
        blocks_(ceil_div(kernel.extent(loops_.row), kSide)),
        height_(greater((rows_ + dims.emit(blocks_) - 1) / greater(dims.emit(blocks_), 1), 1)) {}

  void emit() {
    configure();
    for (const Segment& columns : segments_of(kernel_, kernel_.vector_loop, kPanels, kSide, builder_.cpu())) {
      dims_.loop(columns.trips, [&](const Dim& column) {
        const auto last = static_cast<int>(columns.last_lanes.value());
        tile_.block(kernel_.vector_loop) = {
            columns.start + column * kColumns, columns.count, kSide, {kSide}, {kSide, last}};
        emit_parallel(0);
      });
    }
    instruction(llvm::Intrinsic::x86_tilerelease, {});
  }

 private:
  void instruction(llvm::Intrinsic::ID id, const std::vector<int>& registers, Pointer at = {},
                   std::optional<int64_t> stride = {}) {
    auto& ir = builder_.llvm();
    std::vector<llvm::Value*> arguments(registers.size());
    std::ranges::transform(registers, arguments.begin(), [&](int number) { return ir.getInt8(number); });
    if (at.ir) arguments.push_back(at.ir);
    if (stride) arguments.push_back(ir.getInt64(*stride));
    ir.CreateIntrinsic(id, {}, arguments);
  }

  // The operand of ldtilecfg: a palette at byte 0, each register's width from 16 on, and its rows from 48 on.
  void configure() {
    constexpr int kBytes = 64;
    const Pointer shapes = builder_.stack_bytes(kBytes);
    const auto set = [&](int byte, const Vec& value) {
      builder_.store(builder_.advance(shapes, DType::U8, byte), value);
    };
    builder_.store(shapes, broadcast(builder_.integer(0, DType::U8), kBytes), {kBytes});
    set(0, builder_.integer(1, DType::U8));
    for (int number = 0; number < kRegisters; ++number) {
      const int64_t words = number == kInputRegister ? loops_.words : kSide;
      set(16 + 2 * number, builder_.integer(words * kWordBytes, DType::U16));
      set(48 + number,
          convert(number < kFirstWeightRegister ? height_ : builder_.integer(loops_.words), DType::U8));
    }
    instruction(llvm::Intrinsic::x86_ldtilecfg, {}, shapes);
  }

  int panels() { return tile_.block(kernel_.vector_loop).count; }
  Cell cell_of(int panel) const {
    Cell cell(kernel_.loops.size());
    cell[kernel_.vector_loop] = panel;
    return cell;
  }
  Pointer panel_in(Pointer row, int panel) { return builder_.advance(row, DType::I32, panel * kSide); }

  void emit_parallel(int loop) {
    if (loop == kernel_.parallel) return tile_.scope([&] { emit_column(); });
    if (loop == loops_.row || loop == kernel_.vector_loop) return emit_parallel(loop + 1);
    dims_.loop(kernel_.extent(loop), [&](const Dim& position) {
      tile_.block(loop) = {position};
      emit_parallel(loop + 1);
    });
  }

  bool starts_rows_alike() const {
    const int start = kernel_.reduction->start;
    return start >= 0 && !plan::has(tile_.dependence(start), loops_.row);
  }

  void emit_column() {
    for (int panel = 0; panel < panels() && starts_rows_alike(); ++panel) {
      builder_.store(panel_in(starts_, panel),
                     tile_.wide_value(kernel_.reduction->start, cell_of(panel), kSide), {kSide});
    }
    // Bytes are packed best from four vectors at once.
    const Block apart = tile_.block(kernel_.vector_loop);
    const bool stores_bytes = size_of(kernel_.exprs[kernel_.stores[0].value].dtype) == 1;
    finishing_ = stores_bytes && apart.count == kPanels && apart.last.all()
                     ? Block{apart.origin, 1, kColumns, {kColumns}, {kColumns}}
                     : apart;
    tile_.forget(kernel_.vector_loop);
    tile_.block(kernel_.vector_loop) = finishing_;
    tile_.load_ahead_of(plan::LoopSet{1} << loops_.row);
    tile_.block(kernel_.vector_loop) = apart;
    dims_.loop(blocks_, [&](const Dim& block) { emit_block(block); });
  }

  // Blocks are of one height, as a new shape is slow to load. So the last may reach back into the one before.
  void emit_block(const Dim& block) {
    const Dim& extent = kernel_.extent(loops_.row);
    const Vec first_new = dims_.emit(block) * height_;
    const Vec first = lesser(first_new, rows_ - height_);
    tile_.block(loops_.row) = {dims_.bind_index(first, extent)};
    for (int panel = 0; panel < panels(); ++panel) {
      starts_rows_alike()
          ? instruction(llvm::Intrinsic::x86_tileloadd64, {panel}, panel_in(starts_, panel), 0)
          : instruction(llvm::Intrinsic::x86_tilezero, {panel});
    }
    emit_reduction(kernel_.parallel);
    for (int panel = 0; panel < panels(); ++panel)
      instruction(llvm::Intrinsic::x86_tilestored64, {panel}, panel_in(totals_, panel),
                  kColumns * kWordBytes);

    if (queue_.ir) NextTile::fetch_piece(builder_, queue_);
    const Block apart = std::exchange(tile_.block(kernel_.vector_loop), finishing_);
    dims_.loop(dims_.bind_index(first + height_ - first_new, kSide + 1), [&](const Dim& step) {
      const Vec row = first_new + dims_.emit(step);
      tile_.block(loops_.row) = {dims_.bind_index(row, extent)};
      tile_.scope([&] { finish_row(builder_.advance(totals_, DType::I32, (row - first) * kColumns)); });
    });
    tile_.block(kernel_.vector_loop) = apart;
  }

  void emit_reduction(int loop) {
    if (loop == kernel_.loop_count()) return emit_step();
    const int step = loop == loops_.word ? loops_.words : 1;
    dims_.loop(floor_div(kernel_.extent(loop), step), [&](const Dim& round) {
      tile_.block(loop) = {round * step};
      emit_reduction(loop + 1);
    });
  }

  void emit_step() {
    const std::vector<int>& factors = kernel_.exprs[kernel_.reduction->term].operands;
    instruction(llvm::Intrinsic::x86_tileloadd64, {kInputRegister}, tile_.address(factors[0], cell_of(0)),
                stride_of(kernel_, 0, loops_.row));
    for (int panel = 0; panel < panels(); ++panel) {
      const int weights = kFirstWeightRegister + panel % (kRegisters - kFirstWeightRegister);
      instruction(llvm::Intrinsic::x86_tileloadd64, {weights}, tile_.address(factors[1], cell_of(panel)),
                  stride_of(kernel_, 1, loops_.word));
      instruction(llvm::Intrinsic::x86_tdpbusd, {panel, kInputRegister, weights});
    }
  }

  void finish_row(Pointer totals) {
    const int start = kernel_.reduction->start;
    for (int panel = 0; panel < panels(); ++panel) {
      const Cell cell = cell_of(panel);
      const Vec total = builder_.load(panel_in(totals, panel), DType::I32, {finishing_.stride});
      tile_.set_total(cell, start < 0 || starts_rows_alike() ? total : total + tile_.value(start, cell));
      tile_.store(cell);
    }
  }

  const Kernel& kernel_;
  AmxLoops loops_;
  VectorBuilder& builder_;
  DimEmitter& dims_;
  TileEvaluator tile_;
  Pointer queue_;
  Pointer starts_;  // One row, from which all rows of the totals begin.
  Pointer totals_;
  Block finishing_;  // The vectors in which the column's rows are finished.
  Vec rows_;
  Dim blocks_;
  Vec height_;  // Of a block.
};

}  // namespace

bool suits_amx(const Kernel& kernel) { return find_loops(kernel).has_value(); }

void emit_amx_kernel(const Kernel& kernel, VectorBuilder& builder, DimEmitter& dims,
                     const std::vector<Pointer>& buffers, Pointer status, Pointer queue) {
  AmxNest(kernel, builder, dims, buffers, status, queue).emit();
}

// arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA), as in Linux's Documentation/arch/x86/xstate.rst.
Vec request_amx(VectorBuilder& builder) {
  constexpr int kArchPrctl = 158;
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  auto& ir = builder.llvm();
  llvm::Type* word = ir.getInt64Ty();
  llvm::Value* result =
      ir.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(word, {word, word, word}, false), "syscall",
                                         "={ax},0,{di},{si},~{cx},~{r11},~{flags},~{memory}", true),
                    {ir.getInt64(kArchPrctl), ir.getInt64(kRequestPermission), ir.getInt64(kTileData)});
  return equal(Vec{&builder, result, DType::I64}, 0);
}

}  // namespace ingot::codegen
