// Asks for the screen again and again, and shows the part that fits it.

import { Gone, ask, takeAddress } from "./api.js";
import { CHANGED, agreed, el, make, onClick, setChildren, setText, typed } from "./dom.js";
import { openPicker } from "./games.js";
import { offerInvite, showHome, startHome } from "./home.js";
import "./pointer.js";
import { showRoom } from "./room.js";

const POLL_MS = 500;
const STAGES = ["stopped", "busy", "home", "room"];

/** @type {?import("./api.js").Screen} */
let last = null;
let stage = "";
let requestCount = 0;
let shownRequest = 0;
let hasOfferedInvite = false;

/** @param {string} next */
function setStage(next) {
  if (stage === next) return false;
  STAGES.forEach((id) => (el(id).hidden = id !== next));
  el("problem").textContent = el("outcome").textContent = "";
  el("quit").hidden = next === "stopped";
  if (stage) el(next).querySelector("h1")?.focus();
  if (stage === "busy") el("sign-in-step").hidden = true;
  stage = next;
  return true;
}

/** @param {import("./api.js").Screen} screen */
function show(screen) {
  const { room, news } = screen;
  if (!last) startHome(screen);
  const moved = setStage(room ? "room" : news.step ? "busy" : "home");
  if (room) showRoom(room, screen.games);
  else if (news.step) setText(el("step"), news.step);
  else showHome(screen);
  if (stage === "home" && news.outcome && (moved || news.serial !== last?.news.serial)) {
    setText(el(news.failed ? "problem" : "outcome"), news.outcome);
  }
  setChildren(el("profile-problems"), screen.problems, (text) => make("p", "banner warn", text));
  const waiting = room?.requests.filter(({ state }) => state === "pending").length;
  document.title = room ? `${waiting ? `(${waiting}) ` : ""}${el("title").textContent} · vlan` : "vlan";
  last = screen;
}

/** Gets the screen and shows it, unless the response to a later request came first. */
async function refresh() {
  const number = ++requestCount;
  /** @type {import("./api.js").Screen} */
  const screen = await ask("screen");
  if (number > shownRequest) show(screen);
  shownRequest = Math.max(shownRequest, number);
  return screen;
}

function readAddress() {
  hasOfferedInvite = takeAddress();
  el("problem").textContent = "";
  document.dispatchEvent(new Event(CHANGED));
}

/** @returns {Promise<?string>} The invite of the link that has just opened this page. */
async function takeOfferedInvite() {
  if (!hasOfferedInvite) return null;
  hasOfferedInvite = false;
  return ask("take_invite");
}

/** @returns {Promise<unknown>} */
function pause() {
  const cancel = new AbortController();
  return new Promise((resolve) => {
    setTimeout(resolve, POLL_MS);
    document.addEventListener(CHANGED, resolve, { signal: cancel.signal });
  }).finally(() => cancel.abort());
}

onClick("cancel", () => ask("leave"));
onClick("quit", async () => {
  // It may end before it has answered.
  if (!last?.room || (await agreed("Quit vlan, and leave the room?", "Quit"))) await ask("quit").catch(() => {});
});
for (const pick of document.querySelectorAll("[data-pick]")) {
  const select = typed(pick.getAttribute("data-pick") ?? "", HTMLSelectElement);
  pick.addEventListener("click", () => openPicker(`Your own game profiles go in ${last?.profiles_folder}.`, select, refresh));
}
addEventListener("hashchange", readAddress);

for (readAddress(); ; await pause()) {
  try {
    const invite = await takeOfferedInvite();
    if (invite) offerInvite(invite);
    const screen = await refresh();
    const next = screen.ends_with_room ? "Then open the link again." : "The new invite will then be ready for you.";
    if (invite && screen.room) setText(el("outcome"), `Leave this room first. ${next}`);
  } catch (error) {
    if (!(error instanceof Gone)) throw error;
    setStage("stopped");
    setText(el("stopped-why"), error.message);
  }
}
