// A cursor and a zoom, shared by all elements that name the same clock.
class Clock extends EventTarget {
  constructor(data) {
    super();
    Object.assign(this, data);
  }

  moveTo(time) {
    this.time = clamp(time, ...this.whole);
    const [start, end] = this.view;
    if (this.time < start || this.time > end) {
      const span = end - start;
      const first = clamp(this.time - span / 2, this.whole[0], this.whole[1] - span);
      this.zoomTo([first, first + span]);
    }
    this.dispatchEvent(new Event("move"));
  }

  zoomTo(view) {
    this.view = view;
    this.dispatchEvent(new Event("zoom"));
  }
}

const clocks = new Map();

function clockOf(element) {
  const data = JSON.parse(element.closest("[data-clock]").dataset.clock);
  if (!clocks.has(data.name)) clocks.set(data.name, new Clock(data));
  return clocks.get(data.name);
}

function dataOf(element) {
  return JSON.parse(element.querySelector("script").textContent);
}

function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

// The index of the last of `times` that is not after `time`, or 0.
function indexAt(times, time) {
  let low = 0;
  let high = times.length - 1;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (times[middle] <= time + 0.0005) low = middle;
    else high = middle - 1;
  }
  return low;
}

for (const button of document.querySelectorAll(".moment")) {
  const { clockName, time } = button.dataset;
  button.onclick = () => {
    clocks.get(clockName).moveTo(Number(time));
    const shown = [...document.querySelectorAll("[data-clock]")].find(
      (element) => clockOf(element).name === clockName,
    );
    shown.scrollIntoView({ block: "nearest" });
  };
}
