"""cms_tfaot_compile, and tfaot::Model over what it writes."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import SPIRALS, ingot, shell
from tools import build_and_run, folder_of, tool

CONFIG = """model:
  name: {name}  # Names the class.
  version: "1.0.0"
  saved_model: {model}
  author: Ingot

compilation:
  batch_sizes: [1, 2, 4]
  namespace: null
  xla_flags: []
"""
# TensorFlow's first output for the rows 0..3, 4..7 and 8..11.
VALUES = {"simple": [0.6480935, 0.5274389, 0.4965793], "multi": [0.6170300, 0.5639964, 0.5433152]}

PLUGIN = """
#include <iostream>
#include <limits>
#include "PhysicsTools/TensorFlowAOT/interface/Model.h"
#include "%(simple)s/model.h"
#include "%(multi)s/model.h"

void produce() {
  std::cout.precision(9);
  const tfaot::FloatArrays rows{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}};
  const tfaot::DoubleArrays wide{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}};
  tfaot::Model<tfaot_model::test_simple> simple;
  const float nan = std::numeric_limits<float>::quiet_NaN();
  simple.run<tfaot::FloatArrays>(4, tfaot::FloatArrays(4, {nan, 1e38f, -nan, 1e-44f}));  // What pads the next call.
  for (const char* rule : {"3:4", "3:2,2", "3:1,1,1"}) {
    simple.setBatchRule(rule);
    const auto [scores] = simple.run<tfaot::FloatArrays>(3, rows);
    for (const auto& row : scores) std::cout << row[0] << ' ';
    std::cout << '\\n';
  }
  tfaot::Model<tfaot_model::test_multi> multi;
  const auto [scores, flags] = multi.run<tfaot::FloatArrays, tfaot::BoolArrays>(3, rows, wide);
  for (size_t i = 0; i < 3; ++i) std::cout << (flags[i][0] && !flags[i][1] ? scores[i][0] : -1) << ' ';
}
"""


def compile_model(folder, name, model, *flags, status=0, text=CONFIG, **variables):
    config = folder / f"{name}.yaml"
    config.write_bytes(text.replace("{name}", name).replace("{model}", json.dumps(str(model))).encode())
    return tool("cms_tfaot_compile", "-c", config, "-o", folder / name, *flags, status=status, **variables)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("dev", [False, True])
def test_cms_test_models(shared_models, tmp_path, dev):
    headers, objects = {}, []
    for kind in VALUES:
        name, scram = f"test_{kind}", f"tfaot-model-test-{kind}"
        out = tmp_path / name
        include, lib = (f"include/{scram}/", "lib/") if dev else ("", "")
        if dev:
            (out / "lib").mkdir(parents=True)
            (out / "lib/stale.o").touch()
        model = shared_models / f"cms_tfaot_{kind}/model"
        compile_model(tmp_path, name, model, *["--dev"] * dev, CMSSW_BASE=str(tmp_path))
        stems = [f"{name}_bs{size}" for size in (1, 2, 4)]
        wanted = {f"{include}{stem}.h" for stem in stems} | {f"{lib}{stem}.o" for stem in stems}
        assert files_in(out) == wanted | {f"{include}model.h", f"{scram}.xml"}

        root = ElementTree.parse(out / f"{scram}.xml").getroot()
        base = f"TFAOT_MODEL_TEST_{kind.upper()}_BASE"
        assert root.attrib == {"name": scram, "version": "1.0.0", "revision": "1"}
        assert {each.get("name"): each.get("default") for each in root.find("client")} == {
            base: f"$CMSSW_BASE/{name}" if dev else "@TOOL_BASE@",
            "LIBDIR": f"${base}/lib",
            "INCLUDE": f"${base}/include",
        }
        assert root.find("use").attrib == {"name": "tensorflow-xla-runtime"}
        assert [each.get("LDFLAGS") for each in root.iter("flags")] == [f"${base}/lib/{stem}.o" for stem in stems]
        assert len({(out / f"{lib}{stem}.o").read_bytes() for stem in stems}) == 1
        headers[kind] = out / include
        objects += [out / f"{lib}{stem}.o" for stem in stems]

    (tmp_path / "plugin.cpp").write_text(PLUGIN % headers)
    flags = ["-std=c++20", "-fPIC", "-shared", "-Wl,-z,defs,-z,text", f"-I{folder_of('--include-dir')}"]
    shell("g++", *flags, "plugin.cpp", *objects, "-o", "libplugin.so", cwd=tmp_path)
    stored = int(re.search(r"\.rodata +(\d+)", shell("size", "-A", tmp_path / "libplugin.so").stdout)[1])
    assert stored < 2.1 * 70_000 * 4  # Six objects, of two models with 70,000 weights each.

    printed = build_and_run(
        tmp_path, "void produce();\nint main() { produce(); }", tmp_path / "libplugin.so"
    ).splitlines()
    assert printed[0] == printed[1] == printed[2]
    np.testing.assert_allclose(
        np.array([line.split() for line in printed[2:]], float), list(VALUES.values()), atol=1e-6
    )


def test_batch_rules(tmp_path):
    compile_model(tmp_path, "spirals", SPIRALS, text=CONFIG.replace("1, 2, 4", "2, 4").replace("null", "my::space"))
    source = """
#include <iostream>
#include "PhysicsTools/TensorFlowAOT/interface/Model.h"
#include "spirals/model.h"
int main() {
  tfaot::Model<my::space::spirals> model;
  using Rows = tfaot::FloatArrays;
  const auto category = [](auto action) {
    try { action(); } catch (const cms::Exception& error) { std::cout << error.category() << ' '; }
  };
  std::cout << model.name() << ' ' << tfaot::BatchRule("5:2,4") << ' ';
  std::cout << std::get<0>(model.run<Rows>(5, Rows(5, {0, 1}))).size() << ' ';
  std::cout << model.getBatchStrategy().getRule(5) << ' ';
  category([&] { model.setBatchRule("5"); });
  category([&] { model.setBatchRule("5:2,2"); });
  category([&] { model.setBatchRule("2:4,2"); });
  category([&] { model.setBatchRule(2, {}); });
  category([&] { model.setBatchRule(3, {2, 2}); });
  category([&] { model.setBatchRule("3:3"), model.run<Rows>(3, Rows(3, {0, 1})); });
  category([&] { model.run<Rows>(2, Rows(2, {0, 1, 2})); });
  category([&] { model.run<Rows, Rows>(2, Rows(2, {0, 1})); });
}"""
    assert build_and_run(tmp_path, source, *tmp_path.glob("spirals/*.o")) == (
        "my::space_spirals BatchRule(batchSize=5, sizes=2,4, lastPadding=1) 5 "
        "BatchRule(batchSize=5, sizes=2,2,2, lastPadding=1) InvalidBatchRule InvalidBatchRule WrongPadding EmptySizes "
        "WrongBatchSize UnknownBatchSize InputMismatch OutputMismatch "
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CONFIG.replace("\n", "\r\n").replace("[1, 2, 4]", "\r\n    - 2"),
        '{\n\t"model": {"name": "{name}", "version": "1.0.0", "saved_model": {model}},\n'
        '"compilation": {"batch_sizes": [2]}}',
        "model:\r  name: m  # A comment.\r  version: 1\r  saved_model: {model}\rcompilation:\r  batch_sizes: [2.0]\r",
    ],
)
def test_other_spellings_of_a_config(tmp_path, text):
    compile_model(tmp_path, "m", SPIRALS, text=text)
    assert files_in(tmp_path / "m") == {"m_bs2.h", "m_bs2.o", "model.h", "tfaot-model-m.xml"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1, 2, 4]", "[1, 2, 2]", "2 is listed twice"),
        ("[1, 2, 4]", "[0]", "'0' is not a batch size"),
        ("[1, 2, 4]", "4", "must be a list"),
        ("[1, 2, 4]", "[1, 2", "line"),
        ("  version", "  release", "model.version is missing"),
        ("  author", "  name", "given twice"),
        ("{name}", "a b", "cannot name"),
        ("{model}", "gone", "gone"),
        ("null", "a*/b", "not the name"),
    ],
)
def test_refusals(tmp_path, old, new, message):
    assert message in compile_model(tmp_path, "m", SPIRALS, text=CONFIG.replace(old, new), status=1).stderr
    assert not (tmp_path / "m").exists()


def test_text_stays_text_in_tool_files(tmp_path):
    hostile = CONFIG.replace('"1.0.0"', """'<a b="c">&'""").replace("1, 2, 4", "1")
    compile_model(tmp_path, "m", SPIRALS, "--tool-base", '"/>', text=hostile)
    root = ElementTree.parse(tmp_path / "m/tfaot-model-m.xml").getroot()
    assert (root.get("version"), root.find("client")[0].get("default")) == ('<a b="c">&', '"/>')
    assert ElementTree.fromstring(ingot("compat", "--scram-tool").stdout).find("lib").get("name") == "tf_xla_runtime"
