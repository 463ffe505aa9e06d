import { h } from "./dom.js";

let asking = null;

function askForToken() {
  asking ??= new Promise((resolve) => {
    const input = h("input", { type: "password", required: "", pattern: "[ -~]+", autocomplete: "off" });
    const form = h("form", { method: "dialog" }, h("label", {}, "Access token", input), h("button", {}, "Continue"));
    const dialog = h("dialog", { "aria-label": "This service needs a token" }, form);
    dialog.addEventListener("close", () => {
      sessionStorage.setItem("token", input.value.trim());
      dialog.remove();
      asking = null;
      resolve(Boolean(input.value));
    });
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}

/** The response, whatever its status, once any token that the service wants has been asked for. */
export async function send(path, body) {
  for (;;) {
    const token = sessionStorage.getItem("token");
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const method = body === undefined ? "GET" : "POST";
    const response = await fetch(path, { method, headers, body }).catch(() => {
      throw new Error("The service does not answer.");
    });
    if (response.status !== 401 || !(await askForToken())) return response;
  }
}

export async function accepted(path, content) {
  const response = await send(path, content instanceof Blob ? content : JSON.stringify(content));
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `the service answered ${response.status}` }));
  throw new Error(error[0].toUpperCase() + error.slice(1));
}

export const ask = async (path, content) => (await accepted(path, content)).json();

/** A way to ask in which only the newest question is answered, so a slow reply never shows stale results. */
export function newestOnly(show, fail) {
  let newest = 0;
  const run = async (path, content, pause = 0) => {
    const own = ++newest;
    if (pause) await new Promise((resolve) => setTimeout(resolve, pause));
    try {
      const answer = own === newest && (await ask(path, content));
      if (own === newest) show(answer);
    } catch (error) {
      if (own === newest) fail(error.message);
    }
  };
  run.cancel = () => newest++;
  return run;
}
