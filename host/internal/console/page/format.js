const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const small = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/** @param {number | null} n */
export const count = (n) => (n === null ? "–" : (n < 10 ? small : whole).format(n));

/** @param {string | undefined} time */
export function ago(time) {
  if (!time) return "never";
  const seconds = Math.max(0, (Date.now() - Date.parse(time)) / 1000);
  for (const [unit, size] of [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
    ["s", 1],
  ]) {
    if (seconds >= 2 * size) return `${Math.floor(seconds / size)} ${unit} ago`;
  }
  return "just now";
}

/** Drops the package of a Java class. */
export const simpleName = (name) => name.replace(/^([a-z0-9_]+\.)+(?=[A-Z])/, "");

/** Adds up a figure of tasks, and is null when none has it. */
export function sum(tasks, figure) {
  const known = tasks.map((t) => t[figure]).filter((n) => n !== null);
  return known.length ? known.reduce((a, b) => a + b) : null;
}

/** Indents JSON text by its tokens, since parsing it would round long numbers. Other text stays as it is. */
export function indent(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + line();
    }
    if (token === "}" || token === "]") {
      depth--;
      return line() + token;
    }
    return { ",": `,${line()}`, ":": ": " }[token] ?? token.trim();
  });
}
