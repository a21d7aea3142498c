# The build itself is CMake's; these targets also install what it needs.

PYTHON := .venv/bin/python
CMAKE_FLAGS ?=
# The folder of real models that some tests and the benchmark use.
export INGOT_MODELS ?= $(abspath ../shared/models)

.PHONY: all demo test lint bench clean

all:
	scripts/install_packages.sh build
	cmake -S . -B build -G Ninja $(CMAKE_FLAGS)
	cmake --build build --target ingot

demo: all
	build/ingot compile examples/spirals/model -o build/demo --name spirals
	$(CXX) -std=c++17 -O2 -Wall -Wextra -Werror -Ibuild/demo examples/spirals/main.cpp build/demo/spirals.o -o build/demo/demo
	build/demo/demo

test: .venv/installed
	scripts/install_packages.sh build test
	cmake -S . -B build -G Ninja -DINGOT_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build
	$(PYTHON) -m pytest -q -n auto --dist loadfile

lint: .venv/installed
	scripts/install_packages.sh build test lint
	scripts/lint.sh

bench: all .venv/installed
	$(PYTHON) bench/against_xla.py

clean:
	rm -rf build

.venv/installed: tests/requirements.txt
	scripts/install_packages.sh test
	/usr/bin/python3 -m venv .venv
	$(PYTHON) -m pip install --quiet --no-compile -r $<
	touch $@
