// Watches a page from its start. `probe` then tries it, and leaves what it found in the document.
const faults = [];
addEventListener("error", (event) => faults.push(event.message ?? "a failed load"), true);
addEventListener("securitypolicyviolation", (event) => faults.push(`blocked ${event.blockedURI}`));
window.alert = () => faults.push("an alert");

// Saving is followed as far as the file's content.
const files = [];
URL.createObjectURL = (blob) => files.push(blob.parts.join(""));
window.Blob = function (parts) {
  this.parts = parts;
};
HTMLAnchorElement.prototype.click = function () {
  if (!this.download.endsWith(".svg")) faults.push(`saved as ${this.download}`);
};

function probe(script) {
  const result = script();
  const charts = [...document.querySelectorAll("svg")];
  for (const chart of charts) {
    const frame = chart.getBoundingClientRect();
    for (const text of chart.querySelectorAll("text")) {
      const { left, right, top, bottom } = text.getBoundingClientRect();
      const isOutside = left < frame.left || right > frame.right || top < frame.top || bottom > frame.bottom;
      if (text.textContent && isOutside) faults.push(`cut off: ${text.textContent}`);
    }
  }
  document.querySelectorAll("button.save").forEach((button) => button.click());
  const parsed = files.map((text) => new DOMParser().parseFromString(text, "image/svg+xml"));
  const saved = parsed.filter((it) => it.querySelector("svg > text") && !it.querySelector("parsererror, .overlay"));
  setTimeout(() => {
    faults.push(...performance.getEntriesByType("resource").map((it) => `loaded ${it.name}`));
    document.querySelectorAll("[src], [href]:not([href^='#'])").forEach((it) => faults.push(it.outerHTML));
    const found = document.createElement("script");
    found.type = "application/json";
    found.text = JSON.stringify({ faults, result, charts: charts.length, saved: saved.length }).replaceAll("<", "\\u003c");
    document.body.append(found);
  }, 500);
}
