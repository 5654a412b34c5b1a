#ifndef THUNKRT_CLI_REPORT_CHART_H_
#define THUNKRT_CLI_REPORT_CHART_H_

#include <string>

#include "cli/report/format.h"

namespace thunkrt::cli {

// Draws {"x": title, "y": title, "series": [{"label", "points": [[x, y]...]}]}
// in characters, as the page does with lines. Each series has a point, and they
// are in the order of x. The y axis starts at 0.
std::string DrawChart(const Json& chart);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_REPORT_CHART_H_
