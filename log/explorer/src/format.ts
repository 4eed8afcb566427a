// Numbers, times and hashes as people read them. Dates are in UTC, as in the log.

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const UNITS = [["year", 365 * 864e5], ["day", 864e5], ["hour", 36e5], ["minute", 6e4], ["second", 1e3]] as const;

export const number = (n: number): string => n.toLocaleString("en");

export const plural = (n: number, one: string, many = `${one}s`): string => `${number(n)} ${n === 1 ? one : many}`;

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function day(ms: number): string {
  const d = new Date(ms);
  return `${d.getUTCDate()} ${MONTHS[d.getUTCMonth()]}`;
}

export const date = (ms: number): string => `${day(ms)} ${new Date(ms).getUTCFullYear()}`;

export const clock = (ms: number): string => new Date(ms).toISOString().slice(11, 16);

export const instant = (ms: number): string => `${date(ms)}, ${clock(ms)} UTC`;

/** Spells a length of time in the largest unit of which it has two. */
export function span(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= 2 * size) ?? UNITS[4];
  return plural(Math.round(ms / size), unit);
}

export function relative(ms: number): string {
  const ahead = ms - Date.now();
  if (Math.abs(ahead) < 5000) return "just now";
  return ahead > 0 ? `in ${span(ahead)}` : `${span(-ahead)} ago`;
}

/** Cuts each long run of hex in a text to its first digits. */
export const short = (text: string): string => text.replace(/([0-9a-f]{12})[0-9a-f]{20,}/g, "$1…");

/** Returns a few round times between two, each with a label. */
export function ticks(from: number, to: number): [number, string][] {
  const steps = [6e4, 3e5, 9e5, 36e5, 3 * 36e5, 12 * 36e5, ...[1, 2, 7, 14, 30, 60, 120, 365].map((d) => d * 864e5)];
  const step = steps.find((s) => (to - from) / s <= 5) ?? (to - from) / 4;
  const label = step < 864e5 ? clock : step < 120 * 864e5 ? day : (t: number) => date(t).replace(/^\d+ /, "");
  const all: [number, string][] = [];
  for (let t = Math.ceil(from / step) * step; t <= to; t += step) all.push([t, label(t)]);
  return all;
}
