const steps = [...document.querySelectorAll("#steps > li")];
const [back, slider, forward] = ["back", "slider", "forward"].map((id) => document.getElementById(id));
const chart = document.querySelector("#run svg");
// The chart has a stripe behind each step, and only the stripes begin at its left edge.
const stripes = [...chart.querySelectorAll("rect[x]")].filter((it) => it.x.baseVal.value === 0);

function overlay(attributes) {
  const box = document.createElementNS(chart.namespaceURI, "rect");
  Object.entries({ class: "overlay", width: "100%", ...attributes }).forEach(([name, value]) => box.setAttribute(name, value));
  return chart.appendChild(box);
}
const veil = overlay({ height: "100%", fill: "white", opacity: 0.8 });
const frame = overlay({ fill: "#ffe14d", "fill-opacity": 0.2, stroke: "#222" });

function show(wanted) {
  const index = Math.max(0, Math.min(steps.length - 1, wanted));
  const isLast = index === steps.length - 1;
  steps.forEach((step, other) => (step.hidden = other !== index));
  [slider.value, back.disabled, forward.disabled] = [index, index === 0, isLast];
  const [top, height] = ["y", "height"].map((name) => Number(stripes[index].getAttribute(name)));
  frame.setAttribute("y", top);
  frame.setAttribute("height", height);
  veil.setAttribute("y", isLast ? "100%" : top + height);
  for (const rule of document.querySelectorAll(".rule")) {
    rule.classList.toggle("current", rule.dataset.source === steps[index].dataset.source);
  }
}

const move = (by) => show(Number(slider.value) + by);
back.addEventListener("click", () => move(-1));
forward.addEventListener("click", () => move(1));
slider.addEventListener("input", () => move(0));
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && event.target !== slider) move(by);
});
show(0);
