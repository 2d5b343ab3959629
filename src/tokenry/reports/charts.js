// Draws each element that has a chart's data, in the page's colours.
"use strict";

const COLOURS = ["#3b82f6", "#f59e0b", "#10b981", "#ec4899", "#8b5cf6", "#06b6d4", "#ef4444", "#84a017"];

function bars(chart, layout) {
  const apart = chart.series.length > 1 && chart.series.every((each) => each.name === chart.labels[each.x[0]]);
  const perLabel = apart ? 1 : chart.series.length;
  const values = chart.series.flatMap((each) => each.y);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const room = 0.18 * (high - low || 1);
  layout.height = Math.max(200, 70 + chart.labels.length * (14 + 17 * perLabel));
  layout.barmode = apart ? "overlay" : "group";
  layout.showlegend = perLabel > 1;
  Object.assign(layout.xaxis, {
    tickformat: chart.format === ",d" ? "~s" : chart.format,
    range: [low && low - room, high + (high || !low ? room : 0)],
  });
  Object.assign(layout.yaxis, {
    tickvals: chart.labels.map((_, place) => place),
    ticktext: chart.labels,
    range: [chart.labels.length - 0.5, -0.5],
    showgrid: false,
    zeroline: false,
  });
  return chart.series.map((each) => ({
    type: "bar",
    orientation: "h",
    name: each.name,
    x: each.y,
    y: each.x,
    texttemplate: `%{x:${chart.format}}`,
    textposition: "outside",
    cliponaxis: false,
    hovertemplate: `%{x:${chart.format}}`,
  }));
}

function curves(chart, layout) {
  const steps = chart.kind === "steps";
  const places = chart.series.flatMap((each) => each.x);
  const [low, high] = [Math.min(...places), Math.max(...places)];
  const marks = Object.entries(chart.marks).filter(([, at]) => low <= at && at <= high);
  const line = { color: layout.font.color, width: 1, dash: "dot" };
  layout.height = 300;
  layout.hovermode = "x unified";
  layout.shapes = marks.map(([, at]) => ({ type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line }));
  layout.annotations = marks.map(([text, at]) => (
    { text, x: Math.log10(at), yref: "paper", y: 1, yanchor: "top", textangle: -90, xanchor: "right", showarrow: false }
  ));
  Object.assign(layout.xaxis, {
    type: "log",
    title: { text: chart.xTitle },
    tickformat: "~s",
    hoverformat: ",d",
    ...(steps ? { dtick: high > 1000 * low ? 1 : "D2" } : { tickvals: chart.series[0].x, tickformat: ".3~s" }),
  });
  Object.assign(layout.yaxis, { tickformat: chart.format, rangemode: steps ? "tozero" : "normal" });
  return chart.series.map((each) => ({
    type: "scatter",
    mode: steps && each.x.length > 1 ? "lines" : "lines+markers",
    line: { shape: steps ? "hv" : "linear" },
    ...each,
  }));
}

function draw(element) {
  const chart = JSON.parse(element.dataset.chart);
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(name).trim();
  const axis = () => ({
    gridcolor: colour("--rule"), zerolinecolor: colour("--faint"), automargin: true, ticklabelstandoff: 6, fixedrange: true,
  });
  const layout = {
    colorway: COLOURS,
    font: { family: style.fontFamily, color: colour("--faint") },
    paper_bgcolor: colour("--card"),
    plot_bgcolor: colour("--card"),
    margin: { l: 10, r: 10, t: 10, b: 10 },
    showlegend: chart.series.length > 1,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { namelength: -1 },
    xaxis: axis(),
    yaxis: axis(),
  };
  const traces = (chart.kind === "bars" ? bars : curves)(chart, layout);
  element.style.height = `${layout.height}px`;
  return Plotly.react(element, traces, layout, { responsive: true, displayModeBar: false });
}

// One task a chart, so that the tables can be read meanwhile.
const drawAll = () => document.querySelectorAll("[data-chart]").forEach((each) => setTimeout(draw, 0, each));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
