// The operations of vector_builder.h that make constants, touch memory or steer control.
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>

#include "codegen/llvm_builder.h"
#include "support/error.h"

namespace ingot::codegen {
namespace {

DType in_memory(DType dtype) { return dtype == DType::Bool ? DType::U8 : dtype; }
Vec to_memory(const Vec& value) { return value.dtype == DType::Bool ? convert(value, DType::U8) : value; }
Vec from_memory(const Vec& value, DType dtype) {
  return dtype == DType::Bool ? convert(value, dtype) : value;
}
llvm::Align alignment_of(DType dtype) { return llvm::Align(size_of(dtype)); }

// A partial access by a fixed count is made of plain ones where masks cost something, or where one will do.
bool uses_mask(const Cpu& cpu, const Lanes& lanes) {
  return lanes.mask ||
         (!lanes.all() && cpu.has_masks && !std::has_single_bit(static_cast<unsigned>(lanes.count)));
}

Vecs merge(VectorBuilder& builder, const Vecs& values, llvm::BasicBlock* from) {
  Vecs merged = values;
  for (Vec& value : merged) {
    llvm::PHINode* phi = builder.llvm().CreatePHI(value.ir->getType(), 2);
    phi->addIncoming(value.ir, from);
    value.ir = phi;
  }
  return merged;
}

void add_incoming(const Vecs& merged, const Vecs& values, llvm::BasicBlock* from) {
  expect(merged.size() == values.size(), "both ways into a block bring the same values");
  for (size_t i = 0; i < merged.size(); ++i) {
    expect(merged[i].ir->getType() == values[i].ir->getType(),
           "both ways into a block bring the same types and widths");
    llvm::cast<llvm::PHINode>(merged[i].ir)->addIncoming(values[i].ir, from);
  }
}

}  // namespace

VectorBuilder::VectorBuilder(llvm::Function* function, const Cpu& cpu, bool reproducible)
    : llvm_(std::make_unique<Llvm>(function)), cpu_(cpu), reproducible_(reproducible) {}
VectorBuilder::~VectorBuilder() = default;

Pointer VectorBuilder::pointer_argument(int position) { return {llvm_->function->getArg(position)}; }
Vec VectorBuilder::argument(int position, DType dtype) {
  return {this, llvm_->function->getArg(position), dtype};
}

Vec VectorBuilder::real(DType dtype, double value) { return element(Tensor::from_reals(dtype, {}, {value})); }

Vec VectorBuilder::integer(int64_t value, DType dtype) {
  if (is_float(dtype)) return real(dtype, static_cast<double>(value));
  return {this, llvm::ConstantInt::get(llvm_->type_of(dtype), wrap_to(dtype, value), is_signed(dtype)),
          dtype};
}

Vec VectorBuilder::element(const Tensor& scalar) {
  const DType dtype = scalar.dtype();
  if (!is_float(dtype)) return integer(scalar.integer(0), dtype);
  const DType word = unsigned_of_size(size_of(dtype));
  return bits_as(integer(scalar.reinterpreted(word).integer(0), word), dtype);
}

Vec VectorBuilder::ramp(DType dtype, int lanes, int64_t start, int64_t step) {
  if (lanes == 1) return integer(start, dtype);
  std::vector<llvm::Constant*> elements;
  elements.reserve(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    elements.push_back(llvm::cast<llvm::Constant>(integer(start + lane * step, dtype).ir));
  return {this, llvm::ConstantVector::get(elements), dtype, lanes};
}

Vec VectorBuilder::mask_of(const Lanes& lanes) {
  return lanes.mask ? lanes.mask : ramp(DType::I32, lanes.width) < lanes.count;
}

Pointer VectorBuilder::table(const Tensor& contents) {
  const Tensor dense = contents.dense();
  const llvm::ArrayRef bytes(reinterpret_cast<const uint8_t*>(dense.data()), dense.bytes());
  const std::string name = fmt::format("table.{:x}", llvm::xxh3_64bits(bytes));
  llvm::Module& module = *llvm_->function->getParent();
  if (llvm::GlobalVariable* known = module.getNamedGlobal(name)) return {known};
  llvm::Constant* data = llvm::ConstantDataArray::get(llvm_->getContext(), bytes);
  auto* global =
      new llvm::GlobalVariable(module, data->getType(), true, llvm::GlobalValue::PrivateLinkage, data, name);
  global->setAlignment(llvm::Align(64));
  return {global};
}

Pointer VectorBuilder::stack_bytes(int64_t bytes) {
  llvm::BasicBlock& entry = llvm_->function->getEntryBlock();
  llvm::AllocaInst* slot =
      llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(llvm::ArrayType::get(llvm_->getInt8Ty(), bytes));
  slot->setAlignment(llvm::Align(64));
  return {slot};
}

Pointer VectorBuilder::advance(Pointer base, DType dtype, const Arg& offset) {
  const Vec count = offset.beside(integer(0));
  if (known_constant(count) == 0.0 && count.lanes == 1) return base;
  return {llvm_->CreateGEP(llvm_->type_of(in_memory(dtype)), base.ir, count.ir)};
}

Vec VectorBuilder::load(Pointer at, DType dtype, const Lanes& lanes) {
  const DType stored = in_memory(dtype);
  if (uses_mask(cpu_, lanes)) {
    llvm::Type* type = llvm_->type_of(stored, lanes.width);
    llvm::Value* loaded = llvm_->CreateMaskedLoad(type, at.ir, alignment_of(dtype), mask_of(lanes).ir,
                                                  llvm::Constant::getNullValue(type));
    return from_memory({this, loaded, stored, lanes.width}, dtype);
  }
  Vec value{this, llvm_->CreateAlignedLoad(llvm_->type_of(stored, lanes.count), at.ir, alignment_of(dtype)),
            stored, lanes.count};
  if (!lanes.all()) {
    std::vector<int> order = axis_range(0, lanes.count);
    order.resize(lanes.width, lanes.count);
    value =
        permute(value, {this, llvm::Constant::getNullValue(value.ir->getType()), stored, lanes.count}, order);
  }
  return from_memory(value, dtype);
}

void VectorBuilder::store(Pointer at, const Vec& value, const Lanes& lanes) {
  const Vec stored = to_memory(broadcast(value, lanes.width));
  if (uses_mask(cpu_, lanes)) {
    llvm_->CreateMaskedStore(stored.ir, at.ir, alignment_of(value.dtype), mask_of(lanes).ir);
  } else {
    const Vec active = lanes.all() ? stored : permute(stored, stored, axis_range(0, lanes.count));
    llvm_->CreateAlignedStore(active.ir, at.ir, alignment_of(value.dtype));
  }
}

// Gather and scatter instructions are slower than scalar accesses on most CPUs, so they serve run-time masks
// only.
Vec VectorBuilder::gather(Pointer base, DType dtype, const Vec& offsets, const Lanes& lanes) {
  const DType stored = in_memory(dtype);
  if (lanes.width == 1) return load(advance(base, dtype, offsets), dtype);
  llvm::Type* type = llvm_->type_of(stored, lanes.width);
  llvm::Value* result = llvm::Constant::getNullValue(type);
  if (lanes.mask) {
    result = llvm_->CreateMaskedGather(type, advance(base, dtype, broadcast(offsets, lanes.width)).ir,
                                       alignment_of(dtype), lanes.mask.ir, result);
  } else {
    for (int lane = 0; lane < lanes.count; ++lane) {
      result = llvm_->CreateInsertElement(
          result, load(advance(base, dtype, lane_of(offsets, lane)), stored).ir, lane);
    }
  }
  return from_memory({this, result, stored, lanes.width}, dtype);
}

void VectorBuilder::scatter(Pointer base, const Vec& offsets, const Vec& value, const Lanes& lanes) {
  const Vec stored = to_memory(broadcast(value, lanes.width));
  if (lanes.mask) {
    llvm_->CreateMaskedScatter(stored.ir, advance(base, value.dtype, broadcast(offsets, lanes.width)).ir,
                               alignment_of(value.dtype), lanes.mask.ir);
    return;
  }
  for (int lane = 0; lane < lanes.count; ++lane)
    store(advance(base, value.dtype, lane_of(offsets, lane)), lane_of(stored, lane));
}

Pointer VectorBuilder::load_pointer(Pointer array, int position) {
  return {llvm_->CreateLoad(llvm_->getPtrTy(), advance(array, DType::I64, position).ir)};
}

void VectorBuilder::store_pointer(Pointer at, Pointer value) { llvm_->CreateStore(value.ir, at.ir); }

void VectorBuilder::prefetch(Pointer at) {
  llvm_->CreateIntrinsic(llvm::Intrinsic::prefetch, {at.ir->getType()},
                         {at.ir, llvm_->getInt32(0), llvm_->getInt32(2), llvm_->getInt32(1)});
}

Vec VectorBuilder::load_shared(Pointer at, DType dtype) {
  const Vec value = load(at, dtype);
  llvm::cast<llvm::LoadInst>(value.ir)->setAtomic(llvm::AtomicOrdering::Monotonic);
  return value;
}

void VectorBuilder::store_shared(Pointer at, const Vec& value) {
  llvm_->CreateAlignedStore(value.ir, at.ir, alignment_of(value.dtype))
      ->setAtomic(llvm::AtomicOrdering::Monotonic);
}

Vec VectorBuilder::increment_shared(Pointer at) {
  return {this,
          llvm_->CreateAtomicRMW(llvm::AtomicRMWInst::Add, at.ir, integer(1).ir, {},
                                 llvm::AtomicOrdering::Monotonic),
          DType::I64};
}

Vecs VectorBuilder::branch(const Vec& condition, const std::function<Vecs()>& if_true,
                           const std::function<Vecs()>& if_false) {
  if (const auto known = known_constant(condition)) return *known != 0 ? if_true() : if_false();
  const std::array starts{llvm_->new_block(), llvm_->new_block()};
  llvm::BasicBlock* after = llvm_->new_block();
  llvm_->CreateCondBr(condition.ir, starts[0], starts[1]);
  std::array<Vecs, 2> results;
  std::array<llvm::BasicBlock*, 2> ends{};
  for (const int side : {0, 1}) {
    llvm_->SetInsertPoint(starts[side]);
    results[side] = side == 0 ? if_true() : if_false();
    ends[side] = llvm_->CreateBr(after)->getParent();
  }
  llvm_->SetInsertPoint(after);
  const Vecs merged = merge(*this, results[0], ends[0]);
  add_incoming(merged, results[1], ends[1]);
  return merged;
}

void VectorBuilder::when(const Vec& condition, const std::function<void()>& body) {
  branch(condition, [&] { return body(), Vecs{}; }, [] { return Vecs{}; });
}

Vecs VectorBuilder::loop_while(const Vecs& initial, const std::function<Vec(const Vecs&)>& condition,
                               const std::function<Vecs(const Vecs&)>& body) {
  llvm::BasicBlock* head = llvm_->new_block();
  llvm::BasicBlock* before = llvm_->CreateBr(head)->getParent();
  llvm_->SetInsertPoint(head);
  Vecs carried = merge(*this, initial, before);
  const Vec again = condition(carried);
  llvm::BasicBlock* inside = llvm_->new_block();
  llvm::BasicBlock* after = llvm_->new_block();
  llvm_->CreateCondBr(again.ir, inside, after);
  llvm_->SetInsertPoint(inside);
  const Vecs next = body(carried);
  add_incoming(carried, next, llvm_->CreateBr(head)->getParent());
  llvm_->SetInsertPoint(after);
  return carried;
}

// The test is at the bottom, as LLVM's back end expects; no pass runs that would put it there.
Vecs VectorBuilder::loop(const Vec& count, const Vecs& initial,
                         const std::function<Vecs(const Vec&, const Vecs&)>& body) {
  if (known_constant(count) == 1.0) return body(count.like(0), initial);
  const auto at_least_once = [&] {
    llvm::BasicBlock* head = llvm_->new_block();
    llvm::BasicBlock* before = llvm_->CreateBr(head)->getParent();
    llvm_->SetInsertPoint(head);
    const Vecs carried = merge(*this, joined(Vecs{count.like(0)}, initial), before);
    Vecs next = body(carried[0], part(carried, 1));
    for (const Llvm::Stepping& each : llvm_->stepping[carried[0].ir]) {
      each.pointer->addIncoming(each.start, before);
      each.pointer->addIncoming(advance({each.pointer}, DType::U8, each.bytes).ir, mark());
    }
    Vec counter = carried[0];
    counter.ir = llvm_->CreateAdd(counter.ir, counter.like(1).ir, "", true, true);
    const Vec done = equal(counter, count);
    llvm::BasicBlock* after = llvm_->new_block();
    add_incoming(carried, joined(Vecs{counter}, next),
                 llvm_->CreateCondBr(done.ir, after, head)->getParent());
    llvm_->SetInsertPoint(after);
    return next;
  };
  return branch(count > 0, at_least_once, [&] { return initial; });
}

void VectorBuilder::loop(const Vec& count, const std::function<void(const Vec&)>& body) {
  loop(count, {}, [&](const Vec& counter, const Vecs&) { return body(counter), Vecs{}; });
}

Pointer VectorBuilder::stepping(Pointer start, DType dtype, const Vec& counter, int64_t step) {
  llvm::PHINode* pointer =
      llvm::IRBuilder<>(llvm::cast<llvm::PHINode>(counter.ir)).CreatePHI(start.ir->getType(), 2);
  llvm_->stepping[counter.ir].push_back({pointer, start.ir, step * size_of(dtype)});
  return {pointer};
}

llvm::BasicBlock* VectorBuilder::mark() { return llvm_->GetInsertBlock(); }

void VectorBuilder::insert_at(llvm::BasicBlock* mark, const std::function<void()>& body) {
  const llvm::IRBuilderBase::InsertPointGuard resume(*llvm_);
  mark->getTerminator() ? llvm_->SetInsertPoint(mark->getTerminator()) : llvm_->SetInsertPoint(mark);
  body();
}

Vec VectorBuilder::call(llvm::Function* callee, const std::vector<llvm::Value*>& arguments, DType result) {
  return {this, llvm_->CreateCall(callee, arguments), result};
}

Vec VectorBuilder::call_through(Pointer callee, const std::vector<Pointer>& arguments) {
  std::vector<llvm::Value*> values;
  for (const Pointer& argument : arguments) values.push_back(argument.ir);
  const std::vector<llvm::Type*> types(values.size(), llvm_->getPtrTy());
  return {this,
          llvm_->CreateCall(llvm::FunctionType::get(llvm_->getInt32Ty(), types, false), callee.ir, values),
          DType::I32};
}

void VectorBuilder::call_procedure(Pointer callee, const std::vector<llvm::Value*>& arguments) {
  std::vector<llvm::Type*> types(arguments.size());
  std::ranges::transform(arguments, types.begin(), &llvm::Value::getType);
  llvm_->CreateCall(llvm::FunctionType::get(llvm_->getVoidTy(), types, false), callee.ir, arguments);
}

Pointer address_of(llvm::Function* function) { return {function}; }

Vec VectorBuilder::call_shared(std::string_view name, const Vecs& arguments,
                               const std::function<Vec(const Vecs&)>& body) {
  const DType dtype = arguments[0].dtype;
  const int lanes = std::ranges::max(arguments, {}, &Vec::lanes).lanes;
  const std::string symbol = fmt::format("{}.{}x{}.{}", name, dtype, lanes, cpu_.name);
  llvm::Module& module = *llvm_->function->getParent();
  llvm::Function* callee = module.getFunction(symbol);
  if (!callee) {
    llvm::Type* type = llvm_->type_of(dtype, lanes);
    callee = llvm::Function::Create(llvm::FunctionType::get(type, std::vector(arguments.size(), type), false),
                                    llvm::Function::InternalLinkage, symbol, module);
    callee->addFnAttrs(llvm::AttrBuilder(module.getContext(), llvm_->function->getAttributes().getFnAttrs()));
    VectorBuilder inner(callee, cpu_, reproducible_);
    Vecs parameters;
    for (llvm::Argument& parameter : callee->args()) parameters.push_back({&inner, &parameter, dtype, lanes});
    inner.finish(body(parameters).ir);
  }
  std::vector<llvm::Value*> values;
  for (const Vec& argument : arguments) values.push_back(broadcast(argument, lanes).ir);
  return {this, llvm_->CreateCall(callee, values), dtype, lanes};
}

void VectorBuilder::finish(llvm::Value* result) {
  result ? llvm_->CreateRet(result) : llvm_->CreateRetVoid();
}

std::array<Vec, 4> VectorBuilder::x86_cpuid(uint32_t leaf) {
  llvm::Type* word = llvm_->getInt32Ty();
  auto* type = llvm::FunctionType::get(llvm::StructType::get(word, word, word, word), {word, word}, false);
  llvm::Value* words =
      llvm_->CreateCall(llvm::InlineAsm::get(type, "cpuid", "={ax},={bx},={cx},={dx},0,2", true),
                        {llvm_->getInt32(leaf), llvm_->getInt32(0)});
  std::array<Vec, 4> result;
  for (unsigned i = 0; i < 4; ++i) result[i] = {this, llvm_->CreateExtractValue(words, i), DType::U32};
  return result;
}

Vec VectorBuilder::x86_xcr0() {
  auto* type = llvm::FunctionType::get(llvm_->getInt32Ty(), {llvm_->getInt32Ty()}, false);
  return {
      this,
      llvm_->CreateCall(llvm::InlineAsm::get(type, "xgetbv", "={ax},{cx},~{dx}", true), {llvm_->getInt32(0)}),
      DType::U32};
}

Vec VectorBuilder::arm_features() {
  auto* type = llvm::FunctionType::get(llvm_->getInt64Ty(), false);
  return {this, llvm_->CreateCall(llvm::InlineAsm::get(type, "mrs $0, ID_AA64ISAR0_EL1", "=r", true)),
          DType::U64};
}

Vec VectorBuilder::cycle_counter() {
  return {this, llvm_->CreateIntrinsic(llvm::Intrinsic::readcyclecounter, {}, {}), DType::I64};
}

}  // namespace ingot::codegen
