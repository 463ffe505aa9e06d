// A file of directions: its rows live in this page, and go back with their corrections to be written.

import { accepted, ask, newestOnly } from "./api.js";
import { byId, extension, fill, h, onFile } from "./dom.js";
import { tag } from "./widgets.js";

const PAGE = 50;

let file = null;
let shown = PAGE;
let isUnsaved = false;

const complain = (message) => (byId("file-error").textContent = message);

async function upload(chosen) {
  if (isUnsaved && !confirm("Your corrections have not been downloaded. Open another file anyway?")) return;
  const query = new URLSearchParams({ kind: extension(chosen), locale: byId("sig-locale").value });
  const column = byId("sig-column").value.trim();
  if (column) query.set("column", column);
  try {
    const { columns, rows } = await ask(`v1/sig/file?${query}`, chosen);
    const entries = rows.map((entry, place) => ({ ...entry, number: place + 1, wasReview: entry.status !== "ok" }));
    [file, shown, isUnsaved] = [{ name: chosen.name, columns, entries }, PAGE, false];
    complain("");
    byId("file-result").hidden = false;
    byId("file-hint").hidden = true;
    byId("review-only").checked = entries.some((entry) => entry.wasReview);
    drawRows();
  } catch (error) {
    complain(`${chosen.name} was not opened. ${error.message}`);
  }
}

function drawTally() {
  const left = file.entries.filter((entry) => entry.status !== "ok").length;
  const corrected = file.entries.filter((entry) => entry.row.correction !== null).length;
  byId("file-tally").textContent = `${file.name}: ${file.entries.length - left} ok, ${left} to review, ${corrected} corrected`;
}

function drawRows() {
  const wanted = file.entries.filter((entry) => entry.wasReview || !byId("review-only").checked);
  fill(byId("file-rows"), wanted.slice(0, shown).map(tableRow));
  byId("more-rows").hidden = wanted.length <= shown;
  drawTally();
}

function tableRow(entry) {
  const outcome = h("td");
  const drawOutcome = () =>
    fill(outcome, entry.status === "ok" ? [tag("ok", "plain"), entry.label] : [tag("review", "major"), entry.problems.join(" ")]);
  drawOutcome();
  const drug = typeof entry.row.drug === "string" && h("p", { class: "muted" }, entry.row.drug);
  const editor = entry.wasReview && corrector(entry, drawOutcome);
  return h("tr", {}, h("td", {}, entry.number), h("td", {}, h("p", {}, entry.source), drug, editor), outcome);
}

function corrector(entry, drawOutcome) {
  const settle = (status, label, problems) => {
    Object.assign(entry, { status, label, problems });
    drawOutcome();
    drawTally();
  };
  const reread = newestOnly(
    ({ result }) => settle(result.status, result.text, result.problems.map((one) => one.message)),
    (message) => settle("review", null, [message]),
  );
  const oninput = ({ target }) => {
    entry.row.correction = target.value === entry.source ? null : target.value;
    isUnsaved = true;
    reread("v1/sig/label", entry.row, 80);
  };
  const onkeydown = ({ key, target }) => {
    const inputs = [...byId("file-rows").querySelectorAll("input")];
    if (key === "Enter") inputs[inputs.indexOf(target) + 1]?.focus();
  };
  const value = entry.row.correction ?? entry.source;
  return h("input", { value, oninput, onkeydown, "aria-label": `Reword row ${entry.number}`, spellcheck: false, autocomplete: "off" });
}

async function download() {
  const format = byId("file-format").value;
  try {
    const rows = file.entries.map((entry) => entry.row);
    const response = await accepted("v1/sig/export", { format, columns: file.columns, rows });
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: `${file.name.replace(/\.\w+$/, "")}-labels.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    isUnsaved = false;
    complain("");
  } catch (error) {
    complain(error.message);
  }
}

export function startReview() {
  onFile(byId("sig-file"), upload);
  byId("review-only").addEventListener("change", drawRows);
  byId("download").addEventListener("click", download);
  byId("more-rows").addEventListener("click", () => {
    shown += PAGE;
    drawRows();
  });
  addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());
}
