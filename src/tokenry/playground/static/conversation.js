// The editor of the chat view.

import { fromTemplate } from "./dom.js";

const list = document.getElementById("messages");
const adder = document.getElementById("add-message");

function add(role, content, changed) {
  const row = fromTemplate("message");
  row.querySelector("select").value = role;
  row.querySelector("textarea").value = content;
  row.querySelector("button").addEventListener("click", () => {
    row.remove();
    adder.focus();
    changed();
  });
  list.append(row);
  return row;
}

function messages() {
  return [...list.children].map((row) => ({
    role: row.querySelector("select").value,
    content: row.querySelector("textarea").value,
  }));
}

export function startConversation(changed) {
  add("system", "You answer in one sentence.", changed);
  add("user", "Is 7 even?", changed);
  add("assistant", "No, 7 is odd.", changed);
  add("user", "And 12?", changed);
  adder.addEventListener("click", () => {
    const role = messages().at(-1)?.role === "user" ? "assistant" : "user";
    add(role, "", changed).querySelector("textarea").focus();
    changed();
  });
}

// Throws if there is nothing that can be sent.
export function readConversation() {
  if (!list.children.length) throw new Error("Add a message.");
  const source = document.getElementById("tools").value.trim();
  try {
    return { messages: messages(), tools: source ? JSON.parse(source) : null };
  } catch (error) {
    throw new Error(`The tools are not valid JSON: ${error.message}`);
  }
}
