"""tfcompile, with a config as its manual describes."""

import re

import pytest
from text_graph import TextGraph
from tools import build_and_run, tool

CONFIG = """# Positions follow this order.
feed { id { node_name: "spare" } shape { dim { size: 1 } } }
feed { id { node_name: "hits" } shape { dim { size: 1 } dim { size: 4 } } name: "hits" }
fetch { id { node_name: "top" output_index: 1 } name: "best" }
fetch { id { node_name: "counted" } }
variable { node_name: "steps" shape { } type: DT_INT32 }
"""


@pytest.fixture
def folder(tmp_path):
    graph = TextGraph()
    graph.input("spare", [None])
    graph.node("TopKV2", graph.input("hits", [None, 4]), graph.constant(2, "int32"), name="top")
    int32 = {"dtype": "type: DT_INT32"}
    steps = graph.node("VarHandleOp", name="steps", shape="shape {}", shared_name='s: "steps"', **int32)
    added = graph.node("AssignAddVariableOp", steps, graph.constant(3, "int32"), **int32)
    graph.node("ReadVariableOp", steps, f"^{added}", name="counted", **int32)
    graph.save(tmp_path / "graph.pbtxt")
    return tmp_path


def tfcompile(folder, config, *flags, status=0):
    (folder / "config.pbtxt").write_bytes(config.encode())
    files = ["--graph=graph.pbtxt", "--config=config.pbtxt", "--cpp_class=::cms::Top"]
    return tool("tfcompile", *files, *flags, status=status, cwd=folder)


@pytest.mark.parametrize(
    "config", [CONFIG, "\ufeff" + CONFIG.replace("\n", "\r\n"), ("# A comment.\n" + CONFIG).replace("\n", "\r")]
)
def test_feeds_fetches_and_variables(folder, config):
    tfcompile(folder, config, "--gen_name_to_index", "--xla_cpu_multi_thread_eigen=false", "--entry_point=top")
    source = """
#include <cstdio>
#include "out.h"
int main() {
  cms::Top top;
  const float hits[] = {0.5f, 3, -1, 2};
  top.set_arg_hits_data(hits);
  top.arg0() = 1;
  top.var_steps() = 10;
  if (!top.Run() || !top.Run()) return 1;
  std::printf("%d %d %d ", top.result_best(0, 0), top.result0(0, 1), top.result1());
  std::printf("%d %d", top.var_steps(), top.LookupArgIndex("hits"));
}"""
    assert build_and_run(folder, source, "out_model.o", "out_helper.o") == "1 3 16 16 1"


def test_dump_fetch_nodes(folder):
    assert tfcompile(folder, CONFIG, "--dump_fetch_nodes").stdout == "counted,top"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("fetch {", "#", "no fetch"),
        ('feed { id { node_name: "hits"', "#", "'hits', which the config does not feed"),
        ("size: 4", "size: -1", "fully known"),
        (' name: "hits"', " type: DT_INT32", "int32"),
        ('"best"', '"be st"', "identifier"),
        ("size: 1 } } }", 'size: 1 } } name: "hits_data" }', "clashes"),
        ("type: DT_INT32", "type: DT_INT32 readonly: true", "readonly"),
        ("output_index", "output_idx", "output_idx"),
    ],
)
def test_refusals(folder, old, new, message):
    assert re.search(message, tfcompile(folder, CONFIG.replace(old, new), status=1).stderr)
    assert not list(folder.glob("out*"))
