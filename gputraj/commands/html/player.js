// Plays each group's mean on a canvas of its own. All show the same percent of their duration, from the same side.
(() => {
  const player = JSON.parse(document.getElementById("player-data").textContent);
  const canvases = [...document.querySelectorAll("#player canvas")];
  const toggle = document.getElementById("player-toggle");
  const slider = document.getElementById("player-time");
  const percent = document.getElementById("player-percent");
  const speed = document.getElementById("player-speed");
  const upAxis = document.getElementById("player-up");

  const INK = "#56616f";
  const UNKNOWN = "#8d96a1";
  const SHORT = "#d62728";
  const UNTIMED_SECONDS = 2;
  const seconds = average(player.bodies.map((body) => body.duration ?? UNTIMED_SECONDS)) || UNTIMED_SECONDS;

  let yaw = 0.6;
  let pitch = 0.25;
  let phase = 0; // from 0 to 1
  let request = null; // for the next animation frame, while playing
  let pointer = null; // the canvas that is pointed at, and where
  let heights = []; // of each body's lowest and highest point

  function average(values) {
    return values.reduce((sum, value) => sum + value, 0) / values.length;
  }

  // As [right, up, toward the viewer]. It is a rotation and never a mirror, so left stays left.
  function upright(point) {
    const up = "xyz".indexOf(upAxis.value.at(-1));
    const sign = upAxis.value.startsWith("-") ? -1 : 1;
    return [point[(up + 2) % 3], sign * point[up], sign * point[(up + 1) % 3]];
  }

  function turned([x, y, z]) {
    const depth = z * Math.cos(yaw) + x * Math.sin(yaw);
    return {
      x: x * Math.cos(yaw) - z * Math.sin(yaw),
      y: y * Math.cos(pitch) - depth * Math.sin(pitch),
      nearness: y * Math.sin(pitch) + depth * Math.cos(pitch),
    };
  }

  function poseOf(body) {
    const place = phase * (body.frames.length - 1);
    const before = body.frames[Math.floor(place)];
    const after = body.frames[Math.ceil(place)];
    const share = place % 1;
    return before.map((point, joint) => upright(point.map((value, axis) => value + share * (after[joint][axis] - value))));
  }

  function followed(points) {
    return player.followed.map((number) => points[number]);
  }

  function heightsOf(body) {
    let lowest = Infinity;
    let highest = -Infinity;
    for (const point of body.frames.flatMap(followed)) {
      lowest = Math.min(lowest, upright(point)[1]);
      highest = Math.max(highest, upright(point)[1]);
    }
    return { lowest, highest };
  }

  function line(pen, from, to, colour, width) {
    pen.strokeStyle = colour;
    pen.lineWidth = width;
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.lineTo(to.x, to.y);
    pen.stroke();
  }

  // The squares are fixed in the lab, so they slide past a body that travels.
  function drawFloor(pen, project, [x, , z], height) {
    const reach = 0.8 * player.radius;
    const linesAround = (middle) => {
      const places = [];
      for (let count = Math.ceil((middle - reach) / player.square); count * player.square <= middle + reach; count++) {
        places.push(count * player.square);
      }
      return places;
    };
    for (const at of linesAround(x)) line(pen, project([at, height, z - reach]), project([at, height, z + reach]), "#e1e5ea", 1);
    for (const at of linesAround(z)) line(pen, project([x - reach, height, at]), project([x + reach, height, at]), "#e1e5ea", 1);
  }

  function drawAxes(pen, corner) {
    pen.fillStyle = INK;
    pen.textAlign = "center";
    [..."xyz"].forEach((name, axis) => {
      const direction = turned(upright([0, 1, 2].map((each) => Number(each === axis))));
      const at = (length) => ({ x: corner.x + length * direction.x, y: corner.y - length * direction.y });
      line(pen, corner, at(18), INK, 1);
      pen.fillText(name, at(26).x, at(26).y + 4);
    });
  }

  // From back to front, with the far side paler.
  function drawBody(pen, joints, shades, short) {
    const parts = player.links.map(([from, to], link) => ({
      nearness: Math.min(joints[from].nearness, joints[to].nearness),
      draw() {
        const isShort = short.includes(link);
        pen.setLineDash(isShort ? [4, 3] : []);
        line(pen, joints[from], joints[to], isShort ? SHORT : "#1c2430", 2);
        pen.setLineDash([]);
      },
      opacity: 0.6 + (1.5 * (joints[from].nearness + joints[to].nearness)) / (2 * player.radius),
    }));
    for (const [number, joint] of joints.entries()) {
      const draw = () => {
        pen.fillStyle = player.colours[shades[number]] ?? UNKNOWN;
        pen.beginPath();
        pen.arc(joint.x, joint.y, joints.length > 60 ? 3 : 3.5, 0, 2 * Math.PI);
        pen.fill();
      };
      parts.push({ nearness: joint.nearness, draw, opacity: 1 });
    }
    for (const part of parts.sort((a, b) => a.nearness - b.nearness)) {
      pen.globalAlpha = Math.min(Math.max(part.opacity, 0.3), 1);
      part.draw();
    }
    pen.globalAlpha = 1;
  }

  function namePointedJoint(pen, joints) {
    const distances = joints.map((joint) => Math.hypot(joint.x - pointer.x, joint.y - pointer.y));
    const least = Math.min(...distances);
    if (least < 14) {
      pen.textAlign = "left";
      pen.fillText(player.names[distances.indexOf(least)], 8, 18);
    }
  }

  function drawPanel(canvas, number) {
    const body = player.bodies[number];
    const { lowest, highest } = heights[number];
    const width = canvas.clientWidth;
    const height = canvas.clientHeight;
    canvas.width = width * devicePixelRatio; // which also clears it
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "13px system-ui, sans-serif";

    // The view follows the body over the floor, but not up and down, so that a jump is seen.
    const pose = poseOf(body);
    const middleAlong = (axis) => average(followed(pose).map((point) => point[axis]));
    const centre = [middleAlong(0), (lowest + highest) / 2, middleAlong(2)];
    const tallest = Math.max(...heights.map((each) => each.highest - each.lowest), 1.6 * player.radius);
    const scale = Math.min((0.78 * height) / tallest, (0.62 * width) / player.radius);
    const project = (point) => {
      const seen = turned(point.map((value, axis) => value - centre[axis]));
      return { x: width / 2 + scale * seen.x, y: 0.47 * height - scale * seen.y, nearness: seen.nearness };
    };

    const frame = Math.round(phase * (body.frames.length - 1));
    const joints = pose.map(project);
    drawFloor(pen, project, centre, lowest);
    drawBody(pen, joints, body.shades[frame], body.short[frame]);
    drawAxes(pen, { x: 34, y: height - 34 });
    if (body.duration) {
      pen.textAlign = "right";
      pen.fillText(`${(phase * body.duration).toFixed(2)} of ${body.duration.toFixed(2)} s`, width - 8, height - 8);
    }
    if (pointer?.canvas === canvas) namePointedJoint(pen, joints);
  }

  function draw() {
    canvases.forEach(drawPanel);
    slider.value = 100 * phase;
    percent.textContent = `${Math.round(100 * phase)}%`;
  }

  function play() {
    let last = null;
    const advance = (now) => {
      phase = (phase + (((now - (last ?? now)) / 1000) * speed.value) / seconds) % 1;
      last = now;
      draw();
      request = requestAnimationFrame(advance);
    };
    request = requestAnimationFrame(advance);
    toggle.textContent = "Pause";
  }

  function pause() {
    cancelAnimationFrame(request);
    request = null;
    toggle.textContent = "Play";
  }

  function turnBy(across, down) {
    yaw -= across;
    pitch = Math.min(Math.max(pitch + down, -Math.PI / 2), Math.PI / 2);
    draw();
  }

  function standUp() {
    heights = player.bodies.map(heightsOf);
    draw();
  }

  toggle.addEventListener("click", () => (request === null ? play() : pause()));
  slider.addEventListener("input", () => {
    pause();
    phase = slider.value / 100;
    draw();
  });
  upAxis.addEventListener("change", standUp);
  window.addEventListener("resize", draw);
  for (const canvas of canvases) {
    makeTurnable(canvas, turnBy);
    canvas.addEventListener("pointermove", (event) => {
      pointer = { canvas, x: event.offsetX, y: event.offsetY };
      draw();
    });
    canvas.addEventListener("pointerleave", () => {
      pointer = null;
      draw();
    });
  }

  standUp();
  if (!matchMedia("(prefers-reduced-motion: reduce)").matches) play();
})();
