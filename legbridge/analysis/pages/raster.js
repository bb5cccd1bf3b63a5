// Vectors, and a small depth-buffered rasteriser: the page needs no WebGL or library.
const add = (a, b) => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
const times = (a, factor) => [a[0] * factor, a[1] * factor, a[2] * factor];
const subtract = (a, b) => add(a, times(b, -1));
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [
  a[1] * b[2] - a[2] * b[1],
  a[2] * b[0] - a[0] * b[2],
  a[0] * b[1] - a[1] * b[0],
];

// Quaternions have w first. A pose is a position and then a quaternion.
function rotate([w, ...axis], vector) {
  const twice = times(cross(axis, vector), 2);
  return add(vector, add(times(twice, w), cross(axis, twice)));
}

function multiply([a, ...u], [b, ...v]) {
  return [a * b - dot(u, v), ...add(add(times(v, a), times(u, b)), cross(u, v))];
}

function place(pose, point) {
  return add(pose, rotate(pose.slice(3), point));
}

// Every kind of shape is a profile of (radius, height) turned about z.
// A box is such a shape with four sides.
function facesOf({ kind, size, pose }) {
  const sides = kind === "box" ? 4 : 14;
  const radius = kind === "box" ? Math.SQRT2 : 1;
  const step = Math.PI / 7;
  const meridian = (_, i) => [Math.sin(step * i), -Math.cos(step * i)];
  const profile =
    kind === "sphere"
      ? Array.from({ length: 8 }, meridian)
      : [[0, -1], [radius, -1], [radius, 1], [0, 1]];
  const corner = (ring, side) => {
    const [r, z] = profile[ring];
    const angle = (2 * Math.PI * (side + 0.5)) / sides;
    const unit = [r * Math.cos(angle), r * Math.sin(angle), z];
    return place(pose, unit.map((value, i) => (value * size[i]) / 2));
  };
  const face = (ring, side) => [
    corner(ring, side),
    corner(ring, side + 1),
    corner(ring + 1, side + 1),
    corner(ring + 1, side),
  ];
  return profile
    .slice(1)
    .flatMap((_, ring) => Array.from({ length: sides }, (_, side) => face(ring, side)));
}

class Raster {
  constructor(canvas) {
    this.context = canvas.getContext("2d");
    this.image = this.context.createImageData(canvas.width, canvas.height);
    this.pixels = new Uint32Array(this.image.data.buffer);
    this.depths = new Float32Array(this.pixels.length);
  }

  clear() {
    this.depths.fill(-Infinity);
    this.pixels.fill(0xfff7f5f3);
  }

  // Each corner is x and y in pixels, and how near it is to the eye.
  quadrilateral([a, b, c, d], colour) {
    const [red, green, blue] = colour.map((value) => Math.min(255, 255 * value));
    const packed = (255 << 24) | (blue << 16) | (green << 8) | red;
    this.triangle(a, b, c, packed);
    this.triangle(a, c, d, packed);
  }

  triangle([ax, ay, az], [bx, by, bz], [cx, cy, cz], colour) {
    const { pixels, depths } = this;
    const { width, height } = this.image;
    const area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax);
    if (!(area < 0)) return; // it faces away
    const left = Math.max(0, Math.ceil(Math.min(ax, bx, cx)));
    const right = Math.min(width - 1, Math.max(ax, bx, cx));
    const top = Math.max(0, Math.ceil(Math.min(ay, by, cy)));
    const bottom = Math.min(height - 1, Math.max(ay, by, cy));
    for (let y = top; y <= bottom; y++) {
      for (let x = left; x <= right; x++) {
        const u = ((bx - x) * (cy - y) - (by - y) * (cx - x)) / area;
        const v = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) / area;
        if (u < 0 || v < 0 || u + v > 1.000001) continue;
        const depth = u * az + v * bz + (1 - u - v) * cz;
        const index = y * width + x;
        if (depth > depths[index]) {
          depths[index] = depth;
          pixels[index] = colour;
        }
      }
    }
  }

  show() {
    this.context.putImageData(this.image, 0, 0);
  }
}
