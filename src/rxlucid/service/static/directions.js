import { newestOnly } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { startReview } from "./review.js";
import { tag } from "./widgets.js";

// Each colour, its name in the legend, and the grammar's roles that it covers.
const COLOURS = [
  ["dose", "Dose", "dose unit what total divided weight scale change"],
  ["route", "Route and site", "route site how device verb"],
  ["timing", "Timing", "frequency moment weekdays dosing_days some_days cycle od"],
  ["length", "Length and sequence", "duration then ending pause"],
  ["reason", "Need and reason", "as_needed reason condition own_condition"],
  ["limit", "Limit", "limit only"],
  ["problem", "Not understood", "problem"],
];
const TIMES = ["Morning", "Noon", "Evening", "Bedtime"];
const FIELDS = ["text", "drug", "quantity", "weight", "locale"];

const valueOf = (field) => byId(`sig-${field}`).value.trim() || null;

const request = newestOnly(draw, (message) => {
  clear();
  byId("sig-error").textContent = message;
});

function clear() {
  for (const id of ["sig-error", "sig-source", "label"]) fill(byId(id));
  byId("label").ariaBusy = false;
}

function refresh() {
  // Until the answer comes, the label on the screen is of other words.
  byId("print").disabled = true;
  byId("label").ariaBusy = true;
  if (valueOf("text")) return request("v1/sig/label", Object.fromEntries(FIELDS.map((one) => [one, valueOf(one)])), 50);
  request.cancel();
  clear();
}

function piece({ text, role, read_as: readAs }) {
  if (!role) return text;
  const [colour, name] = COLOURS.find(([, , roles]) => roles.split(" ").includes(role)) ?? ["other", "Other"];
  const title = role === "problem" ? name : `${name}: ${readAs}`;
  return h(role === "problem" ? "mark" : "span", { class: `role role-${colour}`, title }, text);
}

function draw({ result, pieces, grid }) {
  clear();
  fill(byId("sig-source"), pieces.map(piece));
  fill(byId("label"), result.status === "ok" ? label(result, grid) : review(result));
  byId("print").disabled = result.status !== "ok";
}

function label(result, grid) {
  const remarks = [
    "The label is faithful to the direction. It does not say that the dose is right.",
    !result.drug_checked && "The direction was not checked against a known drug.",
    !grid.length && "No fixed schedule fits it.",
  ];
  return [
    h(
      "div",
      { class: "label" },
      h("b", {}, valueOf("drug")),
      h("p", { class: "words" }, result.text),
      grid.length > 0 && schedule(grid),
      grid.some((row) => row.assumed) && h("p", { class: "muted" }, "These are the usual times, not the prescriber's."),
      result.days_supply && h("p", { class: "muted" }, `Quantity: ${valueOf("quantity")}. Days' supply: ${result.days_supply}.`),
    ),
    h("p", { class: "muted screen-only" }, remarks.filter(Boolean).join(" ")),
  ];
}

function schedule(grid) {
  const hasSteps = grid.length > 1 || Boolean(grid[0].when);
  const rows = grid.map(({ when, doses }) =>
    h("tr", {}, hasSteps && h("th", { scope: "row" }, when), doses.map((dose) => h("td", {}, dose ? h("b", {}, dose) : "none"))),
  );
  const heads = TIMES.map((time) => h("th", { scope: "col" }, time));
  return h("table", { class: "schedule" }, h("tr", {}, hasSteps && h("td"), heads), rows);
}

function review({ problems, suggestion }) {
  return [
    h(
      "div",
      { class: "alert major" },
      tag("review", "major"),
      h("b", {}, "There is no label until a person has looked."),
      problems.map((problem) => h("p", {}, problem.message)),
    ),
    suggestion && h("p", { class: "screen-only" }, h("b", {}, "A wording to check: "), suggestion),
  ];
}

export function startDirections(about) {
  byId("sig-locale").value = about.locale;
  fill(byId("sig-legend"), COLOURS.map(([colour, name]) => h("span", { class: `role role-${colour}` }, name)));
  for (const field of FIELDS) byId(`sig-${field}`).addEventListener("input", refresh);
  byId("print").addEventListener("click", () => print());
  startReview();
  refresh();
}
