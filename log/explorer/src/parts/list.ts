// Entries as the rows of a list.

import * as api from "../api.js";
import { type Child, h, later, link, type Query, url } from "../dom.js";
import { number, plural, short } from "../format.js";
import { type Entry, KINDS, serviceOf, subjectsOf, titleOf } from "../statement.js";
import { ago, badge, empty, type Tone } from "./widgets.js";

/** Returns how an entry stands by the log's word, if it is of a kind that can be in force. */
export function standing(e: Entry, ender?: Entry): readonly [Tone, string] | undefined {
  if (e.void || e.kind === "unparseable") return ["warn", "Void"];
  if (e.kind === "seal" || e.kind === "revocation") return undefined;
  if (ender?.kind === e.kind) return ["quiet", "Replaced"];
  // Only a revocation, or a charter that drops its signer, ends an approval that nothing replaces.
  if (!e.inForce)
    return ender || ["release", "rim", "build"].includes(e.kind) ? ["bad", "Revoked"] : ["quiet", "Ended"];
  return "notAfter" in e.says && Date.parse(e.says.notAfter) <= Date.now()
    ? ["quiet", "Expired"]
    : ["good", "In force"];
}

/** Shows {@link standing}. `ender` is the entry that ended this one, if it has been fetched. */
export function standingBadge(e: Entry, ender?: Entry): Child {
  const s = standing(e, ender);
  return s && badge(...s);
}

async function summary(e: Entry): Promise<string> {
  const [first, ...others] = subjectsOf(e);
  const devices = e.kind === "machine" ? (e.says.gpus?.length ?? 0) : 0;
  const builder = e.kind === "build" && (await api.keys(e.says.service)).get(e.says.signer)?.organisation;
  const more = e.kind !== "machine" && others.length > 0 && `${others.length} more`;
  return [serviceOf(e), builder, first && short(first), more, devices > 0 && plural(devices, "GPU")]
    .filter(Boolean)
    .join(" · ");
}

async function row(e: Entry): Promise<Child> {
  const time = "issued" in e.says ? e.says.issued : e.witnessed;
  return h(
    "li",
    "",
    h("span", "index", number(e.index)),
    h("span", `kind ${e.kind}`, KINDS[e.kind][0]),
    h("span", "what", link(url(`entry/${e.index}`), "", titleOf(e)), h("small", "", await summary(e))),
    h("span", "state", standingBadge(e)),
    h("span", "when", time && ago(time)),
  );
}

/** Lists entries, or says `ifNone`. */
export async function entryList(entries: readonly Entry[], ifNone: string): Promise<Child> {
  return entries.length ? h("ol", "entries", await Promise.all(entries.map(row))) : empty(ifNone);
}

/** The newest few entries that match a query. */
export function newest(query: Query & { limit: number }, ifNone: string): Child {
  return later(api.entries(query).then((page) => entryList(page.entries, ifNone)));
}
