"""The wheel, the .deb and `cmake --install`, each used from outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import xgboost
from harness import BINARY, ROOT, SPIRALS, assert_matches, shell
from onnx import TensorProto, helper, save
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


def assert_every_kind_runs(command, folder, **options):
    """An installed `ingot` on a model of each format, against what each computes."""
    folder.mkdir()
    x = np.abs(X)
    negate = tf.function(lambda x: {"y": -x}).get_concrete_function(tf.TensorSpec([None, 5], name="x"))
    tf.saved_model.save(tf.Module(), str(folder / "saved"), negate)
    (folder / "m.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved")).convert())
    ports = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 5])] for name in "xy")
    graph = helper.make_graph([helper.make_node("Sqrt", ["x"], ["y"])], "main", *ports)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), folder / "m.onnx")
    forest = xgboost.XGBRegressor(n_estimators=3).fit(x, x[:, 0])
    forest.save_model(folder / "m.json")
    hashed = tf.function(lambda x: {"y": tf.strings.to_hash_bucket_fast(x, 1000)})
    tf.saved_model.save(
        tf.Module(), str(folder / "words"), hashed.get_concrete_function(tf.TensorSpec([None], tf.string, "x"))
    )
    words = np.array([b"tea", b"stove"])
    cases = {
        "m.pbtxt": (x, dense_model(folder / "m.pbtxt")(x)),
        "saved": (x, -x),
        "m.tflite": (x, -x),
        "m.onnx": (x, np.sqrt(x)),
        "m.json": (x, forest.predict(x)[:, None]),
        "words": (words, hashed(words)["y"].numpy()),
    }
    for model, (given, wanted) in cases.items():
        np.savez(folder / "in.npz", x=given)
        shell(command, "run", folder / model, "--inputs", folder / "in.npz", "-o", folder / "out.npz", **options)
        assert_matches(np.load(folder / "out.npz")["y"], wanted, what=model)
    shell(command, "compile", folder / "saved", "-o", folder, "--device=cuda", **options)
    assert ".entry" in (folder / "net.ptx").read_text()


def new_environment(folder, requirement):
    shell(sys.executable, "-m", "venv", "--without-pip", folder)
    install = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-compile", requirement]
    subprocess.run(install, check=True)  # A build from source takes longer than `shell` allows.
    return folder / "bin/python"


@pytest.mark.skipif("INGOT_FROM_GIT" not in os.environ, reason="it builds everything anew; `make test-git-install`")
def test_an_install_from_git(tmp_path):
    python = new_environment(tmp_path / "venv", f"git+{ROOT.as_uri()}")
    assert_every_kind_runs(python.with_name("ingot"), tmp_path / "kinds", cwd=tmp_path)
    assert (
        "float32[batch, 5]"
        in shell(python, "-c", "import ingot; print(ingot.load('kinds/saved'))", cwd=tmp_path).stdout
    )


def test_the_wheel_needs_nothing_but_numpy(tmp_path):
    (wheel,) = (ROOT / "dist").glob("*.whl")
    python = new_environment(tmp_path / "venv", wheel)
    reference = dense_model(tmp_path / "m.pbtxt")
    np.save(tmp_path / "x.npy", X)
    bare = {"cwd": tmp_path, "env": {"PATH": "", "HOME": str(tmp_path)}}
    script = "import ingot, numpy; numpy.save('y', ingot.load('m.pbtxt')(x=numpy.load('x.npy'))['y'])"
    shell(python, "-c", script, **bare)
    assert_matches(np.load(tmp_path / "y.npy"), reference(X))

    command = tmp_path / "venv/bin/ingot"
    assert_every_kind_runs(command, tmp_path / "kinds", **bare)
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
    assert_every_kind_runs(tmp_path / "root/usr/bin/ingot", tmp_path / "kinds", cwd=tmp_path)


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
