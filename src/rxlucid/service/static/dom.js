// Elements are built from text nodes only, so nothing that a user or a file wrote is ever read as HTML.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Replace the children. The keyboard's focus stays on the control with the same `data-key`, or nearby. */
export function fill(parent, ...children) {
  const controls = () => [...parent.querySelectorAll("button, input")];
  const focused = document.activeElement;
  const place = controls().indexOf(focused);
  parent.replaceChildren(...present(children));
  if (place < 0) return;
  const after = controls();
  const same = after.find((one) => one.dataset.key && one.dataset.key === focused.dataset.key);
  (same ?? after[Math.min(place, after.length - 1)] ?? parent.parentElement.querySelector("input"))?.focus();
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const extension = (file) => file.name.split(".").pop().toLowerCase();

/** Call `take` with each chosen file, also when the same one is chosen again. */
export function onFile(input, take) {
  input.addEventListener("change", () => {
    const [file] = input.files;
    if (file) take(file);
    input.value = "";
  });
}
