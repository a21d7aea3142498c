"""Builds a client of LLVM's ReleaseModeModelRunner."""

from pathlib import Path

from harness import ingot, shell

# The lines of LLVM's build that concern the model.
PROJECT = f"""cmake_minimum_required(VERSION 3.20)
project(client C CXX)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
include(${{LLVM_CMAKE_DIR}}/TensorFlowCompile.cmake)
include_directories(${{TENSORFLOW_AOT_PATH}}/include ${{LLVM_INCLUDE_DIRS}} ${{CMAKE_BINARY_DIR}})
add_subdirectory(${{TENSORFLOW_AOT_PATH}}/xla_aot_runtime_src tf_runtime)
install(TARGETS tf_xla_runtime EXPORT exports ARCHIVE DESTINATION lib)
install(EXPORT exports DESTINATION lib)
tf_find_and_compile(${{LLVM_INLINER_MODEL_PATH}} "" "" "" serve action InlinerSizeModel llvm::InlinerSizeModel)
add_executable(client {Path(__file__).with_name("release_client.cpp")} ${{GeneratedMLSources}})
target_compile_options(client PRIVATE -std=c++17 -fno-rtti -fno-exceptions)
target_link_libraries(client LLVM ${{MLLinkDeps}})
"""
COMPILER = Path(ingot("compat", "--bin-dir").stdout.strip()) / "saved_model_cli"


def build_client(folder, *flags):
    (folder / "CMakeLists.txt").write_text(PROJECT)
    aot_path = ingot("compat", "--aot-path").stdout.strip()
    shell("cmake", "-G", "Ninja", "-B", "build", f"-DTENSORFLOW_AOT_PATH={aot_path}", *flags, cwd=folder)
    shell("cmake", "--build", "build", cwd=folder)

    def decide(steps, selector=""):
        features = "\n".join(" ".join(str(value[0]) for value in list(step.values())[:-2]) for step in steps)
        return list(map(int, shell(folder / "build/client", input=f"{selector}\n{features}\n").stdout.split()))

    return decide
