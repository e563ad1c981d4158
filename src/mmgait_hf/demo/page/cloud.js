// Plays props.value, frames of [x, y, z] in centimetres with z up. Dragging or the arrow keys turn it.
let yaw = 0.5, pitch = 0.15, frame = 0;

function draw() {
  const canvas = element.querySelector("canvas"), frames = props.value || [];
  if (!canvas?.offsetParent) return;
  const pen = canvas.getContext("2d"), middle = canvas.width / 2, scale = canvas.width / 220;
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (const [x, y, z] of frames[frame % frames.length] || []) {
    const across = y * Math.cos(yaw) + x * Math.sin(yaw), near = x * Math.cos(yaw) - y * Math.sin(yaw);
    const up = z * Math.cos(pitch) - near * Math.sin(pitch);
    pen.fillStyle = `hsl(${140 - z} 90% 62%)`;
    pen.fillRect(middle + across * scale - 2, middle - up * scale - 2, 4, 4);
  }
}

function turn(right, down) {
  yaw += right;
  pitch = Math.max(-1.5, Math.min(1.5, pitch + down));
  element.querySelector("canvas").dataset.yaw = yaw.toFixed(2);
  draw();
}

element.addEventListener("pointerdown", (event) => event.target.setPointerCapture(event.pointerId));
element.addEventListener("pointermove", (event) => event.buttons && turn(event.movementX / 80, event.movementY / 80));
element.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [-0.2, 0], ArrowRight: [0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2] }[event.key];
  if (step) { event.preventDefault(); turn(...step); }
});
setInterval(() => { frame += 1; draw(); }, 100);
