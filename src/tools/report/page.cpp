#include "tools/report/page.h"

#include "tools/report/drawing.h"
#include "tools/report/markup.h"

namespace ingot::report {
namespace {

// Graphviz needs minutes for several thousand.
constexpr size_t kMostBoxes = 500;

constexpr std::string_view kStyle = R"(
body { margin: 0; font: 14px/1.45 system-ui, sans-serif; color: #111827; background: white; }
main, aside { box-sizing: border-box; padding: 0 20px 20px; overflow: auto; }
aside { background: #fafafa; border-left: 1px solid #e5e7eb; }
@media (min-width: 1000px) {
  body { display: grid; grid-template-columns: minmax(0, 11fr) minmax(0, 9fr); }
  main, aside { height: 100vh; }
}
h1 { font-size: 20px; overflow-wrap: anywhere; }
h2 { font-size: 16px; margin: 24px 0 6px; }
p { color: #4b5563; margin: 6px 0; }
table { border-collapse: collapse; width: 100%; }
th, td { padding: 4px 6px; border-bottom: 1px solid #e5e7eb; text-align: left; vertical-align: top; }
td, li { overflow-wrap: anywhere; }
th, .number { white-space: nowrap; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.bar { height: 4px; background: #f59e0b; }
.refused { color: #b91c1c; font-weight: 600; }
a { color: #1d4ed8; text-decoration: none; }
li { margin-bottom: 8px; }
tr:target, li:target { background: #fef9c3; }
:target { scroll-margin: 40vh 15vw; }
g:target path { stroke: #1d4ed8; stroke-width: 4; }
svg { display: block; margin: 12px auto; }
#fit:checked ~ svg { max-width: 100%; height: auto; }
#fit:checked ~ svg:has(:target) { max-width: none; }
)";

std::string fact(std::string_view name, const std::string& html) {
  return fmt::format("<tr><th>{}<td>{}\n", name, html);
}

std::string ports_of(const std::vector<loops::Port>& ports) {
  std::vector<std::string> lines;
  for (const loops::Port& port : ports) lines.push_back(escaped(port.name + ": " + port.type.text()));
  return fmt::format("{}", fmt::join(lines, "<br>"));
}

std::string facts_of(const Measured& measured) {
  const cpu::Plan& program = measured.compiled.program;
  const CallTime& time = measured.time;
  std::string conditions = fmt::format("one thread, {}", time.cpu);
  for (const auto& [axis, size] : time.sizes) conditions += fmt::format(", {} = {}", axis, size);
  std::string facts =
      fact("Inputs", ports_of(program.inputs)) + fact("Outputs", ports_of(program.outputs)) +
      fact("A call", fmt::format("<b>{}</b> at best, {} median ({})", in_time(time.best_microseconds),
                                 in_time(time.median_microseconds), escaped(conditions))) +
      fact("Memory",
           fmt::format("{} of weights, {} of scratch, {} of state", in_bytes(program.weights.bytes()),
                       in_bytes(program.scratch_bytes.evaluate(time.sizes)), in_bytes(program.state_bytes)));
  if (const std::optional<ForestFacts> forest = forest_facts(measured.compiled.graph)) {
    const std::vector<std::string> names =
        program.inputs.empty() ? std::vector<std::string>() : program.inputs[0].features;
    facts += fact("Trees", fmt::format("{}, with {} leaves", forest->trees, forest->leaves)) +
             fact("Depth", std::to_string(forest->depth)) +
             fact("Features", names.empty()
                                  ? std::to_string(forest->features)
                                  : escaped(fmt::format("{}: {}", names.size(), fmt::join(names, ", "))));
  }
  if (program.chunking)
    facts += fact("Rows", fmt::format("independent, and computed {}{} at a time",
                                      program.chunking->rows.is_constant() ? "" : "up to ",
                                      program.chunking->rows.most()));
  if (!program.why_not_chunked.empty()) facts += fact("Rows", escaped(program.why_not_chunked));
  return facts;
}

std::string ops_of(const Imported& imported) {
  std::vector<std::string> counts;
  for (const auto& [op, count] : imported.ops)
    counts.push_back(fmt::format("{}&nbsp;{}", escaped(op), count));
  return fmt::format("{}", fmt::join(counts, ", "));
}

std::string linked(const std::string& text, const std::vector<Box>& boxes,
                   const std::function<bool(const Box&)>& is_wanted) {
  const auto box = std::ranges::find_if(boxes, is_wanted);
  if (box == boxes.end()) return escaped(text);
  return fmt::format(R"(<a href="#node{}">{}</a>)", box - boxes.begin() + 1, escaped(text));
}

std::string layer_links(const std::vector<std::string>& layers, const std::vector<Box>& boxes) {
  std::vector<std::string> links;
  for (const std::string& layer : layers)
    links.push_back(linked(layer, boxes, [&](const Box& box) { return box.name == layer; }));
  return fmt::format("{}", fmt::join(links, "<br>"));
}

std::string obstacle_list(const std::vector<Obstacle>& obstacles, const std::vector<Box>& boxes) {
  std::string html = fmt::format("<h2 class=refused>The model will not compile: {} obstacle(s)</h2>\n<ol>\n",
                                 obstacles.size());
  for (int i = 0; i < std::ssize(obstacles); ++i) {
    const Obstacle& obstacle = obstacles[i];
    html += fmt::format("<li id=obstacle{}>", i + 1);
    if (!obstacle.node.empty()) {
      html += linked(obstacle.node, boxes,
                     [&](const Box& box) { return std::ranges::binary_search(box.obstacles, i); });
      html += escaped(fmt::format(" ({}){}{}", obstacle.op, obstacle.function.empty() ? "" : " in ",
                                  obstacle.function)) +
              "<br>";
    }
    html += escaped(obstacle.message) + "\n";
  }
  return html + "</ol>\n";
}

std::string kernel_table(const Measured& measured, const std::vector<Box>& boxes) {
  const std::vector<KernelProfile>& kernels = measured.kernels;
  std::string html =
      "<h2>Kernels, slowest first</h2>\n<p>They are numbered in the order in which they run. The layers in "
      "one row "
      "are fused. Memory is for one call of the kernel; the times are for seeded random inputs.\n"
      "<table>\n<tr><th>No.<th>Layers<th class=number>Time<th class=number>Share<th class=number>Calls"
      "<th class=number>GFLOP/s<th class=number>Weights<th class=number>Reads<th class=number>Writes\n";
  Axes order = axis_range(0, static_cast<int>(kernels.size()));
  std::ranges::sort(order, {}, [&](int i) { return std::pair(-kernels[i].microseconds, i); });
  for (const int i : order) {
    const KernelProfile& kernel = kernels[i];
    const double share = 100 * kernel.microseconds / measured.time.best_microseconds;
    html +=
        fmt::format("<tr id=kernel{0}><td class=number>{0}<td>{1}", i + 1, layer_links(kernel.fused, boxes));
    for (const std::string& cell :
         {in_time(kernel.microseconds),
          fmt::format(R"({0:.1f}%<div class=bar style="width:{0:.1f}%"></div>)", share),
          std::to_string(kernel.calls), kernel.gflops > 0 ? fmt::format("{:.1f}", kernel.gflops) : "",
          in_bytes(kernel.weight_bytes), in_bytes(kernel.read_bytes), in_bytes(kernel.written_bytes)})
      html += "<td class=number>" + cell;
    html += "\n";
  }
  return html + "</table>\n";
}

std::string measure_table(const Measured& measured, const std::vector<Box>& boxes) {
  std::string rows;
  for_each_node(measured.compiled.graph.body, [&](const Node& node) {
    const auto* measure = node.as<Measure>();
    if (!measure || measure->is_guard()) return;
    const Dim bound = upper_limit(measure->axis);
    rows += fmt::format("<tr><td>{}<td>{}<td>{}<td class=number>{}\n", escaped(measure->axis.text()),
                        layer_links({node.origin}, boxes), escaped(bound.text()),
                        bound.evaluate(measured.time.sizes));
  });
  if (rows.empty()) return "";
  return "<h2>Sizes from data</h2>\n<p>Memory is set aside for the bound, and loops run to the true "
         "size.\n<table id=sizes>\n"
         "<tr><th>Size<th>Found by<th>Bound<th class=number>In this call\n" +
         rows + "</table>\n";
}

std::vector<std::string> layers_in(const gpu::Launch& launch) {
  std::vector<std::string> layers;
  const auto add = [&](const auto& work) {
    if constexpr (requires { work.origin; }) {
      if (!work.origin.empty() && std::ranges::count(layers, work.origin) == 0) layers.push_back(work.origin);
    }
  };
  for (const gpu::Part& part : launch.parts) {
    gpu::for_each_phase(part.phases, [&](const gpu::Phase& phase) {
      if (const auto* kernel = std::get_if<loops::Kernel>(&phase.step))
        std::ranges::for_each(kernel->layers, add);
      std::visit(add, phase.step);
    });
  }
  return layers;
}

std::string launch_table(const Measured& measured, const std::vector<Box>& boxes) {
  if (!measured.launches) return "";
  std::string html =
      "<h2>Launches on a GPU</h2>\n<p>They are numbered as in the PTX, and are not timed. "
      "A call takes the last course that suits its batch, and those that run once.\n<table "
      "id=launches>\n<tr><th>No.<th>Course<th>Layers"
      "<th class=number>Blocks a chunk<th class=number>Threads<th class=number>Shared\n";
  int number = 0;
  for (const gpu::Course* course : measured.launches->courses()) {
    for (const gpu::Launch& launch : course->launches) {
      html += fmt::format(
          "<tr><td class=number>{}<td>{}<td>{}<td class=number>{}<td class=number>{}<td class=number>{}\n",
          number++, course->text(), layer_links(layers_in(launch), boxes), escaped(launch.blocks().text()),
          launch.threads, in_bytes(launch.shared_bytes()));
    }
  }
  return html + "</table>\n";
}

std::string legend(const std::vector<Box>& boxes, bool compiles) {
  std::string text =
      compiles
          ? "The deeper the orange, the more time. A dashed frame holds layers that are fused. A grey layer "
            "has no arithmetic left: it went into weights, addresses or another layer."
          : "Red nodes are obstacles.";
  text += " Weights and other constants are left out.";
  if (std::ranges::any_of(boxes, [](const Box& box) { return box.node_count > 1; }))
    text += " The model is large, so runs of nodes share a box.";
  return text;
}

}  // namespace

std::string make_page(const std::string& title, const Imported& imported,
                      const std::optional<Measured>& measured) {
  const std::vector<Box> boxes =
      make_diagram(imported.outline.value(), imported.obstacles,
                   measured ? measured->kernels : std::vector<KernelProfile>(), kMostBoxes);
  std::string facts = imported.signature.empty() ? "" : fact("Signature", escaped(imported.signature));
  if (measured) facts += facts_of(*measured);
  facts += fact("Ops", ops_of(imported));
  return fmt::format(R"(<!DOCTYPE html>
<html lang=en>
<meta charset=utf-8>
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<meta name=viewport content="width=device-width, initial-scale=1">
<title>{0}: Ingot report</title>
<style>{1}</style>
<main>
<h1>{0}</h1>
<table>
{2}</table>
{3}</main>
<aside>
<h2>Graph</h2>
<p>{4}</p>
<input type=checkbox id=fit checked> <label for=fit>Fit to width, unless a layer is chosen</label>
{5}</aside>
</html>
)",
                     escaped(title), kStyle, facts,
                     measured ? measure_table(*measured, boxes) + kernel_table(*measured, boxes) +
                                    launch_table(*measured, boxes)
                              : obstacle_list(imported.obstacles, boxes),
                     legend(boxes, measured.has_value()), draw(boxes));
}

}  // namespace ingot::report
