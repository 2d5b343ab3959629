// Draws how a word becomes tokens: each step of the pipeline, the merges, and the result.

import { element, number, visible } from "./dom.js";

function chip(text, colour) {
  return element("span", `symbol${colour === undefined ? "" : ` c${colour % 5}`}`, visible(text));
}

function step(title, ...content) {
  return element("li", "", element("h3", "", title), element("div", "result", ...content));
}

// One tree for each symbol that merging leaves. Each merge is a node above the two that it joined.
function trees({ merges, symbols }) {
  const made = new Map();
  const take = (text) => made.get(text)?.shift() ?? { text };
  for (const { rank, left, right, result } of merges) {
    const node = { text: result, rank, parts: [take(left), take(right)] };
    made.set(result, [...(made.get(result) ?? []), node]);
  }
  return symbols.map(take);
}

function drawTree({ text, rank, parts }, colour) {
  const label = chip(text, colour);
  if (!parts) return element("div", "node", label);
  label.append(element("small", "", number(rank)));
  const below = element("div", "parts", ...parts.map((part) => drawTree(part)));
  return element("div", "node", label, below);
}

export function drawTrace({ text, steps, pieces, tokens }) {
  const list = element("ol", "steps", step("Text", chip(text)));
  for (const { step: name, pieces: left } of steps) {
    if (name.endsWith("added tokens") && left.length === 1) continue;
    list.append(step(name, ...left.map((piece) => chip(piece))));
  }
  if (pieces.some((piece) => piece.merges.length)) {
    const forest = element("div", "forest", ...pieces.flatMap(trees).map(drawTree));
    list.append(step("Merges, from the bottom up, the lowest rank first", forest));
  } else if (pieces.some((piece) => piece.whole)) {
    list.append(step("Merges", element("span", "remark", "None: the vocabulary has it whole.")));
  }
  const results = tokens.map(({ id, token, score }, index) => {
    const label = chip(token, index);
    label.append(element("small", "", score === undefined ? id : `${id}, ${score.toFixed(1)}`));
    return label;
  });
  const scored = tokens.some((token) => "score" in token);
  list.append(step(scored ? "Tokens, with IDs and scores" : "Tokens, with IDs", ...results));
  return list;
}
