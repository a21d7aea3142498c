//     for each column of up to 4 panels, for each block of up to 16 rows:
//       4 totals = the bias
//       for each run of up to 16 words: load the rows; for each panel: load it, multiply and add
//       store the totals on the stack; for each row: rescale, store
#include "codegen/amx.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/llvm_builder.h"
#include "codegen/next_chunk.h"
#include "codegen/team.h"
#include "codegen/tile_evaluator.h"

namespace ingot::codegen {
namespace {

constexpr int kSide = cpu::AmxNest::kSide;
constexpr int kPanels = cpu::AmxNest::kPanels;
constexpr int kWordBytes = size_of(DType::I32);
constexpr int kColumns = kPanels * kSide;
// The totals take the first registers. None is renamed, so the weights take turns among the rest.
constexpr int kInputRegister = kPanels;
constexpr int kFirstWeightRegister = kPanels + 1;
constexpr int kRegisters = 8;
class AmxEmitter {
 public:
  AmxEmitter(const cpu::AmxNest& nest, VectorBuilder& builder, DimEmitter& dims,
             const std::vector<Pointer>& buffers, Pointer status, Pointer queue)
      : kernel_(nest.kernel),
        nest_(nest),
        builder_(builder),
        dims_(dims),
        tile_(kernel_, dims, builder, buffers, status),
        queue_(queue),
        starts_(builder.stack_bytes(int64_t{kColumns} * kWordBytes)),
        totals_(builder.stack_bytes(int64_t{kSide} * kColumns * kWordBytes)),
        rows_(dims.emit(kernel_.extent(nest_.row_loop))),
        blocks_(ceil_div(kernel_.extent(nest_.row_loop), kSide)),
        height_(greater((rows_ + dims.emit(blocks_) - 1) / greater(dims.emit(blocks_), 1), 1)),
        stretch_(builder, dims, nest.is_shared ? shared_rounds() : Shape{}) {}

  void emit() {
    configure();
    Dim before;
    for (const cpu::Segment& columns : nest_.columns) {
      stretch_.loop(std::exchange(before, before + columns.trips), columns.trips, [&](const Dim& column) {
        const auto last = static_cast<int>(columns.last_lanes.value());
        tile_.block(kernel_.vector_loop) = {
            columns.start + column * kColumns, columns.count, kSide, {kSide}, {kSide, last}};
        emit_parallel(0);
      });
    }
    instruction(llvm::Intrinsic::x86_tilerelease, {});
  }

 private:
  Shape shared_rounds() const {
    Shape rounds{trips_of(nest_.columns)};
    for (int loop = 0; loop < kernel_.parallel; ++loop) {
      if (loop != nest_.row_loop && loop != kernel_.vector_loop) rounds.push_back(kernel_.extent(loop));
    }
    return joined(rounds, Shape{blocks_});
  }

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
      const int64_t words = number == kInputRegister ? nest_.words : kSide;
      set(16 + 2 * number, builder_.integer(words * kWordBytes, DType::U16));
      set(48 + number,
          convert(number < kFirstWeightRegister ? height_ : builder_.integer(nest_.words), DType::U8));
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
    if (loop == nest_.row_loop || loop == kernel_.vector_loop) return emit_parallel(loop + 1);
    stretch_.loop(0, kernel_.extent(loop), [&](const Dim& position) {
      tile_.block(loop) = {position};
      emit_parallel(loop + 1);
    });
  }

  bool starts_rows_alike() const {
    const int start = kernel_.reduction->start;
    return start >= 0 && !loops::has(tile_.dependence(start), nest_.row_loop);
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
    tile_.load_ahead_of(loops::LoopSet{1} << nest_.row_loop);
    tile_.block(kernel_.vector_loop) = apart;
    stretch_.loop(0, blocks_, [&](const Dim& block) { emit_block(block); });
  }

  // Blocks are of one height, as a new shape is slow to load. So the last may reach back into the one before.
  void emit_block(const Dim& block) {
    const Dim& extent = kernel_.extent(nest_.row_loop);
    const Vec first_new = dims_.emit(block) * height_;
    const Vec first = lesser(first_new, rows_ - height_);
    tile_.block(nest_.row_loop) = {dims_.bind_index(first, extent)};
    for (int panel = 0; panel < panels(); ++panel) {
      starts_rows_alike()
          ? instruction(llvm::Intrinsic::x86_tileloadd64, {panel}, panel_in(starts_, panel), 0)
          : instruction(llvm::Intrinsic::x86_tilezero, {panel});
    }
    emit_reduction(kernel_.parallel);
    for (int panel = 0; panel < panels(); ++panel)
      instruction(llvm::Intrinsic::x86_tilestored64, {panel}, panel_in(totals_, panel),
                  kColumns * kWordBytes);

    if (queue_.ir) fetch_piece(builder_, queue_);
    const Block apart = std::exchange(tile_.block(kernel_.vector_loop), finishing_);
    dims_.loop(dims_.bind_index(first + height_ - first_new, kSide + 1), [&](const Dim& step) {
      const Vec row = first_new + dims_.emit(step);
      tile_.block(nest_.row_loop) = {dims_.bind_index(row, extent)};
      tile_.scope([&] { finish_row(builder_.advance(totals_, DType::I32, (row - first) * kColumns)); });
    });
    tile_.block(kernel_.vector_loop) = apart;
  }

  void emit_reduction(int loop) {
    if (loop == kernel_.loop_count()) return emit_step();
    const int step = loop == nest_.word_loop ? nest_.words : 1;
    dims_.loop(floor_div(kernel_.extent(loop), step), [&](const Dim& round) {
      tile_.block(loop) = {round * step};
      emit_reduction(loop + 1);
    });
  }

  void emit_step() {
    const std::vector<int>& factors = kernel_.term().operands;
    instruction(llvm::Intrinsic::x86_tileloadd64, {kInputRegister}, tile_.address(factors[0], cell_of(0)),
                nest_.row_stride);
    for (int panel = 0; panel < panels(); ++panel) {
      const int weights = kFirstWeightRegister + panel % (kRegisters - kFirstWeightRegister);
      instruction(llvm::Intrinsic::x86_tileloadd64, {weights}, tile_.address(factors[1], cell_of(panel)),
                  nest_.weight_stride);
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

  const cpu::VectorKernel& kernel_;
  const cpu::AmxNest& nest_;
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
  Stretch stretch_;
};

}  // namespace

void emit_nest(const cpu::AmxNest& nest, VectorBuilder& builder, DimEmitter& dims,
               const std::vector<Pointer>& buffers, Pointer status, Pointer queue) {
  AmxEmitter(nest, builder, dims, buffers, status, queue).emit();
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
