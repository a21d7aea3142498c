#include "compat/table.h"

#include <fmt/format.h>

#include <map>

namespace ingot::compat {
namespace {

// With no `fill`, a rule is left out.
struct TableLine {
  std::string_view left, fill, between, right;
};

struct TableStyle {
  TableLine top, under_heading, between_rows, bottom, row;
  size_t padding;
};

const std::map<std::string, TableStyle>& styles_by_name() {
  constexpr TableLine kBars{"|", " ", "|", "|"};
  constexpr TableLine kSpaces{"", " ", "  ", ""};
  constexpr TableLine kCrosses{"+", "-", "+", "+"};
  constexpr TableLine kEquals{"", "=", "  ", ""};
  constexpr TableLine kBoxRow{"│", " ", "│", "│"};
  constexpr TableLine kBoxRule{"├", "─", "┼", "┤"};
  static const std::map<std::string, TableStyle> kStyles{
      {"plain", {{}, {}, {}, {}, kSpaces, 0}},
      {"simple", {{}, {"", "-", "  ", ""}, {}, {}, kSpaces, 0}},
      {"rst", {kEquals, kEquals, {}, kEquals, kSpaces, 0}},
      {"tsv", {{}, {}, {}, {}, {"", " ", "\t", ""}, 0}},
      {"grid", {kCrosses, {"+", "=", "+", "+"}, kCrosses, kCrosses, kBars, 1}},
      {"outline", {kCrosses, {"+", "=", "+", "+"}, {}, kCrosses, kBars, 1}},
      {"psql", {kCrosses, {"|", "-", "+", "|"}, {}, kCrosses, kBars, 1}},
      {"orgtbl", {{}, {"|", "-", "+", "|"}, {}, {}, kBars, 1}},
      {"github", {{}, {"|", "-", "|", "|"}, {}, {}, kBars, 1}},
      {"presto", {{}, {"", "-", "+", ""}, {}, {}, {"", " ", "|", ""}, 1}},
      {"simple_grid", {{"┌", "─", "┬", "┐"}, kBoxRule, kBoxRule, {"└", "─", "┴", "┘"}, kBoxRow, 1}},
      {"rounded_grid", {{"╭", "─", "┬", "╮"}, kBoxRule, kBoxRule, {"╰", "─", "┴", "╯"}, kBoxRow, 1}},
      {"fancy_grid",
       {{"╒", "═", "╤", "╕"}, {"╞", "═", "╪", "╡"}, kBoxRule, {"╘", "═", "╧", "╛"}, kBoxRow, 1}}};
  return kStyles;
}

}  // namespace

Words table_styles() {
  Words names;
  for (const auto& [name, style] : styles_by_name()) names.push_back(name);
  return names;
}

std::string format_table(const std::vector<Words>& rows, const std::string& style_name) {
  // As in `tabulate`, an unknown style is the simple one.
  const TableStyle& style =
      styles_by_name().at(styles_by_name().contains(style_name) ? style_name : "simple");
  std::vector<size_t> widths;
  for (const std::string& heading : rows[0]) widths.push_back(heading.size() + 2);
  for (const Words& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  const auto add = [&](const TableLine& line, const Words& cells = {}) {
    if (line.fill.empty()) return;
    text += line.left;
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string cell = cells.empty() ? "" : std::string(style.padding, ' ') + cells[i];
      text += cell;
      for (size_t used = cell.size(); used < widths[i] + 2 * style.padding; ++used) text += line.fill;
      text += i + 1 < widths.size() ? line.between : line.right;
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    add(i == 0 ? style.top : i == 1 ? style.under_heading : style.between_rows);
    add(style.row, rows[i]);
  }
  add(style.bottom);
  return text;
}

}  // namespace ingot::compat
