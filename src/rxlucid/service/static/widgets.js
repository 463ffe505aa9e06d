import { newestOnly } from "./api.js";
import { fill, h } from "./dom.js";

export const GRADES = ["contraindicated", "major", "moderate", "minor"];

export function chip(name, kind, remove, ...more) {
  const button = h("button", { "aria-label": `Remove ${name}`, onclick: remove }, "×");
  return h("li", { class: `chip ${kind}` }, h("span", {}, name), more, button);
}

/** A list in which null means not known, and empty means none. */
export function statedList(list, names, kindOf, [unknown, none], change) {
  const chips = (names ?? []).map((name, place) =>
    chip(name, kindOf(name), () => change(names.toSpliced(place, 1))),
  );
  const state = h(
    "li",
    { class: `chip state ${names ? "" : "doubtful"}` },
    names ? none : unknown,
    h("button", { onclick: () => change(names ? null : []) }, names ? "Mark as not known" : "Mark as none"),
  );
  fill(list, chips.length ? chips : state);
}

export const ALLERGY_STATES = ["Not known, so not checked", "No known allergies"];

/** Make an input a code search. Enter takes the marked match, or else the text as it was typed. */
export function searchBox(input, kind, add) {
  const list = h("ul", { id: `${input.id}-matches`, role: "listbox", tabindex: "-1", hidden: "" });
  const box = h("span", { class: "search" });
  input.replaceWith(box);
  box.append(input, list);
  const roles = { role: "combobox", "aria-controls": list.id, "aria-autocomplete": "list", autocomplete: "off" };
  for (const [name, value] of Object.entries(roles)) input.setAttribute(name, value);
  let matches = [];
  let marked = -1;

  function show(found, place = -1) {
    [matches, marked] = [found, place];
    list.hidden = !matches.length;
    input.setAttribute("aria-expanded", !list.hidden);
    input.setAttribute("aria-activedescendant", marked < 0 ? "" : `${list.id}-${marked}`);
    fill(list, matches.map(option));
    list.children[marked]?.scrollIntoView({ block: "nearest" });
  }

  function option({ code, name }, place) {
    const attributes = { id: `${list.id}-${place}`, role: "option", "aria-selected": place === marked };
    const detail = name !== code && h("span", { class: "muted" }, ` ${name}`);
    return h("li", { ...attributes, onclick: () => take([code]) }, h("b", {}, code), detail);
  }

  const search = newestOnly(show, () => show([]));

  function close() {
    search.cancel();
    show([]);
  }

  function take(texts) {
    const entries = texts.map((text) => text.trim()).filter(Boolean);
    input.value = "";
    close();
    if (entries.length) add(entries);
  }

  close();
  list.addEventListener("mousedown", (event) => event.preventDefault()); // The input keeps the focus.
  input.addEventListener("blur", close);
  input.addEventListener("input", () => {
    show(matches);
    search("v1/codes", { kind: kind(), text: input.value.slice(0, 200) }, 80);
  });
  input.addEventListener("paste", (event) => {
    const lines = event.clipboardData.getData("text").trim().split(/[\r\n]+/);
    if (lines.length < 2) return;
    event.preventDefault();
    take(lines);
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter") take([matches[marked]?.code ?? input.value]);
    else if (event.key === "Escape") close();
    else if (event.key === "ArrowDown") show(matches, Math.min(marked + 1, matches.length - 1));
    else if (event.key === "ArrowUp") show(matches, Math.max(marked - 1, -1));
    else return;
    event.preventDefault();
  });
}

export const tag = (text, tone = text) => h("span", { class: `tag ${tone}` }, text);

/** With `folded`, the milder grades show only their first line until they are opened. */
export function alertBox(alert, folded = false) {
  const what = alert.kind === "allergy" ? `allergy to ${alert.allergy}` : alert.kind;
  const title = [tag(alert.severity), h("b", {}, alert.drugs.join(" + ")), ` ${what}`];
  const isOpen = !folded || GRADES.indexOf(alert.severity) < 2;
  const entered = alert.inputs.some((input) => !alert.drugs.includes(input) && !alert.effect.includes(input));
  return h(
    "details",
    { class: `alert ${alert.severity}`, open: isOpen ? "" : null },
    h("summary", { title: `Source: ${alert.source}` }, title),
    h("p", {}, `${alert.effect} ${alert.advice}`),
    alert.also.map((one) => h("p", {}, `Also ${one.severity}: ${one.effect} ${one.advice}`)),
    entered && h("p", { class: "muted" }, `Listed as ${[...new Set(alert.inputs)].join(" and ")}.`),
    !folded && h("p", { class: "muted" }, `Source: ${alert.source}`),
  );
}

/** What follows any list of alerts: what was not checked, and what never is. */
export function caveats(alerts, unchecked, notScreened) {
  const none = `No alerts${unchecked.length ? " among what could be checked" : ""}. `;
  return [
    unchecked.map((one) => h("p", { class: "notice" }, h("b", {}, `Not checked: ${one.input}`), `: ${one.why}`)),
    h("p", { class: "muted" }, !alerts.length && h("b", {}, none), notScreened),
  ];
}
