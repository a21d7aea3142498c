#include "tools/report/drawing.h"

#include <unistd.h>
#include <cmath>

#include "support/file.h"
#include "support/process.h"
#include "support/text.h"
#include "tools/report/markup.h"

namespace ingot::report {
namespace {

// The limits keep the layout of a large graph to seconds.
constexpr std::string_view kPreamble = R"(digraph model {
graph [bgcolor=transparent, ranksep=0.25, nodesep=0.25, nslimit=2, nslimit1=2, mclimit=0.2, splines=polyline,
       fontname=Helvetica, fontsize=9, color="#2563eb", fontcolor="#2563eb", labeljust=l, tooltip=" "];
node [shape=box, style="rounded,filled", fontname=Helvetica, fontsize=10, margin="0.15,0.05", color="#6b7280"];
edge [color="#9ca3af", arrowsize=0.6, tooltip=" "];
)";

// Names differ at their ends.
std::string last_part(const std::string& name) {
  constexpr size_t kLongest = 32;
  if (name.size() <= kLongest) return name;
  size_t start = name.size() - kLongest;
  while (start < name.size() && (name[start] & 0xC0) == 0x80) ++start;
  return "…" + name.substr(start);
}

// Graphviz resolves entities first, and would then take a backslash for an escape of its own.
std::string for_graphviz(const std::string& text) { return replace_all(escaped(text), "&#92;", "\\\\"); }

std::string statement_for(const Box& box, size_t number, double slowest) {
  std::string label =
      fmt::format("{}\\n{}", for_graphviz(last_part(box.op)), for_graphviz(last_part(box.name)));
  if (box.node_count > 1) label += fmt::format("\\nand {} more", box.node_count - 1);
  if (box.microseconds > 0) label += "\\n" + in_time(box.microseconds);
  std::string look = R"(fillcolor="#f3f4f6", fontcolor="#4b5563", color="#d1d5db")";
  if (!box.obstacles.empty()) {
    look = fmt::format(R"(fillcolor="#dc2626", fontcolor=white, class=obstacle, href="#obstacle{}")",
                       box.obstacles[0] + 1);
  } else if (box.is_input) {
    look = R"(fillcolor="#dcfce7")";
  } else if (box.kernel >= 0) {
    look = fmt::format(R"(fillcolor="0.10 {:.2f} 1", href="#kernel{}")",
                       0.8 * std::sqrt(box.microseconds / slowest), box.kernel + 1);
  }
  return fmt::format("{0} [id=node{0}, label=\"{1}\", tooltip=\"{2}\", {3}];\n", number, label,
                     for_graphviz(box.name.substr(0, 1000)), look);
}

std::string in_dot(const std::vector<Box>& boxes) {
  double slowest = 1e-9;
  for (const Box& box : boxes) slowest = std::max(slowest, box.microseconds);
  std::string text(kPreamble);
  std::map<int, std::vector<size_t>> fused;
  for (size_t i = 0; i < boxes.size(); ++i) {
    text += statement_for(boxes[i], i + 1, slowest);
    for (const int source : boxes[i].sources) text += fmt::format("{} -> {};\n", source + 1, i + 1);
    if (boxes[i].kernel >= 0 && boxes[i].node_count == 1) fused[boxes[i].kernel].push_back(i + 1);
  }
  for (const auto& [kernel, members] : fused) {
    if (members.size() < 2) continue;
    text += fmt::format("subgraph cluster{0} {{ style=\"rounded,dashed\"; label=\"kernel {0}\"; {1} }}\n",
                        kernel + 1, fmt::join(members, " "));
  }
  return text + "}\n";
}

}  // namespace

std::string draw(const std::vector<Box>& boxes) {
  require(find_program("dot").has_value(), "the report needs the program `dot`; install graphviz");
  const File source = anonymous_file(in_dot(boxes));
  const std::string svg =
      output_of({"dot", "-Tsvg", fmt::format("/proc/{}/fd/{}", getpid(), source.descriptor())});
  const size_t start = svg.find("<svg");
  require(start != std::string::npos, "Graphviz's dot drew nothing");
  return svg.substr(start);
}

}  // namespace ingot::report
