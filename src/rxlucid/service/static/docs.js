// The OpenAPI document as a page that needs no network, with a form to try each operation.

import { ask, send } from "./api.js";
import { byId, fill, h } from "./dom.js";

const openapi = await ask("openapi.json");

const nameOf = (schema) => schema.$ref.split("/").pop();
const resolved = (schema) => (schema.$ref ? openapi.components.schemas[nameOf(schema)] : schema);

function typeOf(schema) {
  const { anyOf, items, type, enum: choices, const: only } = resolved(schema);
  if (choices || only) return (choices ?? [only]).map((one) => JSON.stringify(one)).join(" | ");
  if (schema.$ref) return nameOf(schema);
  if (anyOf) return anyOf.map(typeOf).join(" | ");
  return items ? `[${typeOf(items)}]` : (type ?? "any");
}

function objectsIn(schema) {
  const { anyOf, items, properties } = resolved(schema);
  return properties ? [resolved(schema)] : (anyOf ?? (items ? [items] : [])).flatMap(objectsIn);
}

function field(name, schema, isRequired = false) {
  const description = schema.description ?? resolved(schema).description ?? "";
  const line = [h("b", {}, name, isRequired && "*"), " ", h("code", {}, typeOf(schema)), h("span", { class: "muted" }, ` ${description}`)];
  const inner = objectsIn(schema).flatMap(({ properties, required = [] }) =>
    Object.entries(properties).map(([key, one]) => field(key, one, required.includes(key))),
  );
  return inner.length ? h("details", {}, h("summary", {}, line), inner) : h("div", { class: "field" }, line);
}

function trial(path, { parameters = [], requestBody }) {
  const example = requestBody?.content["application/json"]?.example;
  const inputs = parameters.map(({ name, schema }) => h("input", { name, placeholder: schema.default }));
  const body = example
    ? h("textarea", { rows: 8, spellcheck: false, "aria-label": "Body" }, JSON.stringify(example, null, 2))
    : requestBody && h("input", { type: "file", "aria-label": "Body" });
  const output = h("pre", { tabindex: 0, hidden: "" });
  const onclick = async () => {
    const query = new URLSearchParams(inputs.filter((one) => one.value).map((one) => [one.name, one.value]));
    output.hidden = false;
    try {
      const response = await send(`.${path}?${query}`, body && (body.files?.[0] ?? body.value));
      const isJson = response.headers.get("content-type") === "application/json";
      const text = isJson ? JSON.stringify(await response.json(), null, 2) : await response.text();
      output.textContent = `${response.status}\n${text}`;
    } catch (error) {
      output.textContent = error.message;
    }
  };
  const fields = h("div", { class: "toolbar" }, inputs.map((input) => h("label", {}, input.name, input)));
  return [h("h3", {}, "Try it"), inputs.length > 0 && fields, body, h("button", { class: "primary", onclick }, "Send"), output];
}

function section([path, method, operation]) {
  const { description = "", parameters = [], requestBody, responses } = operation;
  const schemaOf = (message) => Object.values(message.content ?? {})[0]?.schema ?? {};
  const title = [h("b", { class: "method" }, method.toUpperCase()), h("code", {}, path)];
  return h(
    "details",
    {},
    h("summary", {}, title, h("span", { class: "muted" }, ` ${description.split(/(?<=\.)\s/)[0]}`)),
    h("p", {}, description),
    requestBody && [h("h3", {}, "Request"), parameters.map((one) => field(`?${one.name}`, one.schema, one.required)), field("body", schemaOf(requestBody), true)],
    h("h3", {}, "Responses"),
    Object.entries(responses).map(([status, one]) => field(status, { ...schemaOf(one), description: one.description })),
    trial(path, operation),
  );
}

const operations = Object.entries(openapi.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => [path, method, operation]),
);
const groups = Map.groupBy(operations, ([, , operation]) => operation.tags[0]);
byId("summary").textContent = `Version ${openapi.info.version}`;
fill(byId("operations"), [...groups].map(([tag, members]) => h("section", {}, h("h2", {}, tag), members.map(section))));
