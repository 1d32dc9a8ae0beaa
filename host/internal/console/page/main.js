import { detail } from "./detail.js";
import { h, show } from "./dom.js";
import { sum } from "./format.js";
import * as overview from "./overview.js";
import { trace } from "./trace.js";

const refreshMillis = 2000;
const patienceMillis = 30000;
const ratesKept = 30;

const state = {
  connectors: [],
  /** @type {Map<string, number[]>} */
  rates: new Map(),
  workerError: "",
  actionError: "",
  chosen: undefined,
};

// A number that JavaScript would round keeps its digits.
const exact = (_, value, context) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context
    ? JSON.rawJSON(context.source)
    : value;

/** The path is relative, so that the page works under a proxy's prefix. fetch refuses an address with credentials in it. */
async function request(method, path, body) {
  const response = await fetch(new URL(`../${path}`, location.origin + location.pathname), {
    method,
    headers: body ? { "Content-Type": "application/json" } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(patienceMillis),
  });
  const text = await response.text();
  const answer = text && response.headers.get("Content-Type") === "application/json" ? JSON.parse(text, exact) : {};
  if (!response.ok) throw new Error(answer.message ?? `status ${response.status}`);
  return answer;
}

function render() {
  const { connectors, rates } = state;
  const chosen = connectors.find((c) => `#${encodeURIComponent(c.name)}` === location.hash) ?? connectors[0];
  if (chosen?.name !== state.chosen) show("trace");
  state.chosen = chosen?.name;
  show(
    "alerts",
    [state.workerError, state.actionError].filter(Boolean).map((text) => h("p.alert", text)),
  );
  show("totals", overview.totals(connectors));
  show("connectors", overview.list(connectors, chosen, rates));
  show("detail", chosen && detail(chosen));
  document.getElementById("chosen").hidden = !chosen;
}

async function refresh() {
  try {
    const [{ connectors }, workers, files] = await Promise.all(
      ["connectors", "workers", "plugins"].map((name) => request("GET", `ferrule/${name}`)),
    );
    const latest = (c) => [...(state.rates.get(c.name) ?? []), sum(c.tasks, "rate") ?? 0].slice(-ratesKept);
    state.rates = new Map(connectors.map((c) => [c.name, latest(c)]));
    state.connectors = connectors;
    state.workerError = workers.error ?? "";
    show("workers", overview.workers(workers));
    show("files", overview.files(files));
  } catch (error) {
    state.workerError = `The worker does not answer, so this may be out of date: ${error.message}`;
  }
  render();
}

async function poll() {
  if (!document.hidden || state.connectors.length === 0) await refresh();
  setTimeout(poll, refreshMillis);
}

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset?.path) return;
  const label = target.textContent;
  try {
    await request(target.dataset.method, target.dataset.path);
    state.actionError = "";
  } catch (error) {
    state.actionError = `${label} has failed: ${error.message}`;
  }
  await refresh();
});

document.getElementById("try").addEventListener("submit", async (event) => {
  event.preventDefault();
  const name = state.chosen;
  const body = {
    record: document.getElementById("record").value,
    envelope: document.getElementById("envelope").checked,
  };
  const view = await request("POST", `ferrule/connectors/${encodeURIComponent(name)}/try`, body).then(trace, (error) =>
    h("p.error", error.message),
  );
  if (name === state.chosen) show("trace", view);
});

window.addEventListener("hashchange", render);
poll();
