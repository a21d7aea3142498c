"""Runs in ROOT's own Python: `in_root.py FUNCTION JSON`. It answers in answer.json."""

import json
import sys
from pathlib import Path

import numpy as np
import ROOT
from ROOT import TMVA

VARIABLES = ["a", "b", "abs(c)", "n"]
SPECTATORS = ["unused", "eta"]
COMMON = "!H:!V:MaxDepth=3:MinNodeSize=3:nCuts=20"
METHODS = {
    "Classification": {
        "ada": "BoostType=AdaBoost",
        "purity": "BoostType=AdaBoost:UseYesNoLeaf=False",
        "real_ada": "BoostType=RealAdaBoost",
        "bagging": "BoostType=Bagging",
        "grad": "BoostType=Grad",
        "pruned": "BoostType=AdaBoost:PruneMethod=CostComplexity:PruneStrength=5",
        "fisher": "BoostType=AdaBoost:UseFisherCuts:MinLinCorrForFisher=0.1",
        "preselection": "BoostType=AdaBoost:DoPreselection",
        **{name: f"BoostType=Grad:VarTransform={name}" for name in ("Norm", "Deco", "PCA", "Gauss", "Uniform")},
        "chain": "BoostType=Grad:VarTransform=G,D,N",
        "some": "BoostType=Grad:VarTransform=N(a,n)+D(b,a)",
        "category": None,
    },
    "Regression": {
        "regression": "BoostType=Grad",
        "median": "BoostType=AdaBoostR2",
        "mean": "BoostType=Bagging",
        "target": "BoostType=Grad:VarTransform=Norm",
        "rotated": "BoostType=Grad:VarTransform=D,G",
        "category_regression": None,
    },
    "Multiclass": {
        "multiclass": "BoostType=Grad",
        "multiclass_normalized": "BoostType=Grad:VarTransform=N",
        "category_multiclass": None,
    },
}

ROOT.gInterpreter.Declare("""
void score_rows(TMVA::Reader& reader, std::string kind, float* row, const float* x, int rows, int width, float* y) {
  for (int i = 0; i < rows; ++i) {
    std::copy_n(x + i * width, width, row);
    if (kind == "Classification") *y++ = reader.EvaluateMVA("m");
    if (kind == "Regression") *y++ = reader.EvaluateRegression("m")[0];
    if (kind == "Multiclass") for (float share : reader.EvaluateMulticlass("m")) *y++ = share;
  }
}
void fill_tree(TTree& tree, const float* table, int rows) {
  float row[7];
  for (int i = 0; const char* name : {"a", "b", "c", "n", "unused", "eta", "t"}) tree.Branch(name, &row[i++]);
  for (int i = 0; i < rows; ++i) std::copy_n(table + 7 * i, 7, row), tree.Fill();
  tree.ResetBranchAddresses();
}
""")


def events_of(label, count):
    table = np.random.default_rng(label).normal(size=(count, 7))
    table[:, 1] += 0.7 * table[:, 0] + label
    table[:, 2] = table[:, 2] * (1 + label) + 3 * label * (table[:, 4] > 0.8)
    table[:, 3] = np.round(2 * table[:, 3] - label)
    table[:, 6] = 10 + np.sin(table[:, 0]) + table[:, 1] * np.abs(table[:, 2]) / 3
    tree = ROOT.TTree(f"events{label}", "")
    ROOT.fill_tree(tree, np.float32(table).ravel(), count)
    return tree


def train_all(trees, events):
    files = {}
    for kind, methods in METHODS.items():
        output = ROOT.TFile(f"{kind}.root", "recreate")
        factory = TMVA.Factory(kind, output, f"Silent:!DrawProgressBar:AnalysisType={kind}:Transformations=None")
        loader = TMVA.DataLoader(kind)
        for name in VARIABLES:
            loader.AddVariable(name, "F")
        for name in SPECTATORS:
            loader.AddSpectator(name)
        classes = {"Classification": ["Signal", "Background"], "Regression": ["Regression"], "Multiclass": list("xyz")}[
            kind
        ]
        samples = [events_of(label, events) for label in range(len(classes))]
        if kind == "Regression":
            loader.AddTarget("t")
        for sample, name in zip(samples, classes, strict=True):
            loader.AddTree(sample, name)
        loader.PrepareTrainingAndTestTree("", "SplitMode=Alternate:NormMode=None:!V")
        common = f"{COMMON}:NTrees={trees}"
        for name, options in methods.items():
            method = factory.BookMethod(
                loader, "BDT" if options else "Category", name, f"{common}:{options}" if options else ""
            )
            if not options:
                method.AddMethod(
                    "abs(eta)<=0.5 && !(a > 1.5e0)", "b:abs(c)", TMVA.Types.kBDT, "in", f"{common}:BoostType=Grad"
                )
                method.AddMethod(
                    "eta*eta > 1./2 - 0.2 || (a>1.5)",
                    "n:a:b",
                    TMVA.Types.kBDT,
                    "out",
                    f"{common}:BoostType=Grad:VarTransform=N",
                )
            files[name] = str(Path(kind, "weights", f"{kind}_{name}.weights.xml").resolve())
        factory.TrainAllMethods()
    return files


def score_all(jobs):
    """Each job names a file, its kind, variables and spectators, and .npy files for the rows and for the answers."""
    taken = []
    for file, kind, variables, spectators, rows, answers in jobs:
        x, reader = np.load(rows), TMVA.Reader("Silent")
        row = np.zeros(x.shape[1], np.float32)
        for place, name in enumerate(variables + spectators):
            (reader.AddVariable if place < len(variables) else reader.AddSpectator)(name, row[place:])
        try:
            reader.BookMVA("m", file)
        except Exception:
            taken.append(False)
            continue
        y = np.zeros((len(x), 3 if kind == "Multiclass" else 1), np.float32)
        ROOT.score_rows(reader, kind, row, x.ravel(), *x.shape, y.ravel())
        np.save(answers, y)
        taken.append(True)
    return taken


def write_gbr_forest(trees, initial, key="response"):
    """The members are those of CMSSW's classes."""
    ROOT.gInterpreter.Declare("""
    struct GBRTree {
      std::vector<unsigned char> fCutIndices;
      std::vector<float> fCutVals;
      std::vector<int> fLeftIndices, fRightIndices;
      std::vector<float> fResponses;
    };
    struct GBRForest {
      double fInitialResponse;
      std::vector<GBRTree> fTrees;
    };""")
    forest = ROOT.GBRForest()
    forest.fInitialResponse = initial
    for members in trees:
        tree = ROOT.GBRTree()
        for name, values in members.items():
            for value in values:
                getattr(tree, name).push_back(value)
        forest.fTrees.push_back(tree)
    file = ROOT.TFile("forest.root", "recreate")
    file.WriteObjectAny(forest, "GBRForest", key)
    file.Close()


if __name__ == "__main__":
    Path("answer.json").write_text(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
