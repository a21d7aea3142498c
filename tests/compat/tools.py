"""Runs the replacement tools from PATH, and C++ programs over the classes that they write."""

import functools
import os

from harness import ingot, shell


@functools.cache
def folder_of(flag):
    return ingot("compat", flag).stdout.strip()


def with_tools(**variables):
    return {**os.environ, "PATH": folder_of("--bin-dir") + os.pathsep + os.environ["PATH"], **variables}


def tool(name, *arguments, status=0, cwd=None, **variables):
    return shell(name, *arguments, status=status, cwd=cwd, env=with_tools(**variables))


def build_and_run(folder, source, *arguments, stdin=None):
    """Returns what the program prints."""
    (folder / "main.cpp").write_text(source)
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-I.", f"-I{folder_of('--include-dir')}"]
    shell("g++", *flags, "main.cpp", *arguments, "-o", "main", cwd=folder)
    return shell(folder / "main", cwd=folder, stdin=stdin).stdout
