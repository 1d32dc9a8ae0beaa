import { badge, card, element, h, table } from "./dom.js";
import { count, simpleName, sum } from "./format.js";

const tones = { RUNNING: "good", FAILED: "bad", RESTARTING: "warn", UNASSIGNED: "warn" };

/** A task that waits out an outage, or is stalled, is RUNNING to Connect's clients, which know no other word. */
export function stateBadge({ state, outage, stall }) {
  if (outage) return badge("retrying", "warn");
  if (stall) return badge("stalled", "warn");
  return badge(state.toLowerCase(), tones[state] ?? "plain");
}

/** A connector is as well as its worst task. */
export function worst(c) {
  return (
    c.tasks.find((t) => t.state === "FAILED") ??
    c.tasks.find((t) => t.outage || t.stall) ??
    c.tasks.find((t) => t.state !== c.state) ??
    c
  );
}

function lastError(c) {
  const failed = c.tasks.filter((t) => t.last_error);
  failed.sort((a, b) => Date.parse(b.last_error_at) - Date.parse(a.last_error_at));
  return worst(c).trace ?? failed[0]?.last_error ?? "";
}

/** @param {number[]} rates */
function sparkline(rates) {
  const top = Math.max(1, ...rates);
  const step = 100 / Math.max(1, rates.length - 1);
  const points = rates.map((rate, i) => `${i * step},${22 - (20 * rate) / top}`);
  return element(
    "svg.spark",
    { viewBox: "0 0 100 24", "aria-hidden": "true" },
    element("polyline", { points: points.join(" ") }),
  );
}

export function workers({ workers, worker_id: self }) {
  return workers.map((w) =>
    element(
      `span.worker.${w.worker_id === self ? "self" : ""}`,
      { title: w.worker_id === self ? "This page is from this worker" : false },
      h("code", w.worker_id),
      h("span.quiet", `${w.tasks.length} ${w.tasks.length === 1 ? "task" : "tasks"}`),
    ),
  );
}

export function totals(connectors) {
  const tasks = connectors.flatMap((c) => c.tasks);
  const troubled = tasks.filter((t) => t.state === "FAILED" || t.outage || t.stall).length;
  const flowing = tasks.filter((t) => t.state === "RUNNING" && !t.outage && !t.stall).length;
  const tile = (label, value, tone = "") => h("div.card.tile", h("span.quiet", label), h(`strong.${tone}`, value));
  return [
    tile("Tasks running", `${flowing} of ${tasks.length}`),
    tile("Failed or retrying", count(troubled), troubled ? "bad" : ""),
    tile("Records a second", count(sum(tasks, "rate"))),
    tile("Lag", count(sum(tasks, "lag"))),
    tile("Dead letters", count(sum(tasks, "dead_letters"))),
  ];
}

/** @param {Map<string, number[]>} rates each connector's latest */
export function list(connectors, chosen, rates) {
  if (connectors.length === 0) {
    const hint = [
      "There is none yet. Create one with ",
      h("code", "POST /connectors"),
      ", or name its file when you start the worker.",
    ];
    return card("Connectors", null, h("p.body.quiet", hint));
  }
  const row = (c) =>
    h(
      `tr.${c === chosen ? "chosen" : ""}`,
      h("td", element("a", { href: `#${encodeURIComponent(c.name)}` }, c.name)),
      h("td", stateBadge(worst(c))),
      h("td.quiet", simpleName(c.class)),
      h("td.number", count(c.tasks.length)),
      h("td.number", sparkline(rates.get(c.name)), count(sum(c.tasks, "rate"))),
      h("td.number", count(sum(c.tasks, "lag"))),
      element("td.error.line", { title: lastError(c) }, lastError(c)),
    );
  const headings = ["Name", "State", "Class", "#Tasks", "#Records a second", "#Lag", "Last error"];
  return card("Connectors", null, table(headings, connectors.map(row)));
}

export const hash = (text) => element("code.quiet", { title: text }, text.slice(0, 12));

export function files({ files }) {
  const row = (f) =>
    h(
      "tr",
      h("td", h("code", f.path)),
      h("td", f.error ? badge("refused", "bad") : badge("loaded", "good")),
      h("td", f.name ? `${f.name} ${f.version ?? ""}` : ""),
      h("td", hash(f.hash ?? "")),
      f.error ? h("td.error", f.error) : h("td.quiet", f.provides.map((p) => `${p.role} ${p.types[0]}`).join(", ")),
    );
  return card(
    "Plugin files on this worker",
    null,
    files.length
      ? table(["File", "State", "Plugin", "SHA-256", "Provides"], files.map(row))
      : h("p.body.quiet", "There is none. Drop a .wasm file into a folder of plugin.path."),
  );
}
