#include <ranges>

#include "cli/commands.h"
#include "emit/identifiers.h"
#include "support/parse_number.h"
#include "tools/tuner.h"

namespace ingot::cli {
namespace {

std::string_view trimmed(std::string_view text, std::string_view unwanted = " ") {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view flag,
                                                     std::string_view form) {
  const size_t sign = text.rfind('=');
  if (sign == std::string::npos || sign == 0)
    throw UsageError(fmt::format("{} {}: expected {}", flag, text, form));
  return {text.substr(0, sign), text.substr(sign + 1)};
}

// Also takes a shape as Python prints it, such as (None, 4).
std::vector<DeclaredAxis> parse_shape(const std::string& feed, std::string_view text) {
  std::vector<DeclaredAxis> shape;
  for (const auto piece : std::views::split(trimmed(text, " ()[],"), ',')) {
    const std::string_view word = trimmed({piece.begin(), piece.end()});
    const std::optional<int64_t> size = parse_number<int64_t>(word);
    const bool is_name = is_identifier(word);
    if (word == "?" || word == "None" || size == -1) {
      shape.emplace_back();
    } else if (is_name || size >= 0) {
      shape.push_back({size, is_name ? std::string(word) : ""});
    } else {
      throw UsageError(fmt::format(
          "--feed {}: '{}' is neither a size nor an axis name; a shape is like batch,16,4", feed, word));
    }
  }
  return shape;
}

AxisBounds parse_bounds(const std::string& dim, std::string_view text) {
  const auto size = [&](std::string_view word) {
    const int64_t number = parse_number<int64_t>(trimmed(word)).value_or(-1);
    if (number < 0 || number > limits::kAxisSize)
      throw UsageError(fmt::format("--dim {}: a size must be from 0 to {}", dim, limits::kAxisSize));
    return number;
  };
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return {size(text), size(text)};
  const std::string_view low = trimmed(text.substr(0, dots));
  const std::string_view high = trimmed(text.substr(dots + 2));
  const AxisBounds bounds{low.empty() ? 0 : size(low), high.empty() ? limits::kAxisSize : size(high)};
  if (bounds.is_empty()) throw UsageError(fmt::format("--dim {}: the low end is above the high one", dim));
  return bounds;
}

}  // namespace

ImportOptions import_options(const Arguments& arguments) {
  ImportOptions options{
      .signature = arguments.signature, .tags = arguments.tags, .fetches = arguments.fetches};
  options.takes_strings = arguments.device != "cuda";
  for (const std::string& feed : arguments.feeds) {
    const bool shaped = feed.find('=') != std::string::npos;
    const auto [name, shape] =
        shaped ? split_assignment(feed, "--feed", "NAME or NAME=SHAPE") : std::pair(feed, std::string());
    if (std::ranges::find(options.feeds, name, &Feed::name) != options.feeds.end())
      throw UsageError(fmt::format("--feed {} is given twice", name));
    options.feeds.push_back({name, shaped ? DeclaredShape(parse_shape(feed, shape)) : std::nullopt});
  }
  for (const std::string& fetch : arguments.fetches) {
    if (std::ranges::count(arguments.fetches, fetch) > 1)
      throw UsageError(fmt::format("--fetch {} is given twice", fetch));
  }
  for (const std::string& dim : arguments.dims) {
    const auto [axis, text] = split_assignment(dim, "--dim", "AXIS=N or AXIS=LOW..HIGH");
    options.dims[axis] = parse_bounds(dim, text);
  }
  for (const std::string& constant : arguments.consts) {
    const auto [name, value] = split_assignment(constant, "--const", "NAME=VALUE");
    options.consts[name] = value;
  }
  return options;
}

CompileOptions compile_options(const Arguments& arguments, bool runs_here) {
  CompileOptions options{arguments.name,          {}, arguments.reproducible, false, arguments.dump_stages,
                         arguments.skipped_passes};
  options.for_cuda = arguments.device == "cuda";
  options.may_separate_weights = !options.for_cuda;
  options.avoids_amx = arguments.avoids_amx;
  if (!arguments.tuning.empty() && (!arguments.tunes || std::filesystem::exists(arguments.tuning)))
    options.tuning = read_tuning(arguments.tuning);
  options.max_rewrites = arguments.max_rewrites;
  try {
    options.target =
        make_target(arguments.triple, runs_here && arguments.cpus.empty() && arguments.triple.empty()
                                          ? std::vector<std::string>{"native"}
                                          : arguments.cpus);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  const std::vector<const Cpu*> host = host_cpus();
  require(!runs_here || std::ranges::find(host, options.target.cpus.front()) != host.end(),
          "this machine cannot run code for {}", options.target.cpus.front()->name);
  return options;
}

Fed feed(const Arguments& arguments) {
  const ImportOptions options = import_options(arguments);
  if (arguments.inputs.empty()) return {graph_or_error(import_model(*open_model(arguments.model), options))};
  const StoredArrays arrays = open_npz(arguments.inputs);
  Fed fed = import_for_arrays(*open_model(arguments.model), options, arrays);
  for (const std::string& name : fed.unused) {
    fmt::print(stderr,
               "ingot: warning: the array '{}' is no input of the model; to feed that tensor, give --feed\n",
               name);
  }
  return fed;
}

std::vector<Tensor> inputs_for(const Arguments& arguments, const Fed& fed, int64_t batch) {
  return arguments.inputs.empty() ? make_up_inputs(fed.graph, batch) : read_inputs(fed.graph, fed.inputs);
}

ShowProgress shown_on(Progress& bar) {
  return [&bar](size_t done, size_t total, std::string_view what) { bar.show(done, total, what); };
}

}  // namespace ingot::cli
