import { badge, card, element, h, table } from "./dom.js";
import { ago, count, simpleName } from "./format.js";
import { hash, stateBadge } from "./overview.js";

/** main.js makes the request that a button names. */
const button = (label, method, path) =>
  element("button", { type: "button", "data-method": method, "data-path": path }, label);

function tasks(c) {
  const path = `connectors/${encodeURIComponent(c.name)}`;
  const row = (t) => {
    const trouble = t.trace ?? (t.last_error && `${ago(t.last_error_at)}: ${t.last_error}`);
    return [
      h(
        "tr",
        h("td", `${t.id}`),
        h("td", stateBadge(t)),
        h("td", h("code", t.worker_id)),
        [t.rate, t.lag, t.written, t.dropped, t.errors, t.restarts].map((n) => h("td.number", count(n))),
        h("td.quiet", ago(t.last_acknowledged)),
        h("td.number", button("Restart", "POST", `${path}/tasks/${t.id}/restart`)),
      ),
      trouble ? h("tr.note", h("td"), element("td.error", { colspan: 10 }, trouble)) : null,
    ];
  };
  const tools = h(
    "div.row",
    c.target_state === "RUNNING" ? button("Pause", "PUT", `${path}/pause`) : button("Resume", "PUT", `${path}/resume`),
    button("Restart all", "POST", `${path}/restart?includeTasks=true`),
  );
  const headings = [
    "Task",
    "State",
    "Worker",
    "#Records a second",
    "#Lag",
    "#Written",
    "#Dropped",
    "#Errors",
    "#Restarts",
    "Acknowledged",
    "",
  ];
  return card(
    c.name,
    tools,
    c.tasks.length ? table(headings, c.tasks.map(row)) : h("p.body.quiet", "It is stopped, and has no tasks."),
  );
}

// access says what a stage can see and change. A worker reports that once a task has started the stage.
function access(a) {
  if (!a) return h("td.quiet", "unknown");
  const parts = (names) => names.join(", ") || "nothing";
  const fields = [...a.fields, ...(a.omitted ? [`${a.omitted} more`] : [])].join(", ") || "no field";
  const value = {
    all: "the whole value",
    named: `${fields} (named by the plugin, not limited)`,
    listed: `${fields} (limited by plugin.fields)`,
  };
  return h(
    "td.wrapped",
    value[a.value] ?? "none of the value",
    h("div.quiet", `reads ${parts(a.reads)}; writes ${parts(a.writes)}`),
  );
}

function plugins(c) {
  const builds = Map.groupBy(c.plugins, (p) => `${p.stage} ${p.hash} ${JSON.stringify(p.access)}`);
  const row = ([p, ...others]) =>
    h(
      "tr",
      h("td", p.stage, h("div.quiet", simpleName(p.type))),
      h(
        "td",
        `${p.name} ${p.version} `,
        p.on_trial && badge("on trial", "warn"),
        p.kept && badge("kept", "warn"),
        h("div", hash(p.hash)),
        c.plugin_disagreements.length > 0 && h("div.quiet", [p, ...others].map((o) => o.worker_id).join(", ")),
        p.file_error && h("div.error", `Its file is refused: ${p.file_error}`),
      ),
      access(p.access),
    );
  return card(
    "Plugins",
    c.plugin_disagreements.length > 0 && badge("workers run different builds", "warn"),
    builds.size
      ? table(["Stage", "Plugin", "Sees"], [...builds.values()].map(row))
      : h("p.body.quiet", "None is running."),
  );
}

const tones = { swapped: "plain", passed: "good", kept: "warn" };

function reloads(c) {
  const workers = new Set(c.tasks.map((t) => t.worker_id)).size;
  // Each worker reports the cluster's events, with the same time. One of a single worker's has a time of its own.
  const events = Map.groupBy(c.reloads, (r) => `${r.at} ${r.result} ${r.plugin.stage} ${r.plugin.hash}`);
  const seenOn = (reports) =>
    reports.length < workers && h("span.quiet", ` seen on ${reports.map((r) => r.plugin.worker_id).join(", ")}`);
  const row = ([r, ...others]) =>
    h(
      "tr",
      element("td.quiet", { title: r.at }, ago(r.at)),
      h("td", badge(r.result.replace("_", " "), tones[r.result] ?? "bad")),
      h(
        "td.wide",
        `${r.plugin.name} ${r.plugin.version} `,
        hash(r.plugin.hash),
        seenOn([r, ...others]),
        r.reason && h("div.error", r.reason),
      ),
    );
  return card(
    "Reloads",
    null,
    c.reloads.length
      ? table(["When", "Result", "Build"], [...events.values()].toReversed().map(row))
      : h("p.body.quiet", "There has been none since its tasks came to their workers."),
  );
}

export const detail = (c) => [tasks(c), h("div.pair", plugins(c), reloads(c))];
