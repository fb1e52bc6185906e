// What the room's disclosure holds: loss, buffers, sockets and the event log.

import { ask } from "./api.js";
import { el, make, onClick, setChildren, typed } from "./dom.js";

const disclosure = typed("details", HTMLDetailsElement);
const log = typed("log", HTMLTextAreaElement);

/** @typedef {{ caption: string, columns: string[], rows: string[][] }} Table */

/** @param {import("./api.js").Room} room */
export function showDetails({ details, members, doing }) {
  if (!disclosure.open) return;
  /** @type {Table[]} */
  const tables = [
    {
      caption: "Links",
      columns: ["To", "Loss", "Buffered"],
      rows: details.links.map((link) => [link.address, `${link.loss_percent.toFixed(1)} %`, `${link.buffered_bytes} bytes`]),
    },
    ...details.processes.map(({ program, sockets }) => ({
      caption: `Sockets of ${program ?? "a program"}`,
      columns: ["Kind", "Here", "There"],
      rows: sockets.map((it) => [it.transport.toUpperCase(), it.local, it.remote ?? (it.listening ? "listening" : "")]),
    })),
    {
      caption: "What everyone's games are doing",
      columns: ["Player", "Game is"],
      rows: members.flatMap(({ name }, at) => doing[at].map((activity) => [name, activity])),
    },
  ];
  setChildren(el("tables"), tables, table);
  // A failure here shows on the next request for the screen.
  if (document.activeElement !== log) report().then((text) => log.value !== text && (log.value = text), () => {});
}

/** @returns {Promise<string>} */
function report() {
  return ask("report");
}

/** @param {Table} data */
function table({ caption, columns, rows }) {
  const line = (/** @type {string} */ tag, /** @type {string[]} */ cells) => make("tr", "", ...cells.map((text) => make(tag, "", text)));
  const body = rows.length ? rows : [columns.map((_, at) => (at ? "" : "None"))];
  return make("table", "", make("caption", "", caption), line("th", columns), ...body.map((cells) => line("td", cells)));
}

onClick("save-log", async () => {
  const href = URL.createObjectURL(new Blob([await report()], { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download: "vlan-report.txt" }).click();
  URL.revokeObjectURL(href);
});
