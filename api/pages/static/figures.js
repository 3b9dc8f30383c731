// Draws each <figure data-figure> with Plotly as it comes into view, in the page's colours.
"use strict";

function drawFigure(figure) {
  const style = getComputedStyle(document.documentElement);
  const colour = (name) => style.getPropertyValue(name).trim();
  const themed = (key, value) =>
    key.endsWith("color") && typeof value === "string" && value.startsWith("--") ? colour(value) : value;
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent, themed);
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["resetScale2d", "toImage"]] };
  const plot = figure.querySelector(".plot");
  const touch = matchMedia("(pointer: coarse)").matches; // a drag there must scroll the page
  const isNew = !plot.data;
  Plotly.react(plot, data, { ...layout, dragmode: touch ? false : "zoom", uirevision: 1 }, config);
  const study = document.querySelector("[data-study]")?.dataset.study;
  if (isNew && study) {
    plot.on("plotly_click", ({ points: [point] }) => {
      if (Number.isInteger(point.customdata)) location = `/dashboard/${study}/trials/${point.customdata}`;
    });
  }
}

const whenSeen = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    whenSeen.unobserve(target);
    drawFigure(target);
  }
});

function drawFigures(within = document) {
  within.querySelectorAll("[data-figure]").forEach((figure) => whenSeen.observe(figure));
}

drawFigures();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawFigures());
addEventListener("beforeprint", () => document.querySelectorAll("[data-figure]").forEach(drawFigure));
