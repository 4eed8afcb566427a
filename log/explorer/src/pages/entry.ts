import * as api from "../api.js";
import { type Child, h, later, link, url } from "../dom.js";
import { number, plural } from "../format.js";
import { type Check, checkEntry } from "../parts/check.js";
import { details } from "../parts/details.js";
import { newest, standingBadge } from "../parts/list.js";
import { banner, stepList } from "../parts/outcome.js";
import { ago, card, entryLink, title } from "../parts/widgets.js";
import { type Entry, KINDS, payloadOf, serviceOf, subjectsOf, titleOf } from "../statement.js";

const HISTORY = 8;

function ending(e: Entry, ender: Entry | undefined): Child {
  if (e.void) return h("p", "notice warn", `This leaf is void, and has never counted: ${e.void}`);
  if (!ender || !("issued" in ender.says)) return false;
  const by = [ago(ender.says.issued), " by ", entryLink(ender.index)];
  if (ender.kind === "revocation") return h("p", "notice bad", "Revoked ", by, ": ", h("q", "", ender.says.reason));
  return ender.kind === e.kind
    ? h("p", "notice", "Replaced ", by, ".")
    : h("p", "notice bad", "Ended ", by, ", a charter that dropped its signer.");
}

function checkCard(check: Check): Child {
  const own = link(url("verify"), "", "check it with your own policy");
  const caveat = ["The policy came from this log, so this shows only that the log agrees with itself. For more, "];
  const advice = check.proof
    ? [link(check.proof, { download: "proof.json" }, "save the proof"), " and ", own, "."]
    : "audit the log under your own policy.";
  // On a narrow screen the steps would push the entry itself out of sight.
  const open = matchMedia("(min-width: 58rem)").matches ? "" : undefined;
  const steps = h(
    "details",
    { class: "each", open },
    h("summary", "", plural(check.steps.length, "step")),
    stepList(check.steps),
  );
  return [banner(check), check.steps.length > 0 && [steps, h("p", "footnote", caveat, advice)]];
}

function raw(e: Entry): Child {
  const isStatement = e.kind !== "seal" && e.kind !== "unparseable";
  const text = isStatement ? JSON.stringify(payloadOf(e.leaf!), null, 2) : e.leaf;
  return (
    text &&
    h("details", "card", h("summary", "", isStatement ? "The signed statement" : "The leaf"), h("pre", "", text))
  );
}

/** One entry: what it says, its check and its history. */
export async function entryPage(index: number, params: URLSearchParams): Promise<Child> {
  const e = await api.entry(index);
  if (e.index !== index) throw new Error(`The log answered with entry ${e.index}, not ${index}.`);
  const ender = e.endedBy ? await api.entry(e.endedBy) : undefined;
  const subjects = subjectsOf(e);
  const subject = subjects.find((s) => s === params.get("launch")) ?? subjects[0];
  const check = checkEntry(e, subject);
  const related = { service: serviceOf(e), subject };

  return [
    title(
      titleOf(e),
      [
        link(url("entries", { kind: e.kind }), "", KINDS[e.kind][0]),
        `Entry ${number(e.index)}`,
        standingBadge(e, ender),
      ].map((part) => h("span", "", part)),
    ),
    ending(e, ender),
    h(
      "div",
      "columns entry",
      h("div", "stack check", card("Checked in your browser", "", later(check.then(checkCard)))),
      h("div", "stack", await details(e, subject)),
    ),
    later(check.then(({ figures }) => figures && card("Merkle path", "", h("div", "drawings", figures)))),
    subject &&
      card(
        "History of this subject",
        link(url("entries", related), "", "See all"),
        newest({ ...related, limit: HISTORY }, "Nothing else names it."),
      ),
    raw(e),
  ];
}
