#include "codegen/module.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Pass.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Transforms/Scalar.h>

#include "codegen/machine.h"
#include "schedule/weights.h"
#include "support/error.h"

namespace ingot::codegen {
namespace {

// A linker leaves a program's control-flow protection on only if every object has a note that allows it. The
// landing pads and signatures that go with it do nothing on older processors.
void allow_branch_protection(llvm::Module& module) {
  const llvm::Triple triple(module.getTargetTriple());
  if (triple.isX86()) {
    for (const char* flag : {"cf-protection-branch", "cf-protection-return"})
      module.addModuleFlag(llvm::Module::Min, flag, 1);
  } else if (triple.isAArch64()) {
    for (const char* flag : {"branch-target-enforcement", "sign-return-address", "guarded-control-stack"})
      module.addModuleFlag(llvm::Module::Min, flag, 1);
  }
}

void protect_branches(llvm::Function& function) {
  // On x86, LLVM gives the targets of a table no landing pads, and marks the jump as untracked instead.
  function.addFnAttr("no-jump-tables", "true");
  if (!llvm::Triple(function.getParent()->getTargetTriple()).isAArch64()) return;
  function.addFnAttr("branch-target-enforcement");
  function.addFnAttr("sign-return-address", "non-leaf");
  function.addFnAttr("sign-return-address-key", "a_key");
}

void aim_at(const Cpu& cpu, llvm::Function& function) {
  function.addFnAttr("target-cpu", cpu.llvm_name);
  function.addFnAttr("target-features", cpu.llvm_features);
  function.addFnAttr("prefer-vector-width", std::to_string(8 * cpu.vector_bytes));
  function.addFnAttr("no-builtins");
  function.addFnAttr(llvm::Attribute::NoUnwind);
  protect_branches(function);
  function.setUWTableKind(llvm::UWTableKind::Default);  // For debuggers and profilers.
}

// src/procedures/, as the build compiled it. It is integer code that suits any little-endian 64-bit target.
constexpr unsigned char kProcedures[] = {
#include "procedures_generated.h"
};

class AfterEachFunction final : public llvm::FunctionPass {
 public:
  explicit AfterEachFunction(std::function<void()> action)
      : FunctionPass(identity), action_(std::move(action)) {}

  bool runOnFunction(llvm::Function& /*function*/) override { return action_(), false; }
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesAll(); }

 private:
  static inline char identity = 0;
  std::function<void()> action_;
};

}  // namespace

struct Module::State {
  llvm::LLVMContext context;
  llvm::Module module{"ingot", context};
  std::unique_ptr<llvm::TargetMachine> machine;
  bool reproducible = false;
  int64_t weight_bytes = 0;
  Object::ContentsBySection contents_by_section;

  llvm::Type* type_of(Slot slot) {
    if (slot == Slot::Void) return llvm::Type::getVoidTy(context);
    if (slot == Slot::Pointer) return llvm::PointerType::get(context, 0);
    return llvm::Type::getIntNTy(context, slot == Slot::I32 ? 32 : 64);
  }

  llvm::GlobalVariable* zeros(int64_t bytes, bool constant, const std::string& name) {
    auto* type = llvm::ArrayType::get(llvm::Type::getInt8Ty(context), bytes);
    auto* global = new llvm::GlobalVariable(module, type, constant, llvm::GlobalValue::InternalLinkage,
                                            llvm::Constant::getNullValue(type), name);
    global->setAlignment(llvm::Align(64));
    // Or else LLVM would fold loads to the zeros that stand in for the contents.
    global->setExternallyInitialized(true);
    return global;
  }

  llvm::GlobalVariable* weights(int64_t bytes, const std::string& name, Object::Contents contents) {
    llvm::GlobalVariable* global = zeros(std::max<int64_t>(bytes, 1), true, name);
    global->setSection(".rodata." + name);
    weight_bytes += bytes;
    expect(contents_by_section.emplace(global->getSection(), std::move(contents)).second,
           "a block of weights is new");
    return global;
  }
};

Module::Module(const std::string& triple, bool reproducible) : state_(std::make_unique<State>()) {
  state_->machine = make_machine(triple);
  state_->reproducible = reproducible;
  state_->context.setDiscardValueNames(true);
  state_->module.setTargetTriple(triple);
  state_->module.setDataLayout(state_->machine->createDataLayout());
  state_->module.setPICLevel(llvm::PICLevel::BigPIC);
  allow_branch_protection(state_->module);
}

Module::~Module() = default;

llvm::Function* Module::define(const FunctionSpec& spec, const std::function<void(VectorBuilder&)>& body) {
  std::vector<llvm::Type*> parameters;
  parameters.reserve(spec.parameters.size());
  for (const Slot slot : spec.parameters) parameters.push_back(state_->type_of(slot));
  auto* function = llvm::Function::Create(
      llvm::FunctionType::get(state_->type_of(spec.result), parameters, false),
      spec.exported ? llvm::Function::ExternalLinkage : llvm::Function::InternalLinkage, spec.name,
      state_->module);
  aim_at(spec.cpu, *function);
  if (spec.result == Slot::I32) function->addRetAttr(llvm::Attribute::SExt);
  if (spec.exported)
    llvm::GlobalAlias::create(fmt::format("{}_{}", spec.name, Object::kPendingFingerprint), function);
  VectorBuilder builder(function, spec.cpu, state_->reproducible);
  body(builder);
  if (spec.hoists_invariants) {
    llvm::legacy::FunctionPassManager passes(&state_->module);
    passes.add(llvm::createLICMPass());
    passes.doInitialization();
    passes.run(*function);
  }
  return function;
}

llvm::Function* Module::procedure(const std::string& symbol, const Cpu& cpu) {
  llvm::Module& module = state_->module;
  if (llvm::Function* known = module.getFunction(symbol)) return known;
  const llvm::StringRef bitcode(reinterpret_cast<const char*>(kProcedures), sizeof kProcedures);
  std::unique_ptr<llvm::Module> library =
      llvm::cantFail(llvm::parseBitcodeFile({bitcode, symbol}, state_->context));
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  if (llvm::NamedMDNode* flags = library->getModuleFlagsMetadata()) library->eraseNamedMetadata(flags);
  for (llvm::GlobalObject& global : library->global_objects()) {
    if (global.isDeclaration()) continue;
    global.setComdat(nullptr);
    if (global.getName() != symbol) global.setLinkage(llvm::GlobalValue::InternalLinkage);
    auto* function = llvm::dyn_cast<llvm::Function>(&global);
    if (!function) continue;
    function->setAttributes(function->getAttributes().removeFnAttributes(state_->context));
    aim_at(cpu, *function);
  }
  // The linker takes only what that one function needs.
  expect(!llvm::Linker::linkModules(module, std::move(library)), "a procedure can be linked");
  llvm::Function* function = module.getFunction(symbol);
  function->setLinkage(llvm::GlobalValue::InternalLinkage);
  return function;
}

Pointer Module::zeroed_global(int64_t bytes) { return {state_->zeros(bytes, false, "cache")}; }

Pointer Module::weights(int64_t bytes, const std::function<void(std::byte*)>& fill, const std::string& name) {
  const auto contents = std::make_shared<std::string>(bytes, '\0');
  fill(reinterpret_cast<std::byte*>(contents->data()));
  return {state_->weights(bytes, name, [contents](const Object::Sink& sink) { sink(*contents); })};
}

Pointer Module::weights(int64_t bytes, const Weights& contents, const std::string& name) {
  return {state_->weights(bytes, name, std::bind_front(&Weights::write_in_pieces, contents))};
}

Pointer Module::shared_weights(std::shared_ptr<const void> owner, std::span<const std::byte> contents) {
  const auto digest =
      llvm::BLAKE3::hash<16>({reinterpret_cast<const uint8_t*>(contents.data()), contents.size()});
  const std::string name = "ingot_weights_" + llvm::toHex(digest, true);
  if (llvm::GlobalVariable* same = state_->module.getGlobalVariable(name)) return {same};
  llvm::GlobalVariable* global = state_->weights(
      std::ssize(contents), name, [owner = std::move(owner), contents](const Object::Sink& sink) {
        sink({reinterpret_cast<const char*>(contents.data()), contents.size()});
      });
  global->setLinkage(llvm::GlobalValue::LinkOnceAnyLinkage);
  global->setVisibility(llvm::GlobalValue::HiddenVisibility);
  global->setComdat(state_->module.getOrInsertComdat(name));
  return {global};
}

void Module::make_exports_weak() {
  for (llvm::GlobalValue& global : state_->module.global_values()) {
    if (global.hasExternalLinkage() && !global.isDeclaration() && !llvm::isa<llvm::GlobalVariable>(global))
      global.setLinkage(llvm::GlobalValue::WeakAnyLinkage);
  }
}

std::string Module::llvm_ir() const {
  std::string text;
  llvm::raw_string_ostream(text) << state_->module;
  return text;
}

void Module::verify() const {
  std::string faults;
  if (llvm::raw_string_ostream report(faults); llvm::verifyModule(state_->module, &report))
    throw InternalError(faults);
}

Object Module::compile(const std::function<void(size_t, size_t)>& show) {
  const auto emit = [&](llvm::raw_pwrite_stream& stream) {
    // Kernels come already tiled and vectorised, so LLVM's optimiser is left out: it would cost more than all
    // the rest.
    llvm::legacy::PassManager passes;
    llvm::TargetLibraryInfoImpl library(state_->machine->getTargetTriple());
    library.disableAllFunctions();
    passes.add(new llvm::TargetLibraryInfoWrapperPass(library));
    // Without this the back end assumes a CPU with no masked accesses and no displacements in addresses.
    passes.add(llvm::createTargetTransformInfoWrapperPass(state_->machine->getTargetIRAnalysis()));
    passes.add(llvm::createEarlyCSEPass());

    expect(!state_->machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile),
           "the target can write objects");
    size_t done = 0;
    if (show) passes.add(new AfterEachFunction([&] { show(++done, state_->module.size()); }));
    passes.run(state_->module);
  };
  return {emit, state_->weight_bytes, state_->contents_by_section};
}

}  // namespace ingot::codegen
