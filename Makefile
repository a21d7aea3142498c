# The build itself is CMake's; these targets also install what it needs.

PYTHON := .venv/bin/python
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
CONFIGURE = cmake -S . -B build -G Ninja -DCMAKE_UNITY_BUILD=ON $(CMAKE_FLAGS)
# The folder of real models that some tests and the benchmark use.
export INGOT_MODELS ?= $(abspath ../shared/models)

.PHONY: all demo build-tests test lint bench clean

all:
	scripts/install_packages.sh build
	$(CONFIGURE)
	cmake --build build -j $(JOBS) --target ingot

demo: all
	build/ingot compile examples/spirals/model -o build/demo --name spirals
	$(CXX) -std=c++17 -O2 -Wall -Wextra -Werror -Ibuild/demo examples/spirals/main.cpp build/demo/spirals.o -o build/demo/demo
	build/demo/demo

build-tests: .venv/installed
	scripts/install_packages.sh build test
	$(CONFIGURE) -DINGOT_TESTS=ON
	cmake --build build -j $(JOBS)

test: build-tests
	$(PYTHON) -m pytest -q -n auto --dist loadfile

lint: build-tests
	scripts/install_packages.sh lint
	scripts/lint.sh

bench: all .venv/installed
	$(PYTHON) bench/against_xla.py
	$(PYTHON) bench/run_time_axes.py
	$(PYTHON) bench/compile_cost.py

clean:
	rm -rf build

.venv/installed: tests/requirements.txt
	scripts/install_packages.sh test
	/usr/bin/python3 -m venv .venv
	$(PYTHON) -m pip install --quiet --no-compile -r $<
	touch $@
