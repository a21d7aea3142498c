"""`ingot report`, and names that would be markup."""

import json
import re
import subprocess
from html.parser import HTMLParser

import pytest
from harness import BINARY, SPIRALS, ingot, shell
from text_graph import TextGraph

HOSTILE = ['<script>alert("1")</script>', "a*/b\nc", "\"'><img src=x>", "\\N&lt;\\", "--></svg>", "größe"]


class Page(HTMLParser):
    """The tags, the links, and the text under each id."""

    def __init__(self, model, folder, *flags):
        super().__init__()
        self.tags, self.links, self.texts, self.classes, self.current = set(), [], {None: []}, {}, None
        self.messages = ingot("report", model, "-o", folder / "report.html", *flags).stderr
        self.feed((folder / "report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        self.links += [value for name, value in attributes.items() if name.endswith(("href", "src"))]
        if not attributes.get("id", "a_").startswith("a_"):
            self.current = attributes["id"]
            self.classes[self.current] = attributes.get("class", "")

    def handle_data(self, text):
        self.texts.setdefault(self.current, []).append(text.strip())

    def under(self, prefix):
        return {key: texts for key, texts in self.texts.items() if re.fullmatch(rf"{prefix}\d+", key or "")}

    def edges(self):
        ops = {texts[1]: [text for text in texts if text][1] for texts in self.under("node").values()}
        return {tuple(ops[end] for end in texts[1].split("->")) for texts in self.under("edge").values()}

    def marked(self):
        return sorted(
            list(filter(None, texts))[2] for key, texts in self.under("node").items() if "obstacle" in self.classes[key]
        )

    def assert_self_contained(self):
        assert not self.tags & {"script", "img", "link", "iframe", "image"}
        assert all(link.startswith("#") and link[1:] in self.classes for link in self.links)


def test_layers_fusion_and_memory(tmp_path):
    graph = TextGraph()
    product = graph.node("MatMul", graph.input("x", [None, 5]), graph.constant([list(range(20))] * 5), name="dense")
    graph.node("Relu", graph.node("Identity", product), name="activation")
    page = Page(graph.save(tmp_path / "m.pbtxt"), tmp_path, "--batch=3")
    page.assert_self_contained()
    assert page.edges() == {("input", "MatMul"), ("MatMul", "Relu")}
    (row,) = page.under("kernel").values()
    assert row[:3] == ["1", "dense", "activation"]
    assert {"100.0%", f"{4 * 5 * 20} B", f"{4 * 3 * 5} B", f"{4 * 3 * 20} B"} <= set(row)


def test_edges_pass_through_calls(tmp_path):
    page = Page(SPIRALS, tmp_path)
    page.assert_self_contained()
    ends = set().union(*page.edges())
    assert {"input", "MatMul", "Softmax"} <= ends
    assert not ends & {"StatefulPartitionedCall", "Const", "ReadVariableOp", "Identity"}


@pytest.mark.parametrize("name", ["tiny_kws_int8", "cms_particlenet_hlt", "unicode_thai_lstm"])
def test_real_models(shared_models, tmp_path, name):
    from shared_cases import Case

    case = Case(shared_models / name)
    page = Page(case.model, tmp_path, *case.flags())
    page.assert_self_contained()
    assert len(page.under("edge")) >= len(page.under("node")) - 1 > 8
    assert len(page.under("kernel")) > 5


def test_obstacles_are_marked_even_in_a_large_model(tmp_path):
    graph = TextGraph()
    last = graph.input("x", [None, 5])
    for index in range(3000):
        last = graph.node("Frobnicate" if index in (7, 2001) else "Tanh", last, name=f"n{index}")
    page = Page(graph.save(tmp_path / "m.pbtxt"), tmp_path)
    page.assert_self_contained()
    assert "will not compile" in page.messages
    assert page.marked() == ["n2001", "n7"]
    assert len(page.under("obstacle")) == 2
    assert len(page.under("node")) < 600


def hostile_model(path, op):
    graph = TextGraph()
    inputs = [graph.input(name, [None, 2]) for name in HOSTILE]
    for name, source in zip(HOSTILE, inputs, strict=True):
        graph.node(op, source, name=name + "!")
    return graph.save(path)


@pytest.mark.parametrize("op", ["Tanh", "<b>Odd"])
def test_names_stay_text_in_the_report(tmp_path, op):
    page = Page(hostile_model(tmp_path / "<i>.pbtxt", op), tmp_path)
    page.assert_self_contained()
    assert "i" not in page.tags
    for place in ("node", "kernel" if op == "Tanh" else "obstacle"):
        assert {name.replace("\n", "\\n") + "!" for name in HOSTILE} <= set().union(*page.under(place).values())


def test_names_stay_text_in_headers_and_the_manifest(tmp_path):
    ingot("compile", hostile_model(tmp_path / "m.pbtxt", "Tanh"), "-o", tmp_path, "--cpu=native")
    manifest = json.loads((tmp_path / "net.json").read_text())
    assert {port["name"] for port in manifest["inputs"]} == set(HOSTILE)
    (tmp_path / "main.cpp").write_text(
        '#include <cstdio>\n#include "net.hpp"\nint main() { std::puts(net_manifest()); }'
    )
    shell("c++", "-Wall", "-Werror", "main.cpp", "net.o", cwd=tmp_path)
    assert json.loads(subprocess.check_output([tmp_path / "a.out"])) == manifest
    assert "script" not in re.sub(
        r"\w*_script\w*|\bscript_\w*", "", shell("cc", "-E", "-P", "net.h", cwd=tmp_path).stdout
    )


def test_without_graphviz(tmp_path):
    done = shell(BINARY, "report", SPIRALS, "-o", tmp_path / "report.html", env={"PATH": ""}, status=1)
    assert "install graphviz" in done.stderr
    assert not list(tmp_path.iterdir())
