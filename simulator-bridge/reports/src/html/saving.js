for (const button of document.querySelectorAll("button.save")) {
  button.addEventListener("click", () => {
    const chart = button.parentElement.querySelector("svg").cloneNode(true);
    chart.querySelectorAll(".overlay").forEach((overlay) => overlay.remove());
    const title = chart.querySelector(":scope > title")?.textContent ?? document.title;
    const text = new XMLSerializer().serializeToString(chart);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
    link.download = title.toLowerCase().replace(/[^a-z0-9]+/g, "-").slice(0, 80) + ".svg";
    link.click();
  });
}
