// Draws the robot in its pose at the clock's cursor. All is in the floor's frame.
const PIXELS_PER_LEG = 290;
const TILE = 0.25; // m
const LIGHT = [0.35, -0.45, 0.82];
const FLOOR_COLOUR = [0.87, 0.9, 0.93];
const PATH_COLOUR = [0.36, 0.41, 0.46];
const SHADOW_COLOUR = [0.66, 0.69, 0.72];

class Viewer {
  constructor(element) {
    Object.assign(this, dataOf(element));
    this.clock = clockOf(element);
    this.button = element.querySelector("button");
    this.slider = element.querySelector("input");
    this.output = element.querySelector("output");
    this.canvas = element.querySelector("canvas");
    this.raster = new Raster(this.canvas);
    this.camera = { yaw: this.heading() - 0.95, pitch: 0.42 };
    this.isPlaying = false;
    for (const shape of this.shapes) shape.faces = facesOf(shape);
    this.obstacles = this.shapes.filter((shape) => shape.link === null);

    this.button.onclick = () => this.setPlaying(!this.isPlaying);
    this.slider.oninput = () => {
      this.setPlaying(false);
      this.clock.moveTo(Number(this.slider.value));
    };
    this.canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      this.camera.yaw -= event.movementX / 150;
      this.camera.pitch = clamp(this.camera.pitch + event.movementY / 150, 0.18, 1.5);
      this.draw();
    };
    this.clock.addEventListener("move", () => this.draw());
    this.clock.addEventListener("zoom", () => this.showControls());
    this.draw();
  }

  heading() {
    const frame = this.frames[indexAt(this.time, this.clock.time)];
    const [x, y] = frame ? rotate(frame.slice(3, 7), [1, 0, 0]) : [1, 0];
    return Math.atan2(y, x);
  }

  setPlaying(isPlaying) {
    this.isPlaying = isPlaying;
    this.button.textContent = isPlaying ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    if (!isPlaying) return;
    const { clock } = this;
    const isAtEnd = clock.time > clock.view[1] - 0.3;
    if (isAtEnd) clock.moveTo(clock.view[0]);
    // Each frame goes on from the cursor, which a click may have moved.
    let before = performance.now();
    const advance = () => {
      const now = performance.now();
      clock.moveTo(Math.min(clock.time + (now - before) / 1000, clock.view[1]));
      before = now;
      if (clock.time < clock.view[1]) this.request = requestAnimationFrame(advance);
      else this.setPlaying(false);
    };
    advance();
  }

  showControls() {
    [this.slider.min, this.slider.max] = this.clock.view;
    this.slider.value = this.clock.time;
    this.output.value = `${this.clock.time.toFixed(2)} s`;
  }

  // The base's pose, then each link's. A frame is the base's pose and twelve angles.
  linkPoses(frame) {
    const poses = [frame.slice(0, 7)];
    frame.slice(7).forEach((angle, joint) => {
      const parent = poses[joint % 3 ? joint : 0];
      const half = angle / 2;
      const turn = [Math.cos(half), ...times(this.axes[joint], Math.sin(half))];
      const position = place(parent, this.offsets[joint]);
      poses.push([...position, ...multiply(parent.slice(3), turn)]);
    });
    return poses;
  }

  // The top of the highest obstacle below a point, taking each for an upright box.
  groundUnder([x, y, z]) {
    let highest = 0;
    for (const { pose, size } of this.obstacles) {
      const [w, ...axis] = pose.slice(3);
      const [along, across] = rotate([-w, ...axis], [x - pose[0], y - pose[1], 0]);
      const top = pose[2] + size[2] / 2;
      const isOver = Math.abs(along) < size[0] / 2 && Math.abs(across) < size[1] / 2;
      if (isOver && top < z + 0.01) highest = Math.max(highest, top);
    }
    return highest;
  }

  aimAt(centre) {
    const { yaw, pitch } = this.camera;
    const level = [Math.cos(yaw), Math.sin(yaw), 0];
    const towards = add(times(level, Math.cos(pitch)), [0, 0, Math.sin(pitch)]);
    const right = cross([0, 0, 1], level);
    const up = cross(towards, right);
    const { width, height } = this.canvas;
    this.project = (point) => {
      const inWorld = rotate(this.floor, subtract(point, centre));
      const offset = times(inWorld, PIXELS_PER_LEG / this.size);
      const x = width / 2 + dot(offset, right);
      return [x, height / 2 - dot(offset, up), dot(offset, towards)];
    };
  }

  paint(corners, colour) {
    this.raster.quadrilateral(corners.map(this.project), colour);
  }

  draw() {
    this.showControls();
    if (!this.frames.length) return;
    const index = indexAt(this.time, this.clock.time);
    const frame = this.frames[index];
    const lowest = 0.38 * this.size;
    this.aimAt([frame[0], frame[1], Math.max(lowest, frame[2] - lowest)]);
    this.raster.clear();
    this.drawFloor(frame);
    this.drawPath(this.frames.slice(Math.max(index - 500, 0), index + 1));
    this.drawShapes(this.linkPoses(frame));
    this.raster.show();
  }

  drawFloor([x, y]) {
    const reach = Math.ceil((8 * this.size) / TILE);
    const column = Math.round(x / TILE);
    const row = Math.round(y / TILE);
    for (let i = column - reach; i < column + reach; i++) {
      for (let j = row - reach; j < row + reach; j++) {
        const corners = [[i, j, 0], [i + 1, j, 0], [i + 1, j + 1, 0], [i, j + 1, 0]];
        const colour = times(FLOOR_COLOUR, (i + j) % 2 ? 1 : 1.04);
        this.paint(corners.map((point) => times(point, TILE)), colour);
      }
    }
  }

  drawPath(frames) {
    const points = frames.map((at) => [at[0], at[1], this.groundUnder(at) + 0.002]);
    points.slice(1).forEach((to, i) => {
      const from = points[i];
      const side = cross([0, 0, 1], subtract(to, from));
      const half = times(side, (0.007 * this.size) / (Math.hypot(...side) || 1));
      const edges = [subtract(from, half), subtract(to, half)];
      this.paint([...edges, add(to, half), add(from, half)], PATH_COLOUR);
    });
  }

  drawShapes(poses) {
    for (const { link, colour, faces } of this.shapes) {
      for (const face of faces) {
        const corners = link === null ? face : face.map((p) => place(poses[link], p));
        const [a, b, c, d] = corners;
        const normal = cross(subtract(c, a), subtract(d, b));
        const brightness = 0.68 + (0.36 * dot(normal, LIGHT)) / Math.hypot(...normal);
        this.paint(corners, times(colour, brightness));
        if (link === null || normal[2] <= 0) continue;
        const ground = Math.min(this.groundUnder(a), this.groundUnder(c)) + 0.001;
        this.paint(corners.map(([x, y]) => [x, y, ground]), SHADOW_COLOUR);
      }
    }
  }
}

const viewers = [...document.querySelectorAll(".viewer")].map((one) => new Viewer(one));
