// Choosing a game, and finding its program.

import { ask } from "./api.js";
import { attempt, el, make, setChildren, typed } from "./dom.js";

/** @typedef {{ name: string, path: string, is_program: boolean }} Entry */

const picker = typed("picker", HTMLDialogElement);
const path = typed("path", HTMLInputElement);

/** @type {(program: string) => Promise<unknown>} */
let onPick;

/**
 * @param {HTMLSelectElement} select
 * @param {import("./api.js").Game[]} games
 * @param {?string} chosen
 * @param {string} none
 */
export function showGames(select, games, chosen, none) {
  const options = games.map(({ name, folder }) => [folder ? name : `${name} (not found yet)`, name]);
  setChildren(select, [[none, ""], ...options], ([text, value]) => new Option(text, value));
  // A list that is open must not jump back while the player moves through it.
  if (select.dataset.chosen !== (chosen ?? "") || select.selectedIndex < 0) select.value = select.dataset.chosen = chosen ?? "";
}

/**
 * @param {string} hint
 * @param {HTMLSelectElement} select Shows the picked game before the dialog closes.
 * @param {() => Promise<unknown>} refresh Gets the screen and shows it.
 */
export function openPicker(hint, select, refresh) {
  onPick = async (program) => {
    await ask("pick", { program, selected: select.value || null });
    // The stored choice may be unchanged while the list shows another game.
    delete select.dataset.chosen;
    await refresh();
  };
  el("picker-hint").textContent = hint;
  picker.showModal();
  return visit(path.value.replace(/[^/\\]*\.exe\W*$/i, ""), false);
}

/**
 * @param {string} target
 * @param {boolean} isProgram
 */
function visit(target, isProgram) {
  return attempt(async () => {
    if (isProgram) return onPick(target).then(() => picker.close());
    /** @type {{ path: string, parent: ?string, entries: Entry[], cut: boolean }} */
    const folder = await ask("browse", { folder: target });
    const up = folder.parent === null ? [] : [{ name: "..", path: folder.parent, is_program: false }];
    const hadFocus = el("files").contains(document.activeElement);
    path.value = folder.path;
    el("files").replaceChildren(...[...up, ...folder.entries].map(entryRow));
    if (hadFocus) el("files").querySelector("button")?.focus();
    if (folder.cut) throw new Error("This folder is too large to list whole. Type the program's path.");
  }, el("picker-problem"));
}

/** @param {Entry} entry */
function entryRow({ name, path: target, is_program }) {
  const open = make("button", is_program ? "program" : "", name === ".." ? "↑ Up one folder" : is_program ? name : `${name}/`);
  open.addEventListener("click", () => visit(target, is_program));
  return make("li", "", open);
}

el("close-picker").addEventListener("click", () => picker.close());
el("path-form").addEventListener("submit", (event) => {
  event.preventDefault();
  visit(path.value, /\.exe\W*$/i.test(path.value));
});
