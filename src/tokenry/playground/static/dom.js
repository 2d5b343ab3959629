// Builds elements. Text only ever enters the page as text nodes, so none of it is read as markup.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function fromTemplate(id) {
  return document.getElementById(id).content.firstElementChild.cloneNode(true);
}

export const number = new Intl.NumberFormat("en").format;

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

const SIGNS = { "\n": "↵", "\r": "␍", "\t": "→" };

// The text, with a sign or a code for each character that would be invisible or reorder others.
export function visible(text) {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\u00a0]/gu, (character) => {
    const code = character.codePointAt(0).toString(16).toUpperCase().padStart(2, "0");
    return SIGNS[character] ?? `‹${code}›`;
  });
}
