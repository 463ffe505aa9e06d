import { ask, newestOnly } from "./api.js";
import { byId, count, extension, fill, h, onFile } from "./dom.js";
import { ALLERGY_STATES, GRADES, alertBox, caveats, chip, searchBox, statedList, tag } from "./widgets.js";

const LISTS = { diagnosis: "diagnoses", procedure: "procedures", lab: "labs", medication: "medications" };
const PHRASES = { medication: "Took ", cooccurrence: "Pairing with ", interaction: "Interaction with " };
const ACTIVE_STATES = ["Not known: the last visit's drugs are assumed", "Nothing"];
const REASONS_SHOWN = 6;
const LEAST_MARKED_SHARE = 0.1; // Of the strongest reason.

let about;
let choices = []; // What the Patient menu offers.
let record; // As edited; `chart` is the service's last reading of it.
let chart = null;
let history = [];
let chosenDrug = null;

const percent = (share) => `${Math.round(100 * share)}%`;
const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
const phrase = (reason) => ((reason.code && PHRASES[reason.source]) || "") + reason.name;
const visitName = (number) => (number === chart.timeline.length - 1 ? "This visit" : `Visit ${number + 1}`);
const today = () => new Date().toLocaleDateString("sv"); // Swedish dates are YYYY-MM-DD.

const request = newestOnly(
  (answered) => {
    chart = answered;
    record = structuredClone(chart.record);
    settle("");
    drawChart();
    drawAnswer();
  },
  (message) => {
    // An answer to the record as it was must not pass for one to the record as it is.
    settle(message);
    for (const id of ["safety", "drugs", "answer-status"]) fill(byId(id));
    fill(byId("safety"), h("p", { class: "notice" }, "Nothing was checked. Correct the record, or undo."));
  },
);

function settle(error) {
  byId("patient-error").textContent = error;
  byId("answer").ariaBusy = false;
}

function refresh() {
  byId("answer").ariaBusy = true;
  byId("patient-undo").disabled = !history.length;
  drawLists();
  request("v1/chart", record);
}

function edit(change) {
  history.push(structuredClone(record));
  change();
  refresh();
}

function open(patient, notes = []) {
  [record, history, chosenDrug, chart] = [structuredClone(patient), [], null, null];
  byId("patient-notes").textContent = notes.join(" ");
  for (const id of ["timeline", "fact-visit", "safety", "drugs"]) fill(byId(id));
  refresh();
}

function offer(added) {
  choices = [...added, ...about.examples];
  fill(byId("patient-choice"), choices.map(({ title }) => h("option", {}, title)));
  open(choices[0].patient, choices[0].notes);
}

function drawLists() {
  byId("sex").value = record.sex ?? "";
  const change = (key) => (names) => edit(() => (record[key] = names));
  statedList(byId("allergies"), record.allergies, () => "allergy", ALLERGY_STATES, change("allergies"));
  statedList(byId("active"), record.active_medications, () => "", ACTIVE_STATES, change("active_medications"));
}

const chosenReasons = () => chart.answer.medications.find((one) => one.code === chosenDrug)?.reasons ?? [];

/** The least weight that is marked. The strongest reason in favour comes first. */
const faintest = (reasons = chosenReasons()) => LEAST_MARKED_SHARE * Math.abs(reasons[0].contribution);

function drawChart() {
  const reasons = chosenReasons();
  const favouring = (start) => reasons.some((one) => one.code?.startsWith(start) && one.contribution >= faintest());
  byId("sex").classList.toggle("lit", favouring("sex:"));
  const visits = chart.timeline.map((facts, number) => {
    const own = reasons.filter((reason) => reason.visit === number);
    return visitItem(facts, number, own, number === chart.timeline.length - 1 && favouring("age:"));
  });
  fill(byId("timeline"), visits.reverse());
  const menu = byId("fact-visit");
  if (menu.length !== visits.length) {
    fill(menu, chart.timeline.map((_, number) => h("option", { value: number }, visitName(number))).reverse());
  }
}

function visitItem(facts, number, reasons, isAgeLit) {
  const name = visitName(number);
  const field = (key, attributes) =>
    h("input", {
      ...attributes,
      "aria-label": `${name}: ${key}`,
      "data-key": `${key}-${number}`,
      // A date reports a change at each digit, so it is taken when the user moves on.
      [key === "date" ? "onblur" : "onchange"]: ({ target }) => {
        if (target.value !== target.defaultValue) edit(() => (record.visits[number][key] = target.value || null));
        target.defaultValue = target.value;
      },
    });
  const { date, age } = chart.record.visits[number];
  const chips = facts.map((fact) => factChip(fact, number, reasons));
  const remove = () => edit(() => record.visits.splice(number, 1));
  const years = { type: "number", min: 0, max: 130, step: "any", class: isAgeLit ? "lit" : "" };
  return h(
    "li",
    { class: `visit ${chips.some((one) => one.classList.contains("lit")) ? "lit" : ""}` },
    h(
      "div",
      { class: "toolbar" },
      h("b", {}, name),
      field("date", { type: "date", value: date?.slice(0, 10) }),
      h("label", { class: "inline" }, "Age", field("age", { ...years, value: age && +age.toFixed(1) })),
      facts.length + number > 0 && h("button", { onclick: remove, "aria-label": `Remove ${name}` }, "Remove"),
    ),
    h("ul", { class: "chips" }, chips.length ? chips : h("li", { class: "muted" }, "Nothing yet.")),
  );
}

function factChip(fact, number, reasons) {
  const sources = fact.source === "medication" ? Object.keys(PHRASES) : [fact.source];
  const own = reasons.filter((reason) => sources.includes(reason.source) && fact.terms.includes(reason.code));
  const weight = own.reduce((sum, reason) => sum + reason.contribution, 0);
  const counts = own.length > 0 && Math.abs(weight) >= faintest();
  const tone = counts ? (weight > 0 ? "lit" : "against") : "";
  const remove = () =>
    edit(() => {
      const [visit, key] = [record.visits[number], LISTS[fact.source]];
      visit[key] = visit[key].filter((code) => code !== fact.code);
    });
  const isOrder = fact.source === "medication" && number === chart.timeline.length - 1;
  const isUnused = !fact.terms.length && !isOrder;
  return chip(
    fact.name,
    `${fact.source} ${tone} ${isUnused ? "unused" : ""}`,
    remove,
    fact.name !== fact.code && h("small", {}, fact.code),
    isOrder && h("small", {}, "ordered"),
    isUnused && h("small", {}, "not used"),
    counts && h("b", { class: "weight" }, signed(weight)),
  );
}

function drawAnswer() {
  const { status, medications, withheld, alerts, unchecked, unknown_codes: unknown } = chart.answer;
  const held = withheld.map(({ name, why }) =>
    h("div", { class: "alert withheld" }, tag("withheld"), h("b", {}, name), h("p", {}, why)),
  );
  const boxes = alerts.map((alert) => alertBox(alert, true));
  fill(byId("safety"), held, boxes, caveats([...alerts, ...withheld], unchecked, about.not_screened));
  const none = status === "ok" ? "No drug is recommended." : "The model knows nothing in this record yet.";
  const meaning = "A percentage is how likely prescribers were to give the drug. Choose one to see why.";
  fill(
    byId("drugs"),
    medications.map(drugRow),
    h("p", { class: "muted" }, medications.length ? meaning : none),
    unknown.length > 0 && h("p", { class: "muted" }, `Not known to the model: ${unknown.join(", ")}`),
  );
  const tally = [count(medications.length, "drug"), `${withheld.length} withheld`, count(alerts.length, "alert")];
  byId("answer-status").textContent = tally.join(", ");
}

function drugRow(drug) {
  const isChosen = drug.code === chosenDrug;
  const names = (alert) => [...alert.inputs, ...alert.drugs];
  const own = chart.answer.alerts.filter((alert) => names(alert).includes(drug.code));
  const worst = GRADES.find((grade) => own.some((alert) => alert.severity === grade));
  const marked = drug.reasons.filter((reason) => reason.contribution >= faintest(drug.reasons));
  const leading = new Set(marked.slice(0, 2).map(phrase));
  const choose = () => {
    chosenDrug = isChosen ? null : drug.code;
    drawChart();
    drawAnswer();
    const [timeline, lit] = [byId("timeline"), document.querySelector(".visit.lit")];
    if (lit) timeline.scrollTop = lit.offsetTop - timeline.firstChild.offsetTop;
  };
  return [
    h(
      "button",
      { class: "drug", "aria-expanded": isChosen, "data-key": drug.code, onclick: choose },
      h("span", {}, h("span", { class: "name" }, drug.name), drug.already_ordered && tag("ordered", "plain"), worst && tag(worst)),
      h("meter", { value: drug.probability, "aria-hidden": true }),
      h("span", { class: "number" }, percent(drug.probability)),
      !isChosen && h("span", { class: "muted" }, [...leading].join("; ")),
    ),
    isChosen && reasonTable(drug),
  ];
}

function reasonTable({ reasons, baseline, logit, probability }) {
  if (baseline === null) return h("p", { class: "muted" }, "This kind of model gives no reasons.");
  const strongest = reasons.toSorted((one, other) => Math.abs(other.contribution) - Math.abs(one.contribution));
  const [shown, rest] = [strongest.slice(0, REASONS_SHOWN), strongest.slice(REASONS_SHOWN)];
  const row = (what, where, value) =>
    h("tr", {}, h("td", {}, what), h("td", { class: "muted" }, where), h("td", { class: "number" }, signed(value)));
  return h(
    "table",
    { class: "reasons", "aria-label": "Reasons, which add up to the score" },
    shown.map((one) => row(phrase(one), one.visit === null ? "" : visitName(one.visit), one.contribution)),
    rest.length > 0 && row(count(rest.length, "smaller reason"), "", rest.reduce((sum, one) => sum + one.contribution, 0)),
    row("Baseline for any patient", "", baseline),
    row(`Score in log-odds, which is ${percent(probability)}`, "", logit),
  );
}

async function upload(file) {
  try {
    const { patients, notes } = await ask(`v1/patients?kind=${encodeURIComponent(extension(file))}`, file);
    offer(patients.map((patient) => ({ title: `${patient.patient_id} (${file.name})`, patient, notes })));
  } catch (error) {
    byId("patient-error").textContent = `${file.name} was not opened, and the patient below is unchanged. ${error.message}`;
  }
}

export function startPatient(model) {
  about = model;
  const extend = (holder, key, entries) => (holder[key] = [...new Set([...(holder[key] ?? []), ...entries])]);
  const on = (id, event, act) => byId(id).addEventListener(event, act);
  searchBox(byId("add-allergy"), () => "allergy", (names) => edit(() => extend(record, "allergies", names)));
  searchBox(byId("add-active"), () => "medication", (names) => edit(() => extend(record, "active_medications", names)));
  const kind = () => byId("fact-kind").value;
  searchBox(byId("add-fact"), kind, (codes) =>
    edit(() => {
      if (!record.visits.length) record.visits.push({});
      extend(record.visits[byId("fact-visit").value] ?? record.visits.at(-1), LISTS[kind()], codes);
    }),
  );
  if (!about.has_labs) byId("fact-kind").querySelector("[value=lab]").remove();
  onFile(byId("patient-file"), upload);
  on("sex", "change", ({ target }) => edit(() => (record.sex = target.value || null)));
  on("add-visit", "click", () => edit(() => record.visits.push({ age: record.visits.at(-1)?.age })));
  on("patient-choice", "change", ({ target }) => {
    const { patient, notes } = choices[target.selectedIndex];
    open(patient, notes);
  });
  on("patient-new", "click", () => {
    offer([{ title: "New patient", patient: { patient_id: "new", visits: [{ date: today() }] } }]);
    byId("add-fact").focus();
  });
  on("patient-undo", "click", () => {
    record = history.pop();
    refresh();
  });
  offer([]);
}
