import * as api from "../api.js";
import { type Child, h, later } from "../dom.js";
import { short } from "../format.js";
import { checkEntry } from "../parts/check.js";
import { entryList, standing } from "../parts/list.js";
import { banner } from "../parts/outcome.js";
import { code, entryLink, pager, tabs, title } from "../parts/widgets.js";
import { type Entry, KINDS, subjectsOf, titleOf } from "../statement.js";

const PAGE = 25;

/** If a search is for one digest or chip, checks the entry that best answers for it. */
function answer(q: string, entries: readonly Entry[]): Child {
  const named = (e: Entry) => subjectsOf(e).find((s) => [s, s.split(":")[1]].includes(q.toLowerCase()));
  const candidates = entries.filter((e) => (e.kind === "release" || e.kind === "machine") && !e.void && named(e));
  const best = candidates.find((e) => standing(e)?.[0] === "good") ?? candidates[0];
  if (!best) return false;
  const steps = entryLink(best.index, `See the check of ${titleOf(best)}`);
  return later(
    checkEntry(best, named(best)).then((check) =>
      banner(check, "Checked in your browser, under the log's own policy. ", steps),
    ),
  );
}

/** One page of the log, or of a search. */
export async function entriesPage(params: URLSearchParams): Promise<Child> {
  const [q, subject, kind, service, inForce, cursor] = ["q", "subject", "kind", "service", "inForce", "cursor"].map(
    (name) => params.get(name)?.trim() || undefined,
  );
  const query = { q, subject, kind, service, inForce };
  const [page, { charter }] = await Promise.all([api.entries({ ...query, cursor, limit: PAGE }), api.status()]);

  const sought = q ?? subject;
  const kinds = Object.entries(KINDS)
    .filter(([k]) => k !== "unparseable")
    .map(([k, names]) => [k, names[1]] as const);
  const services = charter?.says.services?.map((s) => [s.name, s.name] as const) ?? [];
  const none = sought
    ? "Nothing matches. Digests, hardware ids, versions and names must be whole; a commit may be shortened."
    : "There is no such entry.";
  return [
    sought
      ? title("Search", "", ["Entries that mention ", code(short(sought))])
      : title("Entries", "", "Every statement in the log, newest first."),
    sought && !cursor && answer(sought, page.entries),
    h(
      "div",
      "filters",
      tabs("Kind", "entries", query, "kind", [["", "All"], ...kinds]),
      tabs("Standing", "entries", query, "inForce", [
        ["", "Any"],
        ["true", "In force"],
      ]),
      (services.length > 1 || service) &&
        tabs("Service", "entries", query, "service", [["", "All services"], ...services]),
    ),
    h("section", { class: "card", "aria-label": "Entries" }, await entryList(page.entries, none)),
    pager("entries", query, cursor, page.next),
  ];
}
