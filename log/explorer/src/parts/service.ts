import type { Status } from "../api.js";
import type { Child } from "../dom.js";
import { tabs } from "./widgets.js";

/** Returns the service that a page is about, and links to the others if there are any. */
export function chooseService({ charter }: Status, path: string, params: URLSearchParams): [string | undefined, Child] {
  const names = charter?.says.services?.map((s) => s.name) ?? [];
  const service = params.get("service") ?? names[0];
  return [
    service,
    names.length > 1 &&
      tabs(
        "Service",
        path,
        { service },
        "service",
        names.map((n) => [n, n]),
      ),
  ];
}
