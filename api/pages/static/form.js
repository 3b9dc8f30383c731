// The form for a new study. Numbers are sent as they were typed, for the service to check.
"use strict";

const termsForm = document.querySelector("#terms");

function showFields(row) {
  const kind = row.querySelector("[data-key=kind]").value;
  for (const label of row.querySelectorAll("[data-for]")) label.hidden = !label.dataset.for.split(" ").includes(kind);
}

function addRow(group, values = {}) {
  const row = document.querySelector(`#${group}-row`).content.firstElementChild.cloneNode(true);
  for (const field of row.querySelectorAll("[data-key]")) field.value = values[field.dataset.key] ?? field.value;
  showFields(row);
  document.querySelector(`[data-add=${group}]`).before(row);
  return row;
}

function readRows(group) {
  const rows = [...document.querySelectorAll(`#${group} .entry`)].map((row) =>
    Object.fromEntries([...row.querySelectorAll("[data-key]")].map((field) => [field.dataset.key, field.value.trim()])),
  );
  const twice = rows.find((row, index) => rows.findIndex((other) => other.name === row.name) < index);
  if (twice) throw new Error(`${twice.name} is listed twice`);
  return rows;
}

function readTerms({ elements }) {
  const level = (text) => (text !== "" && Number.isFinite(Number(text)) ? Number(text) : text);
  const parameter = ({ kind, low, high, choices, value }) => {
    if (kind === "choices") return { choices: choices.split(";").map((each) => level(each.trim())) };
    return kind === "value" ? { value: level(value) } : { low, high, log: kind === "log", integer: kind === "integer" };
  };
  const outputs = readRows("outputs");
  const aiming = (kind) => outputs.filter((row) => row.kind === kind).map((row) => row.name);
  const limited = outputs.filter((row) => row.kind === "limit" || row.min || row.max);
  return {
    name: elements.name.value,
    budget: elements.budget.value,
    method: elements.method.value,
    simulator: elements.simulator.value ? { name: elements.simulator.value } : null,
    parameters: Object.fromEntries(readRows("parameters").map((row) => [row.name, parameter(row)])),
    objective: { minimise: aiming("minimise"), maximise: aiming("maximise") },
    constraints: Object.fromEntries(limited.map((row) => [row.name, { min: row.min || null, max: row.max || null }])),
  };
}

termsForm.addEventListener("change", ({ target }) => target.closest(".entry") && showFields(target.closest(".entry")));
termsForm.addEventListener("click", ({ target }) => {
  if (target.dataset.add) addRow(target.dataset.add).querySelector("input").focus();
  if ("remove" in target.dataset) target.closest(".entry").remove();
});

const example = JSON.parse(termsForm.dataset.example);
for (const [name, range] of Object.entries(example.parameters)) {
  addRow("parameters", { name, ...range, kind: range.log ? "log" : "linear" });
}
addRow("outputs", { name: example.objective.minimise });
for (const [name, limit] of Object.entries(example.constraints)) addRow("outputs", { name, ...limit, kind: "limit" });
