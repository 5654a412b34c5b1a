// Fills the page. Names from the model only ever become text, never markup.

const {program, entry, profile, timeline, sweep} = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const PALETTE = ["#9cc3f0", "#f6c281", "#a5d9a7", "#e7a9c4", "#c5b5ec", "#8fd8d6", "#e3dc8b", "#c9ccd3"];
const LINE_COLORS = ["#2563c9", "#d9730d", "#2b8a3e", "#c2347a", "#6b4fc4", "#0f8b8d"];
const ROWS_AT_A_TIME = 200;

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), {textContent: text, className});
}

function format(value) {
  if (typeof value !== "number") return value ?? "";
  return Number.isInteger(value) ? String(value) : value.toFixed(value < 10 ? 2 : value < 1000 ? 1 : 0);
}

const rows = entry.thunks.map((thunk) => ({...thunk, shape: thunk.outputs[0]?.shape ?? ""}));
for (const measured of profile?.thunks ?? []) Object.assign(rows[measured.id], measured);

const kinds = [...new Set([...profile?.kinds ?? [], ...rows].map(({kind}) => kind))];
const colorOf = (kind) => PALETTE[Math.min(kinds.indexOf(kind), PALETTE.length - 1)];
const look = (id) => ({id, color: colorOf(rows[id].kind), label: `#${id} ${rows[id].name || rows[id].kind}`});

function showSummary() {
  document.title = find("#title").textContent = `${program.file}: ${entry.name}`;
  const figures = [["Thunks", rows.length], ["Threads", entry.threads],
                   ["Constants", formatBytes(program.constant_bytes)]];
  const sizes = Object.entries(entry.sizes ?? {}).map(([name, value]) => `${name} = ${value}`);
  if (sizes.length) figures.push(["Sizes", sizes.join(", ")]);
  if ("temp_bytes" in entry) figures.push(["Temporaries", formatBytes(entry.temp_bytes)]);
  if (profile) {
    figures.unshift(["Profiled run", `${format(profile.run_us)} \u00b5s`],
                    ["Critical path", `${format(profile.critical_path_us)} \u00b5s`],
                    ["With twice the cores", `at most ${format(profile.max_speedup_2x_cores)}\u00d7`]);
    figures.push(["Machine's peak", `${format(profile.peak_gflops)} GFLOP/s, ${format(profile.peak_gb_per_s)} GB/s`]);
  }
  for (const [name, value] of figures) {
    find("#summary").appendChild(element("div")).append(element("dt", name), element("dd", value));
  }
  for (const kind of kinds) {
    const share = profile?.kinds.find((total) => total.kind === kind).percent;
    const chip = element("span", profile ? `${kind} ${format(share)}%` : kind);
    chip.style.background = colorOf(kind);
    find("#legend").append(chip, " ");
  }
}

function showDetails(row) {
  const operands = (list) => list.map(({shape, buffer, offset}) => `${shape} ${buffer}+${offset}`).join("\n");
  const facts = [
    ["Thunk", `#${row.id} ${row.kind} ${row.name}`],
    ["Kernel", row.implementation],
    ["Time", profile && `${format(row.time_us)} \u00b5s, ${format(row.percent)}%, calls: ${row.calls}`],
    ["Source", row.source],
    ["Inputs", operands(row.inputs)],
    ["Outputs", operands(row.outputs)],
    ["After", row.after?.map((id) => `#${id}`).join(" ")],
    ["Values", row.values.join(", ")],
    ["With", Object.keys(row.fields).length ? JSON.stringify(row.fields) : ""],
    ["Computes", row.expression.replaceAll("; ", "\n")],
  ].filter(([, text]) => text);
  find("#details dl").replaceChildren(...facts.flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
}

class Table {
  static MEASURED = [["time_us", "\u00b5s"], ["percent", "%"], ["calls", "Calls"], ["gflops", "GFLOP/s"],
                     ["of_peak", "% of peak"], ["gb_per_s", "GB/s"]];
  static TEXTS = [["kind", "Kind"], ["implementation", "Kernel"], ["shape", "Result"], ["name", "Name"]];

  constructor(onPick) {
    Object.assign(this, {onPick, selected: null, limit: ROWS_AT_A_TIME});
    this.columns = [["id", "#"], ...profile ? Table.MEASURED : [], ...Table.TEXTS];
    this.headers = new Map();
    for (const [key, title] of this.columns) {
      const header = find("#profile thead tr").appendChild(element("th", title, this.classOf(key)));
      header.onclick = () => this.sort(key, key === this.key ? -this.direction : this.classOf(key) ? -1 : 1);
      this.headers.set(key, header);
    }
    find("#profile input").oninput = () => this.draw();
    find("#profile button").onclick = () => {
      this.limit *= 5;
      this.draw();
    };
    this.sort(profile ? "time_us" : "id", profile ? -1 : 1);
  }

  classOf(key) {
    return Table.TEXTS.some(([text]) => text === key) ? "" : "number";
  }

  sort(key, direction) {
    this.headers.get(this.key)?.removeAttribute("aria-sort");
    this.headers.get(key).setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    Object.assign(this, {key, direction});
    this.draw();
  }

  select(id) {
    this.selected = id;
    this.draw();
  }

  draw() {
    const {key, direction} = this;
    const filter = find("#profile input").value.toLowerCase();
    const matches = (row) => [row.kind, row.implementation, row.shape, row.name, row.source].join(" ")
      .toLowerCase().includes(filter);
    const shown = rows.filter(matches).sort((a, b) => direction * ((a[key] > b[key]) - (a[key] < b[key])));
    find("#profile tbody").replaceChildren(...shown.slice(0, this.limit).map((row) => {
      const line = element("tr", "", row.id === this.selected ? "selected" : "");
      line.append(...this.columns.map(([column]) => element("td", format(row[column]), this.classOf(column))));
      line.onclick = () => this.onPick(row.id);
      return line;
    }));
    find("#profile button").hidden = shown.length <= this.limit;
    find("#profile button").textContent = `Show more of the ${shown.length}`;
  }
}

const views = [];
function select(id) {
  showDetails(rows[id]);
  for (const view of views) view.select(id);
}

showSummary();
if (sweep) {
  find("#sweep").hidden = false;
  const draw = () => drawChart(find("#sweep svg"), sweep, LINE_COLORS);
  draw();
  addEventListener("resize", draw);
}
find("#timeline").hidden = !timeline;
const graph = find("#graph canvas");
const aspect = graph.clientWidth / graph.clientHeight;
views.push(new Plot(graph, graphScene(entry.thunks, look, new Set(profile?.critical_path), aspect), select));
if (timeline) views.push(new Plot(find("#timeline canvas"), timelineScene(entry, timeline, look), select));
views.push(new Plot(find("#buffers canvas"), bufferScene(entry, look), select), new Table(select));
if (rows.length) select(profile?.thunks[0].id ?? 0);
