// Dragging a canvas, or pressing the arrow keys on it, calls `turn` with two angles: across and down.
function makeTurnable(canvas, turn) {
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => event.buttons && turn(event.movementX / 120, event.movementY / 120));
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
    if (step) {
      event.preventDefault();
      turn(...step);
    }
  });
}
