# The build itself is CMake's; these targets also install what it needs.

PYTHON := .venv/bin/python
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
CONFIGURE = cmake -S . -B build -G Ninja -DCMAKE_UNITY_BUILD=ON $(CMAKE_FLAGS)
# The folder of real models that some tests and the benchmark use.
export INGOT_MODELS ?= $(abspath ../shared/models)
# The benchmarks share the tests' harness.
BENCH_PATH = PYTHONPATH=bench:tests:tests/onnx:tests/gpu:tests/forests:tests/tensorflow
BENCH = $(BENCH_PATH) $(PYTHON)
BENCH_FLAGS ?=
FUZZ_SECONDS ?= 900
GPU_BUNDLE ?= build/gpu-bundle.tar.xz
# On the machine with the GPU: a Python that has PyTorch and JAX for CUDA.
GPU_PYTHON ?= python3

.PHONY: all demo wheel deb build-tests build-fuzz test fuzz lint bench bench-networks bench-forests \
  bench-large bench-recommenders bench-scaling bench-kernels bench-threads bench-axes bench-weights bench-compile bench-load \
  bench-columns bench-mlgo test-docs test-git-install test-gpu bench-gpu gpu-bundle clean

all:
	scripts/install_packages.sh build
	$(CONFIGURE)
	cmake --build build -j $(JOBS)

demo: all
	build/ingot compile examples/spirals/model -o build/demo --name spirals
	$(CXX) -std=c++17 -O2 -Wall -Wextra -Werror -Ibuild/demo examples/spirals/main.cpp build/demo/spirals.o -o build/demo/demo
	build/demo/demo

deb: all
	scripts/install_packages.sh test
	cpack --config build/CPackConfig.cmake -B dist

# It shares the build folder, so that nothing is compiled twice. pip leaves its own prefix there, which is undone.
wheel: build-tests
	rm -f dist/*.whl
	$(PYTHON) -m pip wheel --quiet --no-deps --no-build-isolation --config-settings build-dir=build --wheel-dir dist .
	cmake -B build -UCMAKE_INSTALL_PREFIX $(CMAKE_FLAGS) >/dev/null

build-tests: .venv/installed
	scripts/install_packages.sh build test
	$(CONFIGURE) -DINGOT_TESTS=ON -DINGOT_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(PYTHON))
	cmake --build build -j $(JOBS)

# The readers, passes and plan under ASan and UBSan. Optimising them pays only in a long run.
build-fuzz:
	scripts/install_packages.sh build test
	cmake -S . -B build/sanitized -G Ninja -DCMAKE_UNITY_BUILD=ON -DINGOT_FUZZ=ON -DCMAKE_CXX_COMPILER=clang++-19 \
	  -DCMAKE_C_COMPILER=clang-19 -DCMAKE_BUILD_TYPE=$(if $(filter fuzz,$(MAKECMDGOALS)),,None) $(CMAKE_FLAGS)
	cmake --build build/sanitized -j $(JOBS) --target fuzz

fuzz: build-fuzz .venv/installed
	INGOT_FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTHON) -m pytest -q -n $(JOBS) tests/fuzz

test: wheel build-fuzz
	$(PYTHON) -m pip install --quiet --no-deps --force-reinstall dist/*.whl
	$(PYTHON) -m pytest -q -n auto --dist loadfile

test-docs: build-tests
	INGOT_LONG_DOCS=1 $(PYTHON) -m pytest -q tests/test_docs_long.py

test-git-install: .venv/installed
	scripts/install_packages.sh build test
	INGOT_FROM_GIT=1 $(PYTHON) -m pytest -q tests/loading/test_packages.py -k from_git

test-gpu: build-tests
	INGOT_ALL_MODELS=1 $(PYTHON) -m pytest -q -n auto tests/gpu/test_gpu_models.py
	INGOT_GRAPHS=1000 build/unit_tests --gtest_filter='RandomGraphsOnGpu.*'
	INGOT_GRAPHS=150 build/unit_tests --gtest_filter='Random*OnGpu.*-RandomGraphs*'

lint: build-tests build-fuzz
	scripts/install_packages.sh lint
	scripts/lint.sh

bench: bench-networks
	$(MAKE) bench-large BENCH_FLAGS=
	$(MAKE) bench-large BENCH_FLAGS='--threads $(shell nproc) --output build/bench/large-threads'
	$(MAKE) bench-forests BENCH_FLAGS=
	$(MAKE) bench-recommenders BENCH_FLAGS=

bench-networks: all .venv/bench-installed
	$(BENCH) bench/compare.py $(BENCH_FLAGS)

bench-large: all .venv/bench-installed .venv/torch/bench-installed
	$(BENCH) bench/compare.py --large-set --peers onnxruntime openvino iree sofie --output build/bench/large $(BENCH_FLAGS)

bench-forests: all .venv/bench-installed $(if $(shell command -v micromamba),.venv/root/bin/python)
	$(BENCH) -m forest_race.compare $(BENCH_FLAGS)

bench-recommenders: all .venv/installed .venv/torch/bin/python
	$(BENCH) bench/recommender_race.py $(BENCH_FLAGS)

bench-scaling: all .venv/installed
	$(BENCH) bench/scaling.py $(BENCH_FLAGS)

bench-kernels: all .venv/installed
	$(BENCH) bench/kernels.py $(BENCH_FLAGS)

bench-threads: all .venv/installed
	$(BENCH) bench/threads.py $(BENCH_FLAGS)

bench-axes: all .venv/installed
	$(BENCH) bench/run_time_axes.py $(BENCH_FLAGS)

bench-weights: all .venv/installed
	$(BENCH) bench/narrow_weights.py $(BENCH_FLAGS)

bench-compile: all .venv/installed
	$(BENCH) bench/compile_cost.py $(BENCH_FLAGS)

bench-columns: all .venv/installed
	$(BENCH) bench/columns.py $(BENCH_FLAGS)

bench-mlgo: all .venv/installed
	$(BENCH) bench/mlgo_training.py $(BENCH_FLAGS)

bench-load: wheel
	$(PYTHON) -m pip install --quiet --no-deps --force-reinstall dist/*.whl
	$(BENCH) bench/loading.py $(BENCH_FLAGS)

gpu-bundle: all .venv/installed
	$(BENCH) -m on_gpu.bundle $(GPU_BUNDLE)

# With a bundle from another machine, it builds and installs nothing.
bench-gpu: $(if $(wildcard $(GPU_BUNDLE)),,gpu-bundle)
	$(BENCH_PATH) $(GPU_PYTHON) -m on_gpu.compare $(GPU_BUNDLE) $(BENCH_FLAGS)

clean:
	rm -rf build dist

.venv/installed: tests/requirements.txt tests/onnx/requirements.txt tests/forests/requirements.txt
	scripts/install_packages.sh test
	/usr/bin/python3 -m venv .venv
	$(PYTHON) -m pip install --quiet --no-compile -r $<
	$(PYTHON) -m pip install --quiet --no-deps --upgrade --target .venv/onnx-current -r tests/onnx/requirements.txt
	$(PYTHON) -m pip install --quiet --no-deps --upgrade --target .venv/xgboost-2 -r tests/forests/requirements.txt
	touch $@

# TMVA, the oracle and a rival for its forests.
.venv/root/bin/python: | .venv/installed
	micromamba create --yes --quiet --override-channels --channel=conda-forge --prefix $(abspath .venv/root) root_base numpy

# It exports models, and is their oracle. Its Python is of the same version, so that it can load the wheel.
.venv/torch/bin/python: | .venv/torch/installed ;
.venv/torch/installed: tests/onnx/torch_requirements.txt | .venv/installed
	micromamba create --yes --quiet --override-channels --channel=conda-forge --prefix $(abspath .venv/torch) \
	  pytorch-cpu=2.13 pytorch_geometric=2.7 pip python=$(patsubst /usr/bin/python%,%,$(realpath /usr/bin/python3))
	.venv/torch/bin/python -m pip install --quiet -r $<
	touch $@

.venv/bench-installed: bench/requirements.txt .venv/installed
	$(PYTHON) -m pip install --quiet --no-compile -r $<
	touch $@

.venv/torch/bench-installed: .venv/torch/bin/python
	micromamba install --yes --quiet --override-channels --channel=conda-forge --prefix $(abspath .venv/torch) \
	  pytorch-cpu=2.13 torchvision=0.28
	$< -m pip install --quiet transformers==5.27.1
	touch $@
