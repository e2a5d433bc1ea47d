"use strict";
// Offers each chart as a file of its own.
for (const button of document.querySelectorAll(".save")) {
  button.onclick = () => {
    const svg = new XMLSerializer().serializeToString(button.parentElement.querySelector("svg"));
    const link = document.createElement("a");
    link.href = `data:image/svg+xml,${encodeURIComponent(svg)}`;
    link.download = `${button.dataset.name.replace(/[^\p{L}\p{N}]+/gu, "-")}.svg`;
    link.click();
  };
}
