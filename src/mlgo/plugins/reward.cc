// Loaded into clang, it scores each function's register allocation as development mode does. It appends the
// name, a NUL and the score as a float to a file.
#include <llvm/CodeGen/MachineBlockFrequencyInfo.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/RegisterTargetPassConfigCallback.h>

#include <fstream>

// libLLVM exports these, but does not install their header.
namespace llvm {
struct RegAllocScore {
  double counts[6];
  double getScore() const;
};
RegAllocScore calculateRegAllocScore(const MachineFunction&, const MachineBlockFrequencyInfo&);
}  // namespace llvm

namespace {

llvm::cl::opt<std::string> reward_file("ingot-reward-file");

struct Scoring : llvm::MachineFunctionPass {
  static inline char ID = 0;

  Scoring() : MachineFunctionPass(ID) {}

  llvm::StringRef getPassName() const override { return "Ingot's register allocation score"; }

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    usage.addRequired<llvm::MachineBlockFrequencyInfoWrapperPass>();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    const auto& frequencies = getAnalysis<llvm::MachineBlockFrequencyInfoWrapperPass>().getMBFI();
    const auto score = static_cast<float>(llvm::calculateRegAllocScore(function, frequencies).getScore());
    file << function.getName().str() << '\0';
    file.write(reinterpret_cast<const char*>(&score), sizeof score).flush();
    return false;
  }

  std::ofstream file{reward_file, std::ios::app};
};

// A pass may be inserted only once, and LLVM deletes it with the pipeline.
const llvm::RegisterTargetPassConfigCallback insertion([](llvm::TargetMachine&, llvm::PassManagerBase&,
                                                          llvm::TargetPassConfig* passes) {
  passes->insertPass(&llvm::VirtRegRewriterID, new Scoring);
});

}  // namespace
