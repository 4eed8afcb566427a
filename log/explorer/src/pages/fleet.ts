import * as api from "../api.js";
import { type Child, h, later } from "../dom.js";
import { chart } from "../parts/chart.js";
import { entryList } from "../parts/list.js";
import { chooseService } from "../parts/service.js";
import { card, empty, pager, title } from "../parts/widgets.js";

const PAGE = 25;

function charts(points: readonly api.FleetPoint[]): Child {
  if (points.length === 0) return empty("No machine has been admitted yet.");
  return h("div", "drawings", chart(points, "machines", "machines"), chart(points, "gpus", "GPUs"));
}

/** A service's hardware: over time, and now. */
export async function fleetPage(params: URLSearchParams): Promise<Child> {
  const [service, choice] = chooseService(await api.status(), "fleet", params);
  const cursor = params.get("cursor") ?? undefined;
  const history = later(api.fleet(service).then(charts));
  const page = await api.entries({ service, kind: "machine", inForce: "true", cursor, limit: PAGE });
  return [
    title("Fleet", "", "Every machine that may serve is admitted in public, so none can be added unseen."),
    choice,
    card("Admitted hardware over time", "", history),
    card("Machines in force", "", await entryList(page.entries, "No machine is in force.")),
    pager("fleet", { service }, cursor, page.next),
  ];
}
