// What every page does: act through the HTTP interface, and keep itself up to date.
"use strict";

const POLL_MS = 1000;
const main = document.querySelector("main");
const problem = document.querySelector("#problem");
const studyPath = `/studies/${main.dataset.study}`;

function say(message, { bad = true, passing = false } = {}) {
  Object.assign(problem, { textContent: message ?? "", hidden: !message, passing });
  problem.classList.toggle("bad", bad);
}

async function call(method, path, body, type = "application/json") {
  const headers = { "X-Requested-With": "patency", "Content-Type": type };
  const reply = await fetch(path, { method, body, headers });
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return reply.status === 204 ? null : reply.json();
}

const openStudy = (study) => location.assign(`/dashboard/${study.id}`);

// A refresh that finds the session gone reloads the page, which would abort another navigation.
let leaving = false;

const actions = {
  "sign-in": async (form) => {
    await call("POST", "/sign-in", form.elements.token.value, "text/plain");
    location.assign(form.dataset.next);
  },
  "sign-out": async () => {
    leaving = true;
    await call("POST", "/sign-out");
    location.assign("/sign-in");
  },
  state: (button) => call("PATCH", studyPath, JSON.stringify({ state: button.value })),
  extend: (form) => call("PATCH", studyPath, JSON.stringify({ budget: form.elements.budget.value })),
  import: async ({ elements: { file, encoding } }) => {
    const query = encoding.value ? `?${new URLSearchParams({ encoding: encoding.value })}` : "";
    const done = await call("POST", `${studyPath}/trials${query}`, file.files[0], "text/csv");
    say([`Imported ${done.imported} runs, and skipped ${done.skipped}.`, ...done.notes].join("\n"), { bad: false });
  },
  upload: (form) => {
    const [file] = form.elements.file.files;
    const whole = file.name.toLowerCase().endsWith(".json");
    return call("POST", whole ? "/archives" : "/studies", file, whole ? undefined : "application/toml").then(openStudy);
  },
  create: (form) => call("POST", "/studies", JSON.stringify(readTerms(form))).then(openStudy),
};

async function act(event, element) {
  if (!element) return;
  event.preventDefault();
  if (element.dataset.confirm && !confirm(element.dataset.confirm)) return;
  const button = event.submitter ?? element;
  button.disabled = true;
  say(null);
  try {
    await actions[element.dataset.action](element);
    element.closest("details")?.removeAttribute("open");
    if (main.dataset.study && !leaving) await refresh();
  } catch (error) {
    leaving = false;
    say(error.message);
  } finally {
    button.disabled = false;
  }
}

addEventListener("submit", (event) => act(event, event.target.closest("form[data-action]")));
addEventListener("click", (event) => act(event, event.target.closest("button[data-action]")));
addEventListener("keydown", ({ key }) => key === "Escape" && document.querySelector("details[open]")?.removeAttribute("open"));

function localiseTimes(within) {
  for (const time of within.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

// Each region's HTML as the server last sent it, by name.
const regions = (page) => [...page.querySelectorAll("[data-region]")];
const shown = new Map(regions(document).map((region) => [region.dataset.region, region.innerHTML]));

function replaceRegion(old, fresh) {
  shown.set(fresh.dataset.region, fresh.innerHTML);
  const find = (within, selector) => [...within.querySelectorAll(selector)];
  // Drawn plots move over, so that they neither flicker nor lose their zoom.
  const plots = new Map(find(old, "[data-figure]").map((each) => [each.dataset.figure, each.querySelector(".plot")]));
  for (const figure of find(fresh, "[data-figure]")) {
    const plot = plots.get(figure.dataset.figure);
    if (!plot) continue;
    plot.style.height = figure.querySelector(".plot").style.height;
    figure.querySelector(".plot").replaceWith(plot);
  }
  const scrolls = find(old, ".scroll, pre").map((each) => [each.scrollLeft, each.scrollTop]);
  const focused = find(old, "a, button, summary, [tabindex]").indexOf(document.activeElement);
  old.replaceWith(fresh);
  find(fresh, ".scroll, pre").forEach((each, index) => each.scrollTo(...(scrolls[index] ?? [0, 0])));
  find(fresh, "a, button, summary, [tabindex]")[focused]?.focus({ preventScroll: true });
  localiseTimes(fresh);
  window.drawFigures?.(fresh);
}

async function refresh() {
  const reply = await fetch(location.href, { headers: { Accept: "text/html", "If-None-Match": main.dataset.live } });
  if (reply.status === 304 || leaving) return;
  if (reply.redirected || reply.status === 404) return location.reload();
  if (!reply.ok) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  let upToDate = true;
  for (const fresh of regions(page)) {
    const old = document.querySelector(`[data-region="${fresh.dataset.region}"]`);
    if (!old || shown.get(fresh.dataset.region) === fresh.innerHTML) continue;
    if (old.querySelector("details[open], select:focus, input:focus")) upToDate = false;
    else replaceRegion(old, fresh);
  }
  main.dataset.live = upToDate ? (reply.headers.get("ETag") ?? "") : "";
}

async function poll() {
  const began = performance.now();
  try {
    if (!document.hidden) await refresh();
    if (problem.passing) say(null);
  } catch {
    say("The service cannot be reached, so this page may be out of date. Still trying.", { passing: true });
  }
  // A page that is slow to make is asked for less often.
  setTimeout(poll, POLL_MS + 5 * (performance.now() - began));
}

localiseTimes(document);
if ("live" in main.dataset) setTimeout(poll, POLL_MS);
