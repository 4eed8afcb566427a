import * as api from "../api.js";
import { type Child, h, later, link, url } from "../dom.js";
import { number, plural, span } from "../format.js";
import { chart } from "../parts/chart.js";
import { newest } from "../parts/list.js";
import { chooseService } from "../parts/service.js";
import { timeline } from "../parts/timeline.js";
import { ago, card, empty, entryLink, facts, icon, muted, pager, title } from "../parts/widgets.js";
import type { Entry } from "../statement.js";

const RELEASES = 12;
const LATEST = 6;
/** A log asks for cosignatures every minute, so a witness that is silent for this long has missed several. */
const LATE = 5 * 60_000;

type Witness = api.Status["witnesses"][number];

const isFresh = (w: Witness) => w.cosigned !== undefined && Date.now() - Date.parse(w.cosigned) < LATE;

function stat(name: string, value: Child, note: Child): Child {
  return h("div", "", h("dt", "", name), h("dd", "", h("strong", "", value), h("span", "muted", note)));
}

async function witnesses(all: readonly Witness[]): Promise<Child> {
  // The status has the policy's short names. The world knows a witness by the name of its key.
  const lines = (await api.policy()).tlog_policy.matchAll(/^\s*witness\s+(\S+)\s+([^+\s]+)/gm);
  const names = new Map([...lines].map(([, name, keyName]) => [name, keyName]));
  const row = (w: Witness) =>
    h(
      "li",
      "",
      isFresh(w) ? icon("good", "Fresh") : icon("warn", "Late"),
      h("span", "", names.get(w.name) ?? w.name),
      muted(w.cosigned ? ago(w.cosigned) : "not yet"),
    );
  return [h("ul", "witnesses", all.map(row)), h("p", "footnote", "Each cosigns only one history.")];
}

function charterSummary({ says }: Entry<"charter">, name: string | undefined): Child {
  const service = says.services?.find((s) => s.name === name);
  const active = service?.keys?.filter((k) => !k.retired) ?? [];
  const organisations = [...new Set(active.filter((k) => k.role === "builder").map((k) => k.organisation))];
  const count = (role: string) => active.filter((k) => k.role === role).length;
  return facts(
    ["Roots", `${says.threshold} of ${says.roots.length} must sign`],
    ["Service", service?.name],
    ["Builders", service && [organisations.join(", "), " ", muted(`(${service.minBuilders ?? 0} must agree)`)]],
    ["Other keys", service && `${plural(count("publisher"), "publisher")}, ${plural(count("fleet"), "fleet key")}`],
    ["Lifetime", service && `At most ${span(parseInt(service.maxLifetime) * 1000)}`],
  );
}

/** The log at a glance. */
export async function overviewPage(params: URLSearchParams): Promise<Child> {
  const status = await api.status();
  const { charter } = status;
  const [service, choice] = chooseService(status, "", params);
  const cursor = params.get("cursor") ?? undefined;
  const fleet = service ? api.fleet(service) : Promise.resolve([]);
  const releases = api.entries<"release">({ service, kind: "release", cursor, limit: RELEASES });
  const fresh = status.witnesses.filter(isFresh).length;

  const machines = fleet.then((points) =>
    stat("Machines", number(points.at(-1)?.machines ?? 0), `with ${plural(points.at(-1)?.gpus ?? 0, "GPU")}`),
  );
  return [
    title(
      status.origin,
      status.readOnly ? "Transparency log · read-only replica" : "Transparency log",
      "The images, firmware and machines that devices may trust, and those that they no longer may.",
    ),
    choice,
    h(
      "dl",
      "stats",
      stat("Log size", number(status.size), "statements and seals"),
      stat("Witnesses", `${fresh} of ${status.witnesses.length}`, `cosigned within ${span(LATE)}`),
      stat(
        "Charter",
        charter ? `Version ${charter.says.version}` : "None",
        charter && ["issued ", ago(charter.says.issued)],
      ),
      later(machines),
    ),
    card(
      "Releases",
      link(url("entries", { service, kind: "release" }), "", "All releases"),
      later(releases.then(async (page) => [await timeline(page.entries), pager("", { service }, cursor, page.next)])),
    ),
    h(
      "div",
      "thirds",
      card("Witnesses", "", later(witnesses(status.witnesses))),
      card(
        "Charter",
        charter && entryLink(charter.index, "All keys"),
        charter ? charterSummary(charter, service) : empty("The roots have signed none yet."),
      ),
      card(
        "Fleet",
        link(url("fleet", { service }), "", "All machines"),
        later(
          fleet.then((points) =>
            points.length ? chart(points, "machines", "machines") : empty("No machine has been admitted yet."),
          ),
        ),
      ),
    ),
    card(
      "Latest entries",
      link(url("entries"), "", "All entries"),
      newest({ service, limit: LATEST }, "There are no statements yet."),
    ),
  ];
}
