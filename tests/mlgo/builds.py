"""A small C++ build to train on, and the sizes of what it links to."""

import json
import re
import shlex
from pathlib import Path

from harness import ingot, shell

FLAGS = ["-Oz", "-ffunction-sections", "-fdata-sections"]
CONTAINERS = {
    "vector": ("std::vector<{item}>", "items.push_back({item}{{i}})", "items.erase(items.begin())"),
    "list": ("std::list<{item}>", "items.push_front({item}{{i}})", "items.sort()"),
    "set": ("std::set<{item}>", "items.insert({item}{{i * 7 % 11}})", "items.erase({item}{{3}})"),
    "forward_list": ("std::forward_list<{item}>", "items.push_front({item}{{i}})", "items.reverse()"),
}
MODULE = """#include <{header}>
#include "shared.h"
struct {item} {{
  int key;
  long extra[{number} + 1] = {{}};
  bool operator<(const {item}& other) const {{ return key < other.key; }}
}};
int part{number}(int count) {{
  {container} items;
  for (int i = 0; i < count; ++i) {add};
  {change};
  auto copy = items;
  int sum = {number};
  for (const {item}& item : copy) sum = mix(sum, item.key);
  return sum;
}}
"""
SHARED = "inline int mix(int sum, int key) { while (key-- > 0) sum = (sum * 31 + key) % 1009; return sum; }\n"


def write_sources(folder, count=8):
    folder.mkdir(parents=True)
    (folder / "shared.h").write_text(SHARED)
    for number in range(count):
        header, parts = list(CONTAINERS.items())[number % len(CONTAINERS)]
        container, add, change = (part.format(item=f"Item{number}") for part in parts)
        fields = {"header": header, "container": container, "add": add, "change": change}
        (folder / f"part{number}.cpp").write_text(MODULE.format(item=f"Item{number}", number=number, **fields))
    declarations = "".join(f"int part{number}(int);\n" for number in range(count))
    calls = "".join(f'  std::printf("%d\\n", part{number}(count + 20));\n' for number in range(count))
    (folder / "main.cpp").write_text(f"#include <cstdio>\n{declarations}int main(int count, char**) {{\n{calls}}}\n")
    return sorted(folder.glob("*.cpp"))


def write_database(folder, sources, compiler="clang++-19", flags=FLAGS):
    folder.mkdir(parents=True, exist_ok=True)
    entries = [
        {
            "directory": str(folder),
            "file": str(source),
            "command": shlex.join([*compiler.split(), *flags, "-o", f"{source.name}.o", "-c", str(source)]),
        }
        for source in sources
    ]
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return folder


def link_command(compiler="clang++-19", flags="-Wl,--gc-sections"):
    return f"{compiler} {flags} {{objects}} -o {{output}}"


def loaded_bytes(binary):
    """By binutils: the sections with contents that are loaded."""
    text, data = shell("size", binary).stdout.splitlines()[1].split()[:2]
    return int(text) + int(data)


def section_bytes(binary, pattern):
    rows = [line.split() for line in shell("size", "-A", binary).stdout.splitlines()]
    return sum(int(row[1]) for row in rows if len(row) == 3 and re.fullmatch(pattern, row[0]))


def train(build, policy, *flags, status=0):
    return ingot("mlgo", "train", build, "-o", policy, *flags, status=status)


def summary(policy):
    return json.loads(Path(policy, "training.json").read_text())


def printed_flag(done):
    (flag,) = shlex.split(done.stdout.splitlines()[-1])
    return flag


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
