// Releases as bars on one time axis.

import * as api from "../api.js";
import { type Child, h } from "../dom.js";
import { date, ticks } from "../format.js";
import type { Entry } from "../statement.js";
import { standing, standingBadge } from "./list.js";
import { empty, entryLink } from "./widgets.js";

/** Draws a bar for each release. It makes one request for each that has ended. */
export async function timeline(releases: readonly Entry<"release">[]): Promise<Child> {
  if (releases.length === 0) return empty("No release has been approved yet.");
  const now = Date.now();
  const bars = await Promise.all(
    releases.map(async (release) => {
      const ender = release.endedBy ? await api.entry(release.endedBy) : undefined;
      const [start, end] = [Date.parse(release.says.issued), Date.parse(release.says.notAfter)];
      const ended = ender && "issued" in ender.says ? Date.parse(ender.says.issued) : undefined;
      return { release, ender, start, end, ended };
    }),
  );
  const [first, last] = [Math.min(now, ...bars.map((b) => b.start)), Math.max(now, ...bars.map((b) => b.end))];
  const [from, to] = [first - (last - first) * 0.04, last + (last - first) * 0.02];
  const axis = ticks(from, to);

  const percent = (ms: number) => `${(100 * ms) / (to - from)}%`;
  const place = (kind: string, start: number, end?: number, text?: string) => {
    const element = h("span", kind, text);
    element.style.left = percent(start - from);
    if (end !== undefined) element.style.width = percent(end - start);
    return element;
  };

  const rows = bars.map(({ release, ender, start, end, ended }) => {
    const cut = ended === undefined ? undefined : Math.min(Math.max(ended, start), end);
    const label = `Approved from ${date(start)} to ${date(end)}${ended === undefined ? "" : `, and revoked on ${date(ended)}`}`;
    const track = h(
      "div",
      { class: "track", role: "img", "aria-label": label, title: label },
      axis.map(([t]) => place("rule", t)),
      cut !== undefined && place("bar lost", cut, end),
      place(`bar ${standing(release)?.[0]}`, start, cut ?? end),
      place("now", now),
      cut !== undefined && place("cut", cut),
    );
    const until = h("span", "until", `${release.inForce && end > now ? "until " : ""}${date(cut ?? end)}`);
    return h(
      "li",
      "",
      h("span", "name", entryLink(release.index, release.says.name)),
      track,
      h("span", "state", until, standingBadge(release, ender)),
    );
  });

  const clear = axis.filter(
    ([t]) => Math.abs(t - now) > (to - from) * 0.08 && t < to - (to - from) * 0.05 && t > from + (to - from) * 0.05,
  );
  const labels = h(
    "div",
    "track",
    clear.map(([t, text]) => place("tick", t, undefined, text)),
    place("tick today", now, undefined, "now"),
  );
  return h("ol", "timeline", rows, h("li", { class: "axis", "aria-hidden": "true" }, labels));
}
