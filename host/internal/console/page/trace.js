import { badge, h } from "./dom.js";
import { indent, simpleName } from "./format.js";

function part(text, base64) {
  if (base64) return `Base64: ${base64}`;
  return text === null ? "null" : indent(text);
}

/** @returns {string[]} a record, which is as `kcat -J` prints it, for people */
function lines(r) {
  const all = [`topic: ${r.topic}`];
  if (r.key !== null || r.key_base64) all.push(`key: ${part(r.key, r.key_base64)}`);
  for (let i = 0; i < (r.headers?.length ?? 0); i += 2) {
    all.push(`header ${r.headers[i]}: ${part(r.headers[i + 1], r.headers_base64?.[i / 2])}`);
  }
  return [...all, part(r.payload, r.payload_base64)].join("\n").split("\n");
}

const bare = (line) => line.replace(/,$/, "");

/** Marks the lines that were not there before. */
function listing(now, before) {
  const known = new Set(before.map(bare));
  return h(
    "pre",
    now.map((line) => h(known.size && !known.has(bare(line)) ? "mark" : "span", `${line}\n`)),
  );
}

const step = (title, subtitle, note, ...body) =>
  h("li", h("div.row", h("strong", title), note), h("div.quiet", subtitle), body);

function ending(results) {
  const [first] = results;
  if ("error" in first) return step("result", first.stage, badge("failed", "bad"), h("p.error", first.error));
  if ("dropped" in first) return step("result", `by ${first.dropped}`, badge("dropped", "plain"));
  const show = ({ offset, ...rest }) =>
    listing("topic" in rest ? lines(rest) : JSON.stringify(rest, null, 2).split("\n"), []);
  return step("result", "as it would be sent", badge("passes", "good"), results.map(show));
}

export function trace({ stages, results }) {
  const shown = stages.map((s, i) => {
    const before = i > 0 ? stages[i - 1].records.flatMap(lines) : [];
    return step(
      s.stage,
      simpleName(s.type ?? "as it is read"),
      s.skipped && badge("skipped", "plain"),
      s.records.length ? s.records.map((r) => listing(lines(r), before)) : h("p.quiet", "It goes no further."),
    );
  });
  return h("ol.stages", shown, ending(results));
}
