// Draws the record of chart.h: time against a size, with a line for each series.

function drawChart(svg, chart, colors) {
  const MARGIN = {left: 64, right: 24, top: 20, bottom: 34};
  const MIN_TICK_GAP = 36;
  const add = (tag, attributes, text = "", parent = svg) => {
    const node = parent.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return node;
  };
  const [width, height] = [svg.clientWidth, svg.clientHeight];
  const points = chart.series.flatMap((series) => series.points);
  const sizes = chart.series[0].points.map(([size]) => size);
  const slowest = maximum(points.map(([, us]) => us), 1e-3);
  const step = roundStep(slowest / 4);
  const steps = Math.ceil(slowest / step);
  const floor = height - MARGIN.bottom;
  const xOf = (size) =>
    MARGIN.left + (size - sizes[0]) / (sizes.at(-1) - sizes[0] || 1) * (width - MARGIN.left - MARGIN.right);
  const yOf = (us) => floor - us / (steps * step) * (floor - MARGIN.top);

  svg.replaceChildren();
  for (let tick = 0; tick <= steps; tick++) {
    const y = yOf(tick * step);
    add("line", {x1: MARGIN.left, x2: width - MARGIN.right, y1: y, y2: y});
    add("text", {x: MARGIN.left - 8, y: y + 4, "text-anchor": "end"}, Number((tick * step).toPrecision(6)));
  }
  let labelled = -Infinity;
  for (const size of sizes) {
    if (xOf(size) - labelled < MIN_TICK_GAP) continue;
    labelled = xOf(size);
    add("text", {x: labelled, y: floor + 15, "text-anchor": "middle"}, size);
  }
  add("text", {x: MARGIN.left - 8, y: 10, "text-anchor": "end"}, "\u00b5s");
  add("text", {x: width / 2, y: height - 3, "text-anchor": "middle"}, chart.x);
  chart.series.forEach(({label, points}, index) => {
    const color = colors[index % colors.length];
    add("polyline", {stroke: color, points: points.map(([size, us]) => `${xOf(size)},${yOf(us)}`).join(" ")});
    for (const [size, us, bind] of points) {
      const dot = add("circle", {cx: xOf(size), cy: yOf(us), r: 3.5, fill: color});
      add("title", {}, `${label}\n${chart.x} = ${size}: ${format(us)} \u00b5s to run, ${format(bind)} \u00b5s to bind`, dot);
    }
    add("text", {x: MARGIN.left + 10, y: MARGIN.top + 14 * (index + 1), style: `fill: ${color}`}, label);
  });
}
