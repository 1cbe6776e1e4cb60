// Draws curves in space on a canvas. Points lie within a unit ball, as [right, up, toward the viewer].
const scene = JSON.parse(document.getElementById("curves").textContent);
const canvas = document.getElementById("scene");
const pen = canvas.getContext("2d");
let yaw = 0.5;
let pitch = 0.3;

function project([x, y, z], size, left, top) {
  const depth = z * Math.cos(yaw) + x * Math.sin(yaw);
  const right = x * Math.cos(yaw) - z * Math.sin(yaw);
  return [left + size * right, top - size * (y * Math.cos(pitch) - depth * Math.sin(pitch))];
}

function stroke(points, colour, width) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: width, lineJoin: "round" });
  pen.stroke();
}

function draw() {
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.font = "14px system-ui, sans-serif";
  let line = 0;
  for (const curve of scene.curves) {
    const points = curve.points.map((point) => project(point, 0.48 * canvas.height, canvas.width / 2, canvas.height / 2));
    stroke(points, curve.colour, curve.width);
    if (curve.name) pen.fillText(curve.name, 12, 22 + 18 * line++);
  }
  scene.axes.forEach((axis) => {
    const ends = [[0, 0, 0], axis.direction].map((point) => project(point, 0.48 * canvas.height * scene.arm, 90, canvas.height - 90));
    stroke(ends, "#56616f", 1);
    pen.fillText(axis.name, ends[1][0] + 4, ends[1][1] - 4);
  });
  pen.fillText(scene.scale, 12, canvas.height - 8);
}

function turn(across, down) {
  yaw -= across;
  pitch += down;
  draw();
}

makeTurnable(canvas, turn);
draw();
