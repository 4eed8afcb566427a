// Draws the page that the address names. Links are ordinary navigations, so history, focus and scrolling are the browser's.

import * as api from "./api.js";
import { type Child, h, link, messageOf, nodes, root, url } from "./dom.js";
import { entriesPage } from "./pages/entries.js";
import { entryPage } from "./pages/entry.js";
import { fleetPage } from "./pages/fleet.js";
import { overviewPage } from "./pages/overview.js";
import { verifyPage } from "./pages/verify.js";

const path = location.pathname.slice(root.pathname.length);
const params = new URLSearchParams(location.search);

async function page(): Promise<Child> {
  if (path.startsWith("entry/")) return entryPage(Number(path.slice(6)), params);
  if (path === "entries") return entriesPage(params);
  if (path === "fleet") return fleetPage(params);
  return path === "verify" ? verifyPage() : overviewPage(params);
}

const search = document.querySelector<HTMLInputElement>("#search")!;
search.value = params.get("q") ?? "";
addEventListener("keydown", (event) => {
  if (
    event.key !== "/" ||
    event.ctrlKey ||
    event.metaKey ||
    (event.target as Element).matches("input, textarea, select")
  )
    return;
  event.preventDefault();
  search.select();
});
for (const a of document.querySelectorAll<HTMLAnchorElement>(".top nav a")) {
  if (a.pathname === location.pathname) a.setAttribute("aria-current", "page");
}

async function caveat(): Promise<Child> {
  const extraRoots = path !== "verify" && Object.values((await api.policy()).vendor_roots ?? {}).flat().length > 0;
  return extraRoots && h("p", "strip", "This log trusts vendor roots of its own, so its hardware may be simulated.");
}

const main = document.querySelector("main")!;
// A page that needs the policy reports its own failure to get it.
const strip = caveat().catch(() => undefined);
const content = await page().catch((error) => [
  h("header", "title", h("h1", "", "Nothing to show")),
  h("p", { class: "notice bad", role: "alert" }, messageOf(error)),
  h("p", "", link(url(""), "", "Go to the overview")),
]);
main.before(...nodes(await strip));
main.replaceChildren(...nodes(content));
main.removeAttribute("aria-busy");
document.title = `${main.querySelector("h1")?.textContent} · Muster`;
