#include "cli/report/chart.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace thunkrt::cli {
namespace {

// With its labels it fits a terminal of 80 by 24.
constexpr int kColumns = 65;
constexpr int kRows = 13;
constexpr int kRowsPerLabel = 4;
constexpr int kLabelWidth = 10;
constexpr std::string_view kMarks = "*o+x#@%&";

class Canvas {
 public:
  explicit Canvas(const Json& series) {
    for (const Json& one : series) {
      for (const Json& point : one["points"]) {
        left_ = std::min<int64_t>(left_, point[0]);
        right_ = std::max<int64_t>(right_, point[0]);
        top_ = std::max<double>(top_, point[1]);
      }
    }
  }

  // Marks the points, and dots the way between them.
  void Draw(const Json& points, char mark) {
    for (size_t i = 0; i < points.size(); ++i) {
      const int column = ColumnOf(points[i][0]);
      const double y = points[i][1];
      At(column, y) = mark;
      if (i == 0) continue;
      const int start = ColumnOf(points[i - 1][0]);
      const double start_y = points[i - 1][1];
      for (int between = start + 1; between < column; ++between) {
        const double share = 1.0 * (between - start) / (column - start);
        char& cell = At(between, std::lerp(start_y, y, share));
        if (cell == ' ') cell = '.';
      }
    }
  }

  std::string ToString(const std::string& x_title) const {
    std::string text;
    for (int row = kRows; row-- > 0;) {
      const bool has_label = row % kRowsPerLabel == 0;
      absl::StrAppendFormat(&text, "%*s |%s\n", kLabelWidth,
                            has_label ? ToText(top_ * row / (kRows - 1)) : "",
                            absl::StripTrailingAsciiWhitespace(rows_[row]));
    }
    const std::string margin(kLabelWidth, ' ');
    const std::string first = absl::StrCat(left_);
    return absl::StrFormat("%s%s +%s\n%s  %s%*s  %s\n", text, margin,
                           std::string(kColumns, '-'), margin, first,
                           kColumns - static_cast<int>(first.size()),
                           right_ > left_ ? absl::StrCat(right_) : "", x_title);
  }

 private:
  int ColumnOf(int64_t x) const {
    if (right_ == left_) return 0;
    return std::lround(1.0 * (x - left_) / (right_ - left_) * (kColumns - 1));
  }
  char& At(int column, double y) {
    return rows_[top_ > 0 ? std::lround(y / top_ * (kRows - 1)) : 0][column];
  }

  int64_t left_ = INT64_MAX;
  int64_t right_ = 0;
  double top_ = 0;
  std::vector<std::string> rows_{kRows, std::string(kColumns, ' ')};
};

}  // namespace

std::string DrawChart(const Json& chart) {
  const Json& series = chart["series"];
  Canvas canvas(series);
  std::string legend;
  for (size_t i = 0; i < series.size(); ++i) {
    const std::string_view mark = kMarks.substr(i % kMarks.size(), 1);
    canvas.Draw(series[i]["points"], mark[0]);
    absl::StrAppendFormat(&legend, "%*s  %s\n", kLabelWidth, mark,
                          ToText(series[i]["label"]));
  }
  return absl::StrFormat("%*s\n%s%s", kLabelWidth, ToText(chart["y"]),
                         canvas.ToString(ToText(chart["x"])),
                         series.size() > 1 ? legend : "");
}

}  // namespace thunkrt::cli
