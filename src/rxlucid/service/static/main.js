import { ask } from "./api.js";
import { startCheck } from "./check.js";
import { startDirections } from "./directions.js";
import { byId, count } from "./dom.js";
import { startPatient } from "./patient.js";

function showView() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    byId(`${link.hash.slice(1)}-view`).hidden = link !== current;
  }
  document.title = `${current.textContent} · rxlucid`;
}

try {
  const about = await ask("v1/model");
  byId("simulated").hidden = !about.simulated;
  byId("model").textContent = `Model: ${about.model}, ${count(about.drugs, "drug")}`;
  startPatient(about);
  startCheck();
  startDirections(about);
  addEventListener("hashchange", showView);
  showView();
} catch (error) {
  byId("start-error").textContent = `${error.message} Reload the page to try again.`;
}
