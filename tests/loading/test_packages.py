"""The wheel, the .deb and `cmake --install`, each used from outside the checkout."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import BINARY, ROOT, SPIRALS, assert_matches, shell
from text_graph import dense_model

X = np.linspace(-1, 1, 15, dtype=np.float32).reshape(3, 5)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("installed")
    shell("cmake", "--install", BINARY.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def build(source, *flags):
    shell("cmake", "-S", source, "-B", source / "build", *flags)
    return shell("cmake", "--build", source / "build").stdout


def assert_example_runs(folder, *flags):
    example = shutil.copytree(SPIRALS.parent, folder / "example")
    build(example, *flags)
    assert shell(example / "build/demo").stdout.count("arm 2; predicted 2") == 2
    return example


def test_the_wheel_needs_nothing_but_numpy(tmp_path):
    (wheel,) = (ROOT / "dist").glob("*.whl")
    shell(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    shell(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", wheel)
    reference = dense_model(tmp_path / "m.pbtxt")
    np.save(tmp_path / "x.npy", X)
    bare = {"cwd": tmp_path, "env": {"PATH": "", "HOME": str(tmp_path)}}
    script = "import ingot, numpy; numpy.save('y', ingot.load('m.pbtxt')(x=numpy.load('x.npy'))['y'])"
    shell(python, "-c", script, **bare)
    assert_matches(np.load(tmp_path / "y.npy"), reference(X))

    command = tmp_path / "venv/bin/ingot"
    package = Path(shell(command, "compat", "--aot-path", **bare).stdout.strip()).parents[1]
    for line in shell("ldd", package / "bin/ingot").stdout.splitlines():
        assert str(package) in line or not any(name in line for name in ("LLVM", "proto", "zip", "yaml", "leveldb"))
    shell(package / "lib/ingot/bin/cmsml_compile_tf_graph", SPIRALS, tmp_path / "static", "-c", "m", "M")
    assert (tmp_path / "static/aot/m.o").exists()
    assert_example_runs(tmp_path, "-Dingot_DIR=" + shell(command, "--cmake-dir").stdout.strip())

    (tmp_path / "typed.py").write_text("import ingot\nscores: int = ingot.load('m', reproducible=True)(x=[1])\n")
    complaints = shell(
        sys.executable, "-m", "mypy", "--follow-imports=silent", "typed.py", cwd=tmp_path, status=1
    ).stdout
    assert 'expression has type "dict[str, ndarray' in complaints


def test_the_deb(tmp_path):
    shell("cpack", "--config", BINARY.parent / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("ingot_*.deb")
    assert "libprotobuf" in shell("dpkg-deb", "--field", package, "Depends").stdout
    shell("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_example_runs(tmp_path, f"-DCMAKE_PREFIX_PATH={tmp_path}/root/usr")


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_model_is_rebuilt_when_any_of_its_files_changes(prefix, tmp_path, generator):
    (tmp_path / "a b").mkdir()
    example = assert_example_runs(tmp_path / "a b", "-G", generator, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "Compiling the model" not in build(example)
    (example / "model/variables/variables.data-00000-of-00001").touch()
    assert "Compiling the model" in build(example)


def test_the_loader_and_the_runtime_targets(prefix, tmp_path):
    shutil.copy(Path(__file__).with_name("client.cpp"), tmp_path)
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.20)
project(user CXX)
find_package(ingot 0.1 REQUIRED)
add_executable(client client.cpp)
target_link_libraries(client ingot::runtime tf_xla_runtime ingot::tf_xla_runtime_shared)
""")
    build(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    reference = dense_model(tmp_path / "m.pbtxt")
    printed = shell(tmp_path / "build/client", tmp_path / "m.pbtxt", env={**os.environ, "PATH": ""}).stdout
    assert_matches(np.array(printed.split()[4:], np.float32).reshape(3, -1), reference(X))


@pytest.mark.parametrize("compiler_target", ["", "set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)"])
def test_a_cross_toolchain_is_followed(prefix, tmp_path, compiler_target):
    dense_model(tmp_path / "m.pbtxt")
    (tmp_path / "toolchain.cmake").write_text(f"""set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR {"arm64" if compiler_target else "aarch64"})
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
{compiler_target}
""")
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(ingot REQUIRED)
ingot_add_model(my-tagger MODEL m.pbtxt DIM batch=4 FETCH y REPRODUCIBLE)
""")
    build(tmp_path, "--toolchain", tmp_path / "toolchain.cmake", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "AArch64" in shell("readelf", "-h", tmp_path / "build/libmy-tagger.a").stdout
    assert '"reproducible": true' in (tmp_path / "build/my-tagger.ingot/my_tagger.json").read_text()
