"""Trains an inlining policy on each of three Debian packages, builds them from source with it, and runs their tests."""

import argparse
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import harness

FLAGS = "-Oz -DNDEBUG -ffunction-sections -fdata-sections"
DROP_UNUSED = "-Wl,--gc-sections"


@dataclass(frozen=True)
class Package:
    target: str
    binary: str
    link: str  # What the build adds to its link.
    options: tuple[str, ...]
    tests: tuple[str, str]  # The options that turn them off, and on.
    excluded: tuple[str, ...] = ()


PACKAGES = {
    "leveldb": Package(
        "leveldb",
        "libleveldb.so",
        "-shared -Wl,-soname,libleveldb.so.1d -lsnappy",
        ("-DBUILD_SHARED_LIBS=ON", "-DLEVELDB_BUILD_BENCHMARKS=OFF"),
        ("-DLEVELDB_BUILD_TESTS=OFF", "-DLEVELDB_BUILD_TESTS=ON"),
        ("--exclude", "*/leveldbutil.cc"),
    ),
    "ninja-build": Package("ninja", "ninja", "", (), ("-DBUILD_TESTING=OFF", "-DBUILD_TESTING=ON")),
    "jansson": Package(
        "jansson",
        "lib/libjansson.so",
        "-shared -Wl,-soname,libjansson.so.4,--version-script,jansson.sym",
        ("-DJANSSON_BUILD_SHARED_LIBS=ON", "-DJANSSON_BUILD_DOCS=OFF", "-DJANSSON_EXAMPLES=OFF"),
        ("-DJANSSON_WITHOUT_TESTS=ON", "-DJANSSON_WITHOUT_TESTS=OFF"),
    ),
}


def loaded_bytes(binary: Path) -> int:
    return sum(map(int, harness.shell("size", binary).stdout.splitlines()[1].split()[:2]))


def measure(name: str, options: argparse.Namespace) -> str:
    package, folder = PACKAGES[name], options.output / name
    folder.mkdir(parents=True, exist_ok=True)
    if not list(folder.glob("*.dsc")):
        harness.shell("apt-get", "source", name, cwd=folder)
    (source,) = (path.parent for path in folder.glob("*/debian"))
    clangs = {"CC": options.clang, "CXX": options.clang.replace("clang", "clang++")}

    def build(variant: str, plugin: Path | None, with_tests: bool = False) -> int:
        flags = f"{FLAGS} -fpass-plugin={plugin}" if plugin else FLAGS
        settings = [f"-DCMAKE_{language}_FLAGS={flags}" for language in ("C", "CXX")]
        settings += [f"-DCMAKE_{kind}_LINKER_FLAGS={DROP_UNUSED}" for kind in ("EXE", "SHARED")]
        settings += ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", package.tests[with_tests]]
        shutil.rmtree(folder / variant, ignore_errors=True)
        configure = ["cmake", "-GNinja", "-S", source, "-B", folder / variant]
        harness.shell(*configure, *settings, *package.options, env=os.environ | clangs)
        harness.shell("ninja", "-C", folder / variant, "all" if with_tests else package.target)
        return loaded_bytes(folder / variant / package.binary)

    default = build("default", None)
    driver = clangs["CC" if name == "jansson" else "CXX"]
    link = f"{driver} {DROP_UNUSED} {{objects}} -o {{output}} {package.link}"
    train = ["mlgo", "train", ".", "-o", str(folder / "policy"), "--minutes", str(options.minutes), "--link", link]
    subprocess.run([harness.BINARY, *train, *package.excluded], cwd=folder / "default", check=True)
    trained = build("trained", folder / "policy/plugin.so", with_tests=True)
    tests = harness.shell("ctest", "--no-tests=error", cwd=folder / "trained").stdout.count(" Passed ")

    harness.ingot("mlgo", "plugin", options.borrowed, "-o", folder / "borrowed.so", "--clang", options.clang)
    borrowed = build("borrowed", folder / "borrowed.so")
    summary = json.loads((folder / "policy/training.json").read_text())
    changes = [trained / default - 1, *(summary["total"][part]["change"] for part in ("code", "unwind"))]
    changes += [summary["held_out"]["change"], borrowed / default - 1]
    cells = [name, summary["modules"], summary["compiles"], default, *(f"{change:+.1%}" for change in changes), tests]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packages", nargs="+", choices=PACKAGES, default=list(PACKAGES))
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--clang", default="clang-19")
    parser.add_argument("--borrowed", type=Path, default=harness.MODELS / "mlgo_inliner_llvm12/model")
    parser.add_argument("--output", type=lambda text: Path(text).resolve(), default=harness.ROOT / "build/bench/mlgo")
    options = parser.parse_args()
    rows = [measure(name, options) for name in options.packages]
    print("| Package | Modules | Compiles | `-Oz` | Trained | Code | Unwind | Held out | Borrowed | Tests passed |")
    print("|---" + "|--:" * 9 + "|", *rows, sep="\n")


if __name__ == "__main__":
    main()
