// What each builder says of a release's source, side by side.

import * as api from "../api.js";
import { type Child, h } from "../dom.js";
import { plural, short } from "../format.js";
import { digestsOf, type Entry, type Image } from "../statement.js";
import { allows } from "../../../../client/js/src/subject.js";
import { ago, badge, code, empty, entryLink, icon, muted, type Tone } from "./widgets.js";

const MAX_BUILDS = 50;

interface Comparison {
  build: Entry<"build">;
  /** The build is in force, and vouches for at least one of the release's digests as the release states it. */
  agrees: boolean;
  rows: readonly (readonly [Tone, string, Child])[];
}

function compare(release: Image, build: Entry<"build">): Comparison {
  const { source, artifacts, hostConfigs = [], provenance } = build.says;
  const mark = (same: boolean): Tone => (same ? "good" : "bad");
  const sameSource = source.uri === release.source.uri && source.commit === release.source.commit;
  const digests = digestsOf(build.says);
  const wanted = digestsOf(release);
  const shared = wanted.filter((d) => digests.includes(d));
  const sameConfig = (release.hostConfigs?.length ? release.hostConfigs : [""]).every((c) => allows(hostConfigs, c));

  const rows: [Tone, string, Child][] = [
    [
      mark(sameSource),
      "Source",
      code(sameSource ? source.commit.slice(0, 12) : `${source.uri}@${short(source.commit)}`),
    ],
    shared.length && shared.length < wanted.length
      ? ["warn", "Digests", `${shared.length} of ${wanted.length}`]
      : [
          mark(shared.length > 0),
          "Digest",
          [code(short(shared[0] ?? digests[0]!)), shared.length > 1 && muted(` +${shared.length - 1}`)],
        ],
    [mark(sameConfig), "Host config", hostConfigs.length ? code(short(hostConfigs[0]!)) : "all zeros"],
  ];
  for (const { name, digest } of release.artifacts ?? []) {
    const built = artifacts?.find((a) => a.name === name)?.digest;
    const comparable = built?.split(":")[0] === digest.split(":")[0];
    rows.push([comparable ? mark(built === digest) : "quiet", name, built ? code(short(built)) : muted("not stated")]);
  }
  rows.push([provenance ? "good" : "quiet", "Provenance", provenance ? "attached" : muted("none")]);
  return { build, rows, agrees: !!build.inForce && sameSource && sameConfig && shared.length > 0 };
}

function column(organisation: string, { build, agrees, rows }: Comparison): Child {
  const [tone, word]: [Tone, string] = agrees
    ? ["good", "Agrees"]
    : build.inForce
      ? ["bad", "Disputes"]
      : ["quiet", "Withdrawn"];
  const labels = { good: "Matches", bad: "Differs", warn: "Matches in part", quiet: "Not compared" };
  return h(
    "article",
    `builder ${tone}`,
    h("header", "", h("h3", "", organisation), badge(tone, word)),
    h(
      "ul",
      "",
      rows.map(([t, name, value]) => h("li", "", icon(t, labels[t]), h("span", "muted", name), h("span", "", value))),
    ),
    h("footer", "", entryLink(build.index), " · ", ago(build.says.issued)),
  );
}

/** Compares a release with each organisation's best build of its commit or of `digest`. */
export async function builders(release: Entry<"release">, digest: string): Promise<Child> {
  const { service, source } = release.says;
  const query = { service, kind: "build", limit: MAX_BUILDS };
  const [keys, ...pages] = await Promise.all([
    api.keys(service),
    api.entries<"build">({ ...query, commit: source.commit }),
    api.entries<"build">({ ...query, subject: digest }),
  ]);
  const builds = pages.flatMap((p) => p.entries).filter((b) => !b.void);
  if (builds.length === 0) return empty("No builder has reported on this source or digest.");

  // One commit may give several images, so an organisation disputes only if none of its builds agrees.
  const rank = (c: Comparison) =>
    c.agrees ? 3 : digestsOf(c.build.says).includes(digest) ? 2 : c.build.inForce ? 1 : 0;
  const best = new Map<string, Comparison>();
  for (const c of builds
    .map((b) => compare(release.says, b))
    .sort((a, b) => rank(b) - rank(a) || b.build.index - a.build.index)) {
    const organisation = keys.get(c.build.says.signer)?.organisation ?? short(c.build.says.signer);
    if (!best.has(organisation)) best.set(organisation, c);
  }
  const disputes = [...best.values()].filter((c) => c.build.inForce && !c.agrees).length;
  return [
    disputes > 0 &&
      h(
        "p",
        "notice bad",
        `Disputed: ${plural(disputes, "builder")} reported another result than this release states.`,
      ),
    h(
      "div",
      "builders",
      [...best].sort(([a], [b]) => a.localeCompare(b)).map(([name, c]) => column(name, c)),
    ),
    pages.some((p) => p.next) && h("p", "footnote", `Only the newest ${MAX_BUILDS} builds were compared.`),
  ];
}
