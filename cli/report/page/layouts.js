// The scenes that Plot draws. `look(id)` gives a thunk's id, color and label.

const maximum = (numbers, least) => numbers.reduce((a, b) => Math.max(a, b), least);

function formatBytes(bytes) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(bytes) / 10)));
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// Puts each thunk a column after all that it waits for, nested thunks included.
function assignColumns(thunks) {
  const columns = [];
  const lastColumns = [];
  for (const thunk of thunks) {
    const earliest = thunk.parent === null ? 0 : columns[thunk.parent] + 1;
    const column = maximum((thunk.after ?? []).map((id) => lastColumns[id] + 1), earliest);
    columns.push(column);
    for (let id = thunk.id; id !== null; id = thunks[id].parent) {
      lastColumns[id] = Math.max(lastColumns[id] ?? 0, column);
    }
  }
  return columns;
}

// A deep graph wraps, as text does, into bands that fill a canvas of `aspect`.
function graphScene(thunks, look, criticalPath, aspect) {
  const cell = {width: 112, height: 28, gapX: 16, gapY: 7};
  const columns = assignColumns(thunks);
  const heights = [];
  const rows = columns.map((column) => (heights[column] = (heights[column] ?? 0) + 1) - 1);
  const wrap = (perBand) => {
    const tops = [0];
    for (let first = 0; first < heights.length; first += perBand) {
      tops.push(tops.at(-1) + (maximum(heights.slice(first, first + perBand), 1) + 0.3) * cell.height);
    }
    return {perBand, tops, width: perBand * cell.width, height: tops.at(-1) || 1};
  };
  let bands = wrap(Math.min(Math.max(heights.length, 1), 6));
  while (bands.width < aspect * bands.height && bands.perBand < heights.length) {
    bands = wrap(Math.ceil(bands.perBand * 1.05));
  }
  const boxes = thunks.map(({id}) => ({
    ...look(id),
    x: columns[id] % bands.perBand * cell.width,
    y: bands.tops[Math.floor(columns[id] / bands.perBand)] + rows[id] * cell.height,
    w: cell.width - cell.gapX,
    h: cell.height - cell.gapY,
    outlined: criticalPath.has(id),
  }));
  const edges = thunks.flatMap(({id, parent, after}) => {
    const sources = after?.length || parent === null ? after ?? [] : [parent];
    return sources.map((source) => [boxes[source], boxes[id]]);
  });
  return {width: bands.width, height: bands.height, boxes, edges, uniform: true};
}

// A lane for each thread, in which nested thunks lie below their owners.
function timelineScene(entry, spans, look) {
  const depths = [];
  for (const {parent} of entry.thunks) depths.push(parent === null ? 0 : depths[parent] + 1);
  const lane = maximum(depths, 0) + 1.2;
  const lanes = maximum(spans.map(([, thread]) => thread + 1), 1);
  return {
    width: maximum(spans.map(([, , start, duration]) => start + duration), 1e-3),
    height: Math.max(lanes, 2) * lane,
    boxes: spans.map(([id, thread, start, duration]) =>
      ({...look(id), x: start, y: thread * lane + depths[id], w: duration, h: 1})),
    xLabel: (us) => `${us} \u00b5s`,
    yLabels: Array.from({length: lanes}, (_, i) => [i * lane + 0.5, i ? `worker ${i}` : "caller"]),
  };
}

// A box for each write to the arena, as wide as the thunks that go on to read it.
function bufferScene(entry, look) {
  const bases = new Map();
  let size = 0;
  for (const buffer of entry.buffers.filter(({kind}) => kind === "temporary")) {
    bases.set(buffer.name, size);
    size += buffer.bytes;
  }
  const extents = (operands) => operands.filter(({buffer}) => bases.has(buffer))
    .map(({buffer, extent}) => extent.map((offset) => bases.get(buffer) + offset));
  const boxes = [];
  let live = [];
  for (const {id, inputs, outputs} of entry.thunks) {
    for (const [begin, end] of extents(inputs)) {
      for (const box of live) {
        if (box.y < end && begin < box.y + box.h) box.w = id + 1 - box.x;
      }
    }
    for (const [begin, end] of extents(outputs)) {
      live = live.filter((box) => box.y < begin || box.y + box.h > end);
      live.push({...look(id), x: id, y: begin, w: 1, h: end - begin});
      boxes.push(live.at(-1));
    }
  }
  return {
    width: entry.thunks.length || 1,
    height: size || 1,
    boxes,
    xLabel: (id) => Number.isInteger(id) ? `#${id}` : "",
    yLabels: [[0, "0"], [size || 1, formatBytes(size)]],
  };
}
