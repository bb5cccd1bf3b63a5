// Draws the recorded poses with a small depth-buffered rasteriser, so the page needs neither WebGL nor a library.
"use strict";
const scene = JSON.parse(document.getElementById("scene").textContent);
const [canvas, button, slider, output] = ["canvas", "button", "input", "output"].map(
  (name) => document.querySelector(`#replay ${name}`),
);
const { width, height } = canvas;
const context = canvas.getContext("2d");
const image = context.createImageData(width, height);
const pixels = new Uint32Array(image.data.buffer);
const depths = new Float32Array(width * height);
const PIXELS_PER_METRE = 680;
const TILE = 0.25; // m
const LIGHT = [0.35, -0.45, 0.82];
const camera = { yaw: -0.95, pitch: 0.42 };

const add = (a, b) => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
const times = (a, k) => [a[0] * k, a[1] * k, a[2] * k];
const subtract = (a, b) => add(a, times(b, -1));
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

// A pose is a position and a quaternion, w first.
function place([x, y, z, w, ...axis], point) {
  const twice = times(cross(axis, point), 2);
  return add(add(point, [x, y, z]), add(times(twice, w), cross(axis, twice)));
}

// Every kind of shape is a profile of (radius, height) turned about z; a box has four sides.
function faces({ kind, size, pose }) {
  const sides = kind === "box" ? 4 : 14;
  const radius = kind === "box" ? Math.SQRT2 : 1;
  const profile = kind === "sphere"
    ? Array.from({ length: 8 }, (_, i) => [Math.sin((Math.PI * i) / 7), -Math.cos((Math.PI * i) / 7)])
    : [[0, -1], [radius, -1], [radius, 1], [0, 1]];
  const corner = (ring, side) => {
    const [r, z] = profile[ring];
    const angle = (2 * Math.PI * (side + 0.5)) / sides;
    return place(pose, [r * Math.cos(angle), r * Math.sin(angle), z].map((value, i) => (value * size[i]) / 2));
  };
  return profile.slice(1).flatMap((_, i) =>
    Array.from({ length: sides }, (_, j) => [corner(i, j), corner(i, j + 1), corner(i + 1, j + 1), corner(i + 1, j)]),
  );
}

function triangle([ax, ay, az], [bx, by, bz], [cx, cy, cz], colour) {
  const area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax);
  if (!(area < 0)) return; // faces away
  const left = Math.max(0, Math.ceil(Math.min(ax, bx, cx))), right = Math.min(width - 1, Math.max(ax, bx, cx));
  const top = Math.max(0, Math.ceil(Math.min(ay, by, cy))), bottom = Math.min(height - 1, Math.max(ay, by, cy));
  for (let y = top; y <= bottom; y++) {
    for (let x = left; x <= right; x++) {
      const u = ((bx - x) * (cy - y) - (by - y) * (cx - x)) / area;
      const v = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) / area;
      if (u < 0 || v < 0 || u + v > 1.000001) continue;
      const depth = u * az + v * bz + (1 - u - v) * cz, i = y * width + x;
      if (depth > depths[i]) {
        depths[i] = depth;
        pixels[i] = colour;
      }
    }
  }
}

const shapes = scene.shapes.map((shape) => ({ ...shape, faces: faces(shape) }));

function draw() {
  const frame = scene.frames[slider.value];
  const { base } = frame;
  const { yaw, pitch } = camera;
  const towards = [Math.cos(yaw) * Math.cos(pitch), Math.sin(yaw) * Math.cos(pitch), Math.sin(pitch)];
  const right = [-Math.sin(yaw), Math.cos(yaw), 0], up = cross(towards, right);
  const centre = [base[0], base[1], 0.16];
  const project = (point) => {
    const offset = place([0, 0, 0, ...scene.floor], times(subtract(point, centre), PIXELS_PER_METRE));
    return [width / 2 + dot(offset, right), height / 2 - dot(offset, up), dot(offset, towards)];
  };
  const paint = (corners, colour, brightness = 1) => {
    const [r, g, b] = colour.map((value) => Math.min(255, 255 * value * brightness));
    const packed = (255 << 24) | (b << 16) | (g << 8) | r;
    const [p, q, s, t] = corners.map(project);
    triangle(p, q, s, packed);
    triangle(p, s, t, packed);
  };
  depths.fill(-Infinity);
  pixels.fill(0xfff7f5f3);
  const [column, row] = [0, 1].map((i) => Math.round(base[i] / TILE));
  for (let i = column - 14; i < column + 14; i++) {
    for (let j = row - 14; j < row + 14; j++) {
      const corners = [[i, j, 0], [i + 1, j, 0], [i + 1, j + 1, 0], [i, j + 1, 0]].map((point) => times(point, TILE));
      paint(corners, [0.87, 0.9, 0.93], (i + j) % 2 ? 1 : 1.04);
    }
  }
  scene.frames.slice(1, +slider.value + 1).forEach(({ base: [x, y] }, i) => {
    const [px, py] = scene.frames[i].base;
    const side = times([py - y, x - px, 0], 0.003 / (Math.hypot(x - px, y - py) || 1));
    const [from, to] = [[px, py, 0.002], [x, y, 0.002]];
    paint([subtract(from, side), subtract(to, side), add(to, side), add(from, side)], [0.36, 0.41, 0.46]);
  });
  for (const { link, colour, faces } of shapes) {
    for (const face of faces) {
      const corners = link === null ? face : face.map((point) => place(frame.links[link], point));
      const normal = cross(subtract(corners[2], corners[0]), subtract(corners[3], corners[1]));
      paint(corners, colour, 0.68 + (0.36 * dot(normal, LIGHT)) / Math.hypot(...normal));
      if (link !== null) paint(corners.map(([x, y]) => [x, y, 0.001]), [0.72, 0.76, 0.8]); // its shadow
    }
  }
  context.putImageData(image, 0, 0);
  output.value = frame.caption;
}

let playedFrom = null; // the clock's reading, ms, at which frame 0 would have been shown
function setPlaying(isPlaying) {
  if (isPlaying && slider.value === slider.max) slider.value = 0;
  playedFrom = isPlaying ? performance.now() - 1000 * scene.period * slider.value : null;
  button.textContent = isPlaying ? "Pause" : "Play";
  if (isPlaying) requestAnimationFrame(advance);
}
function advance() {
  if (playedFrom === null) return;
  slider.value = Math.round((performance.now() - playedFrom) / (1000 * scene.period));
  draw();
  if (slider.value === slider.max) setPlaying(false);
  else requestAnimationFrame(advance);
}

button.onclick = () => setPlaying(playedFrom === null);
slider.oninput = () => {
  setPlaying(false);
  draw();
};
canvas.onpointermove = (event) => {
  if (!event.buttons) return;
  camera.yaw -= event.movementX / 150;
  camera.pitch = Math.min(1.5, Math.max(0.18, camera.pitch + event.movementY / 150));
  draw();
};
slider.max = scene.frames.length - 1;
slider.value = scene.poster;
draw();
