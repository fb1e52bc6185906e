// The live room.

import { ask } from "./api.js";
import { showDetails } from "./details.js";
import { agreed, attempt, button, el, make, onClick, row, setChildren, setText, typed } from "./dom.js";
import { showGames } from "./games.js";

/** @typedef {import("./api.js").Room} Room */
/** @typedef {import("./api.js").Member} Member */

const HOST = "10.77.0.1";
const GRAPH_POINTS = 60;
const SVG = "http://www.w3.org/2000/svg";
const REQUEST = { pending: "asks to join", admitted: "connecting…", rejected: "rejected", removed: "removed" };

const invite = typed("invite", HTMLInputElement);
const approval = typed("approval", HTMLInputElement);
const gameChoice = typed("room-game", HTMLSelectElement);

/** @type {WeakMap<Element, number[]>} */
const roundTrips = new WeakMap();

/** @type {Room} */
let shown;

/**
 * @param {Room} room
 * @param {import("./api.js").Game[]} games
 */
export function showRoom(room, games) {
  shown = room;
  const host = room.members.find(({ address }) => address === HOST);
  const { is_open_network, is_host, is_public, reach } = room.about;
  // A friend who has lost the host keeps the heading that it had.
  if (host || is_open_network) {
    setText(el("title"), host ? (host.card.title ?? `${host.name}'s room`) : "The open network");
    setText(el("subtitle"), host?.card.game ?? "");
  }
  el("copy").hidden = el("invite-box").hidden = !room.invite;
  if (invite.value !== (room.invite ?? "")) invite.value = room.invite ?? "";
  setText(el("invite-kind"), is_public ? "Public." : "Secret.");
  setText(el("invite-note"), `${is_public ? "Anyone on the server can find this invite." : "Anyone who has this invite can join."} ${reach ?? ""}`);
  el("approval-switch").hidden = !is_public;
  approval.checked = room.approval;
  setText(el("leave"), is_host ? "End room" : "Leave room");

  showTiles(room, host);
  showPeople(room);
  showGame(room, games, host);
  setChildren(el("warnings"), room.warnings, (text) => make("p", "banner warn", text));
  setChildren(el("notices"), room.progress.notices, ([, text]) => make("p", "", text));
  showDetails(room);
}

/**
 * @param {string} id
 * @param {string} text
 * @param {string} mood
 */
function setTile(id, text, mood) {
  setText(el(id), text);
  el(id).className = mood;
}

/**
 * @param {Room} room
 * @param {Member | undefined} host
 */
function showTiles(room, host) {
  el("server-tile").hidden = room.about.is_open_network;
  setTile("server-state", room.server ?? (room.progress.serving ? "Starting…" : "Not ready"), room.server ? "good" : "");
  const [ready, wanted] = [room.members.filter(({ card }) => card.ready).length, host?.card.teams ?? room.members.length];
  setTile("ready", `${ready} / ${wanted}`, ready >= wanted ? "good" : "");
  const cutOff = !room.about.is_open_network && (!host || host.stalled);
  if (cutOff) setTile("health", "Reconnecting to host…", "bad");
  else if (room.members.some(({ stalled }) => stalled)) setTile("health", "Someone is not answering", "warn");
  else setTile("health", "Healthy", "good");
}

/** @param {Room} room */
function showPeople({ members, requests, bans, nearby, about }) {
  const moderates = about.is_host || about.is_open_network;
  setChildren(el("members"), members, (member) => memberRow(member, moderates), ({ id, name, address }) => [id, name, address, moderates]);
  members.forEach((member, at) => updateMember(el("members").children[at], member));

  const unbanned = requests.filter(({ id }) => bans.every((ban) => ban.id !== id));
  setChildren(el("requests"), unbanned, ({ id, name, state }) => {
    const answers = [button("Accept", name, () => ask("accept", { who: id }), "primary"), button("Reject", name, () => ask("reject", { name: id }))];
    return row(name, REQUEST[state], ...(state === "pending" ? answers : state === "removed" ? [banButton(id, name)] : []));
  });
  setChildren(el("bans"), bans, ({ id, name }) => {
    const advice = about.is_host ? " Send them the current invite." : "";
    const unban = () => ask("unban", { name: id }).then(() => setText(el("outcome"), `${name} can join again.${advice}`));
    return row(name, "banned", button("Unban", name, unban));
  });

  const strangers = nearby.filter((other) => members.every(({ address }) => address !== other.address));
  setChildren(el("nearby"), strangers, ({ name, address }) => {
    const pick = () => ask("accept", { who: address }).then(() => setText(el("outcome"), `Asked ${name}. You are linked once they accept you.`));
    return row(name, `${address} · on the open network`, button("Ask", name, pick));
  }, ({ name, address }) => [name, address]);

  const isAlone = moderates && members.length + requests.length + strangers.length === 1;
  setText(el("alone"), isAlone ? (about.is_host ? "Send the invite, and your friends appear here." : "Nobody else is here yet.") : "");
}

/**
 * @param {string} id
 * @param {string} name
 */
function banButton(id, name) {
  const question = `Ban ${name} for as long as this lasts? A room's invite is replaced too.`;
  return button("Ban", name, async () => (await agreed(question, "Ban")) && ask("ban", { name: id }), "danger");
}

/**
 * @param {Member} member
 * @param {boolean} moderates
 */
function memberRow({ id, name, address, route }, moderates) {
  const buttons = moderates && id ? [button("Kick", name, () => ask("kick", { name: id })), banButton(id, name)] : [];
  const made = row(name, [address, address === HOST && "host", route === "local" && "you"].filter(Boolean).join(" · "), ...buttons);
  const graph = document.createElementNS(SVG, "svg");
  Object.entries({ viewBox: `0 0 ${GRAPH_POINTS} 1`, preserveAspectRatio: "none", "aria-hidden": "true" })
    .forEach(([key, value]) => graph.setAttribute(key, value));
  graph.append(document.createElementNS(SVG, "polyline"));
  made.lastElementChild?.before(make("div", "route", ...(route === "local" ? [] : [graph]), make("span", "")));
  return made;
}

/**
 * @param {Element} line
 * @param {Member} member
 */
function updateMember(line, { route, rtt_ms, stalled, card }) {
  const [tags, meter] = [line.getElementsByClassName("tags")[0], line.getElementsByClassName("route")[0]];
  const time = `${Math.round(rtt_ms)} ms`;
  const words = { local: "Local", direct: `Direct, ${time}`, relayed: `Relayed — playable, ${time}` };
  setText(tags, card.ready ? "✓ ready" : "");
  setText(meter.getElementsByTagName("span")[0], stalled ? "Not answering" : words[route]);
  meter.className = `route ${stalled ? "bad" : { local: "", direct: "good", relayed: "warn" }[route]}`;

  const times = [...(roundTrips.get(line) ?? Array(GRAPH_POINTS).fill(rtt_ms)).slice(1), rtt_ms];
  roundTrips.set(line, times);
  const top = Math.max(20, ...times) * 1.25;
  meter.querySelector("polyline")?.setAttribute("points", times.map((ms, at) => `${at},${1 - ms / top}`).join(" "));
}

/**
 * @param {Room} room
 * @param {import("./api.js").Game[]} games
 * @param {Member | undefined} host
 */
function showGame({ progress, about }, games, host) {
  showGames(gameChoice, games, progress.game, "Choose a game");
  gameChoice.disabled = progress.playing || progress.serving;
  const theirs = host?.card.game;
  const differs = !about.is_host && theirs && theirs.toLowerCase() !== progress.game?.toLowerCase();
  const address = about.is_open_network ? "" : `If the game asks for an address, give ${HOST}.`;
  setText(el("room-game-hint"), differs ? `The host plays ${theirs}. Choose your own copy of it.` : address);
  setText(el("launch"), progress.playing ? "Stop game" : `Launch ${progress.game ?? "game"}`);
  el("launch").toggleAttribute("disabled", !progress.game);
  el("launch").className = progress.playing ? "" : "primary";
  setText(el("serve"), progress.serving ? "Stop server" : "Start server");
  el("serve").hidden = !(about.is_host && games.find(({ name }) => name === progress.game)?.has_server);
}

/**
 * @param {boolean} running
 * @param {boolean} server
 */
async function toggle(running, server) {
  if (!running) return ask("launch", { server });
  return (await agreed(`Stop the ${server ? "server" : "game"} at once? A match in progress ends.`, "Stop")) && ask("stop", { server });
}

onClick("launch", () => toggle(shown.progress.playing, false));
onClick("serve", () => toggle(shown.progress.serving, true));
onClick("leave", async () => {
  const { about, members, progress } = shown;
  const question = about.is_host ? "End the room for everyone?" : "Leave the room? Your game is closed too.";
  const matters = progress.playing || (about.is_host && members.length > 1);
  if (!matters || (await agreed(question, el("leave").textContent ?? ""))) await ask("leave");
});
onClick("copy", async () => {
  await navigator.clipboard.writeText(invite.value);
  setText(el("outcome"), shown.about.is_public ? "Invite copied." : "Invite copied. Send it only to your friends.");
});
onClick("reveal", () => {
  invite.type = invite.type === "password" ? "text" : "password";
  el("reveal").setAttribute("aria-pressed", String(invite.type === "text"));
});
onClick("rotate", async () => {
  await ask("rotate");
  setText(el("outcome"), "The old invite no longer works. Those who are here stay.");
});
approval.addEventListener("change", () => attempt(() => ask("approval", { on: approval.checked })));
gameChoice.addEventListener("change", () => {
  const game = gameChoice.value;
  // If it is refused, the list goes back to what is really chosen.
  if (game) attempt(() => ask("choose", { game }).finally(() => delete gameChoice.dataset.chosen));
});
