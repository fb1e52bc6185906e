// Hosting, joining, browsing and finding an opponent.

import { ask } from "./api.js";
import { attempt, button, el, onClick, row, setChildren, setText, typed } from "./dom.js";
import { showGames } from "./games.js";

/** @typedef {{ title: string, game: ?string, host: string, members: number, capacity: number, approval: boolean }} Listed */

/** @type {Record<string, string>} */
const WHO_LEARNS = {
  network: "Nobody else is contacted. The invite works only on your own Wi-Fi or cable network.",
  internet: "Friends and public helper servers learn your Internet address. The servers cannot read anything.",
  server: "Friends and your server learn your Internet address. The server cannot read your game.",
  berrry: "Everyone needs an account. Berrry learns your address, and shows your e-mail to whoever has the invite.",
};
const WHO_LEARNS_IF_HIDDEN = "Only a vlan server can hide your address. It learns your Internet address; other players do not.";
const PRIVACY_CHECKBOXES = /** @type {const} */ (["relay_only", "show_email", "approval"]);
const FIRST_WORDS = ["Molten", "Velvet", "Turbo", "Cosmic", "Rusty", "Neon", "Frozen", "Sneaky"];
const LAST_WORDS = ["Moon", "Badger", "Basement", "Comet", "Dungeon", "Noodle", "Modem", "Lagoon"];

const form = typed("entry", HTMLFormElement);
const tabs = /** @type {HTMLInputElement[]} */ ([...document.getElementsByName("tab")]);
const tab = () => tabs.find((each) => each.checked)?.value ?? "";

/** @type {import("./api.js").Game[]} */
let games = [];

/** @type {Partial<import("./api.js").Screen["privacy"]>} The stored choices, as last shown. */
let shownPrivacy = {};

/** @param {string} name */
function field(name) {
  return /** @type {HTMLInputElement & HTMLSelectElement} */ (form.elements.namedItem(name));
}

/** @param {import("./api.js").Screen} screen */
export function startHome({ name, place, server }) {
  const pick = (/** @type {string[]} */ words) => words[Math.floor(Math.random() * words.length)];
  const values = { player: name, place, server: server ?? "", room: `${pick(FIRST_WORDS)} ${pick(LAST_WORDS)}` };
  Object.entries(values).forEach(([key, value]) => (field(key).value = value));
}

/** @param {string} invite */
export function offerInvite(invite) {
  field("invite").value = invite;
  tabs.forEach((each) => (each.checked = each.value === "join"));
}

/** @param {import("./api.js").Screen} screen */
export function showHome(screen) {
  games = screen.games;
  showGames(field("game"), games, screen.game, "Any game; we start it ourselves");
  showPrivacy(screen.privacy);
  arrange();
}

/**
 * Sets only the controls whose stored value changed, so that a choice on its way to the program stays.
 * @param {import("./api.js").Screen["privacy"]} privacy
 */
function showPrivacy(privacy) {
  for (const name of PRIVACY_CHECKBOXES) {
    if (privacy[name] !== shownPrivacy[name]) field(name).checked = privacy[name];
  }
  if (privacy.public !== shownPrivacy.public) field("kind").value = privacy.public ? "public" : "private";
  shownPrivacy = privacy;
}

/** @param {Event} event */
function storePrivacy({ target }) {
  if (!(target instanceof HTMLInputElement)) return;
  const { name, checked, value } = target;
  if (name === "kind") attempt(() => ask("set_privacy", { public: value === "public" }));
  else if (PRIVACY_CHECKBOXES.some((each) => each === name)) attempt(() => ask("set_privacy", { [name]: checked }));
}

/**
 * A hidden field is disabled too, so that it is neither required nor the form's default button.
 * @param {HTMLElement} part
 * @param {boolean} shown
 */
function offer(part, shown) {
  part.hidden = !shown;
  for (const control of [part, ...part.querySelectorAll("input, select, textarea, button")]) {
    if (control.matches("input, select, textarea, button")) control.toggleAttribute("disabled", control.closest("[hidden]") !== null);
  }
}

function arrange() {
  const [place, hosting] = [field("place").value, tab() === "host"];
  const onServer = hosting && ["server", "berrry"].includes(place);
  const game = games.find(({ name }) => name === field("game").value);
  form.querySelectorAll("[data-tabs]").forEach((part) => part instanceof HTMLElement && offer(part, Boolean(part.dataset.tabs?.includes(tab()))));
  offer(el("server-field"), onServer || ["browse", "find"].includes(tab()));
  offer(el("kind-field"), onServer);
  offer(el("approval-field"), field("kind").value === "public");
  offer(el("host-token-field"), (hosting && place === "server") || tab() === "find");
  offer(el("teams-field"), Boolean(game?.teams));
  setText(el("who-learns"), field("relay_only").checked ? WHO_LEARNS_IF_HIDDEN : (WHO_LEARNS[place] ?? ""));
  setText(el("home-game-hint"), game ? (game.folder ?? `Pick ${game.program} once, so that vlan knows where it is.`) : "");
  const { least, most, called } = game?.teams ?? { least: 0, most: 0, called: null };
  setText(el("teams-called"), called ?? "Teams");
  const counts = Array.from({ length: most - least + 1 }, (_, more) => String(least + more));
  setChildren(field("teams"), counts, (count) => new Option(count));
}

function who() {
  const [relay_only, show_email] = [field("relay_only").checked, field("show_email").checked];
  return { name: field("player").value, server: field("server").value, relay_only, show_email };
}

function host() {
  return ask("host", {
    ...who(),
    title: field("room").value,
    game: field("game").value || null,
    teams: Number(field("teams").value) || null,
    place: field("place").value,
    public: !el("kind-field").hidden && field("kind").value === "public",
    approval: field("approval").checked,
    host_token: field("host_token").value,
  });
}

function find() {
  const [game, region, host_token, oidc_token] = ["game", "region", "host_token", "oidc_token"].map((name) => field(name).value);
  return ask("find", { ...who(), game: game || null, region, host_token, oidc_token });
}

async function listRooms() {
  el("rooms").replaceChildren();
  el("rooms-hint").textContent = "Looking…";
  /** @type {{ invite: string, room: Listed }[]} */
  const rooms = await ask("rooms", { server: field("server").value }).finally(() => (el("rooms-hint").textContent = ""));
  el("rooms-hint").textContent = rooms.length ? "A host who lets you in learns your Internet address, unless you hide it." : "No public room is open.";
  setChildren(el("rooms"), rooms, ({ invite, room }) => {
    const facts = [room.game, `hosted by ${room.host}`, `${room.members} of ${room.capacity}`].filter(Boolean);
    const join = button(room.approval ? "Ask to join" : "Join", room.title, () => ask("join", { ...who(), invite }), "primary");
    return row(room.title, facts.join(" · "), join);
  });
}

/** @type {Record<string, () => Promise<unknown>>} */
const SUBMIT = {
  create: host,
  join: () => ask("join", { ...who(), invite: field("invite").value }),
  find,
  "list-rooms": listRooms,
  "join-open": () => ask("join", { ...who(), channel: field("channel").value }),
};

el("home").addEventListener("change", arrange);
form.addEventListener("change", storePrivacy);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(SUBMIT[event.submitter?.id ?? "create"]);
});

onClick("sign-in", async () => {
  const token = field("berrry_token").value.trim() || null;
  /** @type {string} */
  const answer = await ask("sign_in", { server: field("berrry").value || field("server").value, token });
  field("berrry_token").value = "";
  if (token) el("outcome").textContent = answer;
  else [typed("sign-in-page", HTMLAnchorElement).href, el("sign-in-step").hidden] = [answer, false];
});

onClick("take-links", async () => {
  await ask("take_links");
  el("outcome").textContent = "Links that start with vlan: now open here.";
});
