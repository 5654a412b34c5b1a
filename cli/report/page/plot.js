// A distance between ticks that is near `rough`.
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.7);
}

// Draws a scene on a canvas, with zooming, panning and picking. A canvas stays
// quick with far more thunks than SVG would.
//
// A scene is {width, height, boxes, edges, uniform, xLabel, yLabels}. A box is
// {id, x, y, w, h, color, label, outlined}, and an edge is a pair of boxes. A
// uniform scene has no axes and zooms both ways; any other zooms along x only.
class Plot {
  static MAX_UNIFORM_SCALE = 1.1;
  static MIN_LABEL_WIDTH = 28;
  static MIN_LABEL_HEIGHT = 10;
  static TICK_SPACING = 110;

  constructor(canvas, scene, onPick) {
    Object.assign(this, {canvas, scene, selected: null});
    this.margin = scene.uniform ? {left: 2, bottom: 2} : {left: 64, bottom: 16};
    this.listen(onPick);
    this.reset();
    new ResizeObserver(() => this.reset()).observe(canvas);
  }

  reset() {
    const {canvas, scene, margin} = this;
    this.scaleX = (canvas.clientWidth - margin.left - 2) / scene.width;
    this.scaleY = (canvas.clientHeight - margin.bottom - 2) / scene.height;
    if (scene.uniform) {
      this.scaleX = Math.min(this.scaleX, Plot.MAX_UNIFORM_SCALE);
      this.scaleY = Math.min(this.scaleY, Plot.MAX_UNIFORM_SCALE);
    }
    this.left = margin.left;
    this.top = 2;
    this.draw();
  }

  listen(onPick) {
    const {canvas, scene} = this;
    let travelled = 0;
    canvas.addEventListener("dblclick", () => this.reset());
    canvas.addEventListener("pointerdown", () => { travelled = 0; });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const factor = Math.exp(-event.deltaY / 400);
      this.left = event.offsetX + (this.left - event.offsetX) * factor;
      this.scaleX *= factor;
      if (scene.uniform) {
        this.top = event.offsetY + (this.top - event.offsetY) * factor;
        this.scaleY *= factor;
      }
      this.draw();
    }, {passive: false});
    canvas.addEventListener("pointermove", (event) => {
      if (!event.buttons) {
        canvas.title = this.boxAt(event)?.label ?? "";
        return;
      }
      travelled += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.left += event.movementX;
      if (scene.uniform) this.top += event.movementY;
      this.draw();
    });
    canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      if (box && travelled < 4) onPick(box.id);
    });
  }

  // [x, y, width, height] in pixels; nothing is too small to see.
  place(box) {
    return [this.left + box.x * this.scaleX, this.top + box.y * this.scaleY,
            Math.max(box.w * this.scaleX, 1), Math.max(box.h * this.scaleY, 1)];
  }

  boxAt({offsetX, offsetY}) {
    return this.scene.boxes.findLast((box) => {
      const [x, y, w, h] = this.place(box);
      return offsetX >= x && offsetX <= x + w && offsetY >= y && offsetY <= y + h;
    });
  }

  select(id) {
    this.selected = id;
    this.draw();
  }

  draw() {
    const {canvas, scene} = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.drawEdges(pen);
    for (const box of scene.boxes) this.drawBox(pen, box);
    if (!scene.uniform) this.drawAxes(pen);
  }

  drawEdges(pen) {
    pen.strokeStyle = "#8f99aa70";
    for (const [from, to] of this.scene.edges ?? []) {
      const [x0, y0, w0, h0] = this.place(from);
      const [x1, y1, , h1] = this.place(to);
      if (x1 < x0 && from.id !== this.selected && to.id !== this.selected) continue;  // It wraps around.
      pen.beginPath();
      pen.moveTo(x0 + w0, y0 + h0 / 2);
      pen.lineTo(x1, y1 + h1 / 2);
      pen.stroke();
    }
  }

  drawBox(pen, box) {
    const [x, y, w, h] = this.place(box);
    if (x + w < 0 || y + h < 0 || x > this.canvas.width || y > this.canvas.height) return;
    const selected = box.id === this.selected;
    pen.fillStyle = box.color;
    pen.fillRect(x, y, w, h);
    if (selected || Math.min(w, h) > 4) {
      pen.strokeStyle = selected ? "#d92d20" : box.outlined ? "#1c2330" : "white";
      pen.lineWidth = selected ? 2 : 1;
      pen.strokeRect(x + 0.5, y + 0.5, w - 1, h - 1);
    }
    if (w < Plot.MIN_LABEL_WIDTH || h < Plot.MIN_LABEL_HEIGHT) return;
    pen.save();
    pen.beginPath();
    pen.rect(x, y, w - 3, h);
    pen.clip();
    pen.fillStyle = "#1c2330";
    pen.fillText(box.label, Math.max(x, this.margin.left) + 4, y + h / 2 + 1);
    pen.restore();
  }

  drawAxes(pen) {
    const {canvas, scene, margin} = this;
    pen.clearRect(0, 0, margin.left, canvas.clientHeight);
    pen.fillStyle = "#5d6778";
    const floor = canvas.clientHeight - margin.bottom;
    for (const [y, text] of scene.yLabels) {
      pen.fillText(text, 0, Math.min(Math.max(this.top + y * this.scaleY, 7), floor - 5));
    }
    const step = roundStep(Plot.TICK_SPACING / this.scaleX);
    const first = Math.max(0, Math.ceil((margin.left - this.left) / this.scaleX / step));
    for (let tick = first; tick <= first + canvas.clientWidth / step / this.scaleX; tick++) {
      const x = this.left + tick * step * this.scaleX;
      pen.fillRect(x, floor, 1, 4);
      pen.fillText(scene.xLabel(Number((tick * step).toPrecision(12))), x + 3, floor + 9);
    }
  }
}
