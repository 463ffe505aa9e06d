import { newestOnly } from "./api.js";
import { byId, count, fill, h } from "./dom.js";
import { ALLERGY_STATES, alertBox, caveats, chip, searchBox, statedList } from "./widgets.js";

const EXAMPLE = {
  medications: ["Coumadin 5 mg", "ibuprofen", "simvastatin", "clarithromycin", "lisinopril", "spironolactone", "Augmentin"],
  allergies: ["penicillin"],
};
const MARKS = { contraindicated: "Contra", major: "Major", moderate: "Mod", minor: "Minor" };
const LARGEST_GRID = 60;

let list = { medications: [], allergies: null };

const request = newestOnly(draw, (message) => {
  clear();
  byId("check-error").textContent = `${message} Nothing was checked.`;
});

function clear() {
  for (const id of ["grid", "check-alerts", "check-status", "check-error"]) fill(byId(id));
  byId("check-alerts").ariaBusy = false;
}

function change(changed) {
  list = { ...list, ...changed };
  drawLists([], []);
  if (list.medications.length) {
    byId("check-alerts").ariaBusy = true;
    return request("v1/check", list);
  }
  request.cancel();
  clear();
  for (const id of ["grid", "check-alerts"]) fill(byId(id), h("p", { class: "muted" }, "Add drugs to check them."));
}

function drawLists(checked, unchecked) {
  const chips = list.medications.map((name, place) => {
    const { status = "covered", ingredients = [] } = checked[place] ?? {};
    const read = status === "covered" ? ingredients.join(" / ") : "not checked";
    const remove = () => change({ medications: list.medications.toSpliced(place, 1) });
    return chip(name, status === "covered" ? "" : "doubtful", remove, read !== name.toLowerCase() && h("small", {}, read));
  });
  fill(byId("check-drugs"), chips);
  const kindOf = (name) => (unchecked.some((one) => one.input === name) ? "doubtful" : "allergy");
  statedList(byId("check-allergies"), list.allergies, kindOf, ALLERGY_STATES, (allergies) => change({ allergies }));
}

function draw(result) {
  clear();
  drawLists(result.drugs, result.unchecked);
  const unchecked = [...result.unchecked, ...(result.allergies_given ? [] : [{ input: "allergies", why: "not given" }])];
  const boxes = new Map(result.alerts.map((alert) => [alert, alertBox(alert)]));
  fill(byId("check-alerts"), [...boxes.values()], caveats(result.alerts, unchecked, result.not_screened));
  byId("check-status").textContent = `${count(result.alerts.length, "alert")}, ${unchecked.length} not checked`;
  const tooLarge = h("p", { class: "muted" }, `The grid shows up to ${LARGEST_GRID} drugs. Every alert is in the list.`);
  fill(byId("grid"), result.drugs.length > LARGEST_GRID ? tooLarge : grid(result, boxes));
}

function grid({ drugs, alerts, allergies_given: allergiesGiven, unchecked }, boxes) {
  const key = (inputs) => JSON.stringify(inputs.toSorted());
  const worst = new Map(alerts.toReversed().map((alert) => [key(alert.inputs), alert]));
  const hasUnreadAllergy = unchecked.some((one) => list.allergies?.includes(one.input));
  const isListedOnce = ({ input }) => drugs.filter((one) => one.input === input).length === 1;
  const clashesWithin = (drug) => worst.has(key([drug.input, drug.input])) && isListedOnce(drug); // "warfarin, aspirin"

  function cell(entries, isScreened = true) {
    const names = entries.map((one) => one.input);
    const alert = worst.get(key(names));
    if (alert) {
      const label = `${names.join(" and ")}: ${alert.severity} ${alert.kind}`;
      const reveal = () => boxes.get(alert).querySelector("summary").focus({ focusVisible: true });
      const attributes = { class: alert.severity, "aria-label": label, title: label, onclick: reveal };
      return h("td", {}, h("button", attributes, MARKS[alert.severity]));
    }
    return isScreened && entries.every((one) => one.status === "covered")
      ? h("td", { "aria-label": "no alert" }, "·")
      : h("td", { class: "doubtful", "aria-label": "not checked" }, "?");
  }

  // Allergies come first, since a long list's last columns are scrolled out of sight.
  const heads = ["Allergy", ...drugs.map((_, place) => place + 1)].map((text) => h("th", { scope: "col" }, text));
  const rows = drugs.map((drug, place) =>
    h(
      "tr",
      {},
      h("th", { scope: "row", title: drug.input }, h("span", {}, `${place + 1}. ${drug.input}`)),
      cell([drug], allergiesGiven && !hasUnreadAllergy),
      drugs.map((other) => (other === drug && !clashesWithin(drug) ? h("td", { class: "self" }) : cell([drug, other]))),
    ),
  );
  return [
    h("table", { class: "grid" }, h("tr", {}, h("th"), heads), rows),
    h("p", { class: "muted" }, "A dot is no alert, and ? is not checked. Choose a cell to go to its alert."),
  ];
}

export function startCheck() {
  const adding = (key) => (names) => change({ [key]: [...(list[key] ?? []), ...names] });
  searchBox(byId("check-add-drug"), () => "medication", adding("medications"));
  searchBox(byId("check-add-allergy"), () => "allergy", adding("allergies"));
  byId("check-example").addEventListener("click", () => change(EXAMPLE));
  byId("check-clear").addEventListener("click", () => change({ medications: [], allergies: null }));
  change({});
}
