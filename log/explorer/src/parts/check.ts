// The check of one entry, run in the browser on a proof fresh from the log.

import { inspectEntry, inspectReceipt, type Launch, type Machine } from "../../../../client/js/src/index.js";
import * as api from "../api.js";
import { type Child, messageOf } from "../dom.js";
import { instant } from "../format.js";
import { type Entry, serviceOf, subjectsOf } from "../statement.js";
import { standing } from "./list.js";
import { pathFigure, statusFigure } from "./merkle.js";
import { judge, type Outcome, refused } from "./outcome.js";

/** An outcome, with drawings of what was verified, and where to get the proof. */
export interface Check extends Outcome {
  figures?: Child;
  proof?: URL;
}

/** Returns what a device would ask about an entry. */
function question(e: Entry, digest: string | undefined): Launch | Machine | undefined {
  if (e.kind === "machine") return { cpu: e.says.cpu, gpus: e.says.gpus ?? [], switches: e.says.switches ?? [] };
  if (e.kind !== "release") return undefined;
  const digests = subjectsOf(e);
  return {
    launch: digests.find((d) => d === digest) ?? digests[0]!,
    hostConfig: e.says.hostConfigs?.[0] ?? "",
    vmpl: e.says.vmpl ?? 0,
  };
}

/** Checks a leaf that is never in force, for which inclusion is all that there is to prove. */
async function checkReceipt(e: Entry): Promise<Check> {
  if (!e.leaf || !e.receipt)
    return { tone: "quiet", heading: "Not checked", text: "The log gives no receipt for this leaf.", steps: [] };
  const { path, witnessed, steps } = await inspectReceipt(await api.policy(), e.leaf, e.receipt);
  if (path.index !== e.index)
    return { tone: "bad", heading: "The proof fails", text: `The receipt is for entry ${path.index}.`, steps };
  return {
    tone: "good",
    heading: "In the log",
    text: `Witnesses had seen this leaf by ${instant(witnessed.getTime())}.`,
    steps,
    figures: pathFigure(path),
  };
}

async function checkProof(e: Entry, digest: string | undefined): Promise<Check> {
  const served = await api.policy();
  const service = serviceOf(e) ?? (await api.status()).charter?.says.services?.[0]?.name ?? served.service;
  const policy = { ...served, service };
  const subject = question(e, digest);
  const image = subject && "launch" in subject ? subject : undefined;
  const asked = [`entry:${e.index}`, ...(image ? [image.launch] : subject ? subjectsOf(e) : [])];
  const [proof, address] = await api.proof({ service, subject: asked, hostConfig: image?.hostConfig });

  const report = await inspectEntry(policy, proof, e.index);
  if (report.leaf !== e.leaf) {
    return {
      tone: "bad",
      heading: "The proof fails",
      text: "The log showed one statement on this page and proved another. Believe nothing here.",
      steps: [],
    };
  }
  const drawn = { figures: [pathFigure(report.path), statusFigure(report)], proof: address };
  const device = subject && (await judge(policy, proof, subject));
  const steps = [...report.steps, ...(device?.steps.filter((s) => !report.steps.some((r) => r.name === s.name)) ?? [])];

  // From here on the entry's standing comes from the proof, not from the log's word.
  const [tone, heading] = standing({ ...e, inForce: report.inForce })!;
  if (tone !== "good") {
    const why = report.inForce
      ? "This entry has passed its date."
      : "The proof shows that this entry is no longer in force.";
    const other =
      device?.tone === "good"
        ? ` Another entry${device.release === undefined ? "" : `, ${device.release},`} still approves the same subject.`
        : "";
    return {
      tone: !device ? tone : other ? "warn" : "bad",
      heading,
      text: why + (other || (device ? " A device would refuse." : "")),
      steps,
      ...drawn,
    };
  }
  const text = "This entry is in the witnessed log, properly signed, and in force.";
  return { ...(device ?? { tone, heading: "Verified", text }), steps, ...drawn };
}

/** Checks an entry. An outage gives an outcome of its own, so that it never looks like a failed proof. */
export async function checkEntry(e: Entry, digest?: string): Promise<Check> {
  const neverInForce = e.void || e.kind === "seal" || e.kind === "revocation" || e.kind === "unparseable";
  return (neverInForce ? checkReceipt(e) : checkProof(e, digest))
    .catch(refused)
    .catch((error) => ({ tone: "quiet", heading: "Not checked", text: messageOf(error), steps: [] }));
}
