// Draws each chart as SVG, at its clock's zoom.
const MARGIN = { left: 40, right: 6, top: 5, bottom: 17 }; // px
const SHORTEST_DRAG = 6; // px; a shorter one is a click
const LEVEL_REACH = 0.3; // of the values' range; a level further away is not drawn

function addSvg(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.textContent = text;
  return parent.appendChild(element);
}

// At most `most` round values between `low` and `high`.
function ticks(low, high, most) {
  const least = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, i) => Number(((first + i) * step).toPrecision(9)));
}

class Chart {
  constructor(figure) {
    Object.assign(this, dataOf(figure));
    this.clock = clockOf(figure);
    this.svg = figure.querySelector("svg");
    this.legend = figure.querySelectorAll("[data-tone]");
    this.draw();
    this.clock.addEventListener("zoom", () => this.draw());
    this.clock.addEventListener("move", () => this.showCursor());
    new ResizeObserver(() => this.draw()).observe(this.svg);
    this.svg.onpointerdown = (event) => this.startDrag(event);
    this.svg.ondblclick = () => this.clock.zoomTo(this.clock.whole);
  }

  draw() {
    const [start, end] = this.clock.view;
    const visible = this.lines.map(({ time, values }) => {
      const rows = [indexAt(time, start), indexAt(time, end) + 2];
      return { time: time.slice(...rows), values: values.slice(...rows) };
    });
    const [low, high] = this.valueRange(visible);
    const right = Math.max(this.svg.clientWidth - MARGIN.right, 2 * MARGIN.left);
    const bottom = this.svg.clientHeight - MARGIN.bottom;
    const zoom = (right - MARGIN.left) / (end - start || 1); // px/s
    this.x = (time) => MARGIN.left + (clamp(time, start, end) - start) * zoom;
    this.y = (value) => bottom - ((value - low) / (high - low)) * (bottom - MARGIN.top);
    this.timeAt = (x) => clamp(start + (x - MARGIN.left) / zoom, start, end);
    const across = (y) => ({ x1: MARGIN.left, x2: right, y1: y, y2: y });
    const upright = (x) => ({ x1: x, x2: x, y1: MARGIN.top, y2: bottom });

    this.svg.replaceChildren();
    for (const value of ticks(low, high, 5)) {
      addSvg(this.svg, "line", { class: "grid", ...across(this.y(value)) });
      this.label(value, MARGIN.left - 5, this.y(value) + 4, "end");
    }
    for (const time of ticks(start, end, right / 70)) {
      this.label(`${time} s`, this.x(time), bottom + 14, "middle");
    }
    for (const [name, value] of this.levels) {
      if (value < low || value > high) continue;
      addSvg(this.svg, "line", { class: "level", ...across(this.y(value)) });
      this.label(name, right, Math.max(this.y(value) - 3, 10), "end");
    }
    visible.forEach((line, index) => {
      const tone = this.legend[index].dataset.tone;
      addSvg(this.svg, "path", { class: tone, d: this.path(line) });
    });
    for (const [time, text] of this.clock.marks) {
      if (time < start || time > end) continue;
      const mark = { class: "mark", ...upright(this.x(time)) };
      addSvg(addSvg(this.svg, "line", mark), "title", {}, text);
    }
    this.cursor = addSvg(this.svg, "line", { class: "cursor", ...upright(0) });
    this.showCursor();
  }

  valueRange(lines) {
    const values = lines.flatMap((line) => line.values).filter((v) => v !== null);
    if (!values.length) return [-1, 1];
    let low = values.reduce((a, b) => Math.min(a, b));
    let high = values.reduce((a, b) => Math.max(a, b));
    const reach = LEVEL_REACH * (high - low);
    const isNear = ([, level]) => level > low - reach && level < high + reach;
    for (const [, level] of this.levels.filter(isNear)) {
      low = Math.min(low, level);
      high = Math.max(high, level);
    }
    const padding = 0.06 * (high - low) || 0.1 * Math.abs(high) || 1;
    return [low - padding, high + padding];
  }

  label(text, x, y, anchor) {
    addSvg(this.svg, "text", { x, y, "text-anchor": anchor }, text);
  }

  path({ time, values }) {
    const steps = values.map((value, i) => {
      if (value === null) return "";
      const verb = i === 0 || values[i - 1] === null ? "M" : "L";
      return `${verb}${this.x(time[i]).toFixed(1)} ${this.y(value).toFixed(1)}`;
    });
    return steps.join("");
  }

  showCursor() {
    const now = this.clock.time;
    this.cursor.setAttribute("transform", `translate(${this.x(now)})`);
    this.lines.forEach(({ time, values }, index) => {
      const isCovered = now > time[0] - 0.001 && now < time.at(-1) + 0.1;
      const value = isCovered ? values[indexAt(time, now)] : null;
      const digits = Math.abs(value) < 10 ? 2 : 1;
      const text = value === null ? "" : value.toFixed(digits);
      this.legend[index].querySelector("output").value = text;
    });
  }

  startDrag(down) {
    const { svg, clock } = this;
    const place = (event) => event.clientX - svg.getBoundingClientRect().left;
    const span = (event) => [place(down), place(event)].sort((a, b) => a - b);
    const selection = addSvg(svg, "rect", { class: "selection", height: "100%" });
    svg.setPointerCapture(down.pointerId);
    svg.onpointermove = (event) => {
      const [left, right] = span(event);
      selection.setAttribute("x", left);
      selection.setAttribute("width", right - left);
    };
    svg.onpointerup = (event) => {
      const [left, right] = span(event);
      const [first, last] = [left, right].map(this.timeAt);
      if (right - left < SHORTEST_DRAG) clock.moveTo(first);
      else if (last > first) clock.zoomTo([first, last]);
    };
    svg.onlostpointercapture = () => {
      selection.remove();
      svg.onpointermove = null;
      svg.onpointerup = null;
    };
  }
}

for (const figure of document.querySelectorAll(".chart")) new Chart(figure);
