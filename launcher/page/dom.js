// Small helpers. Everything goes into the page as text, never as markup.

/** Fired on the document when something was done that the screen may not show yet. */
export const CHANGED = "vlan-changed";

/** @param {string} id */
export function el(id) {
  return typed(id, HTMLElement);
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function typed(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new TypeError(`no such element: ${id}`);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/**
 * Leaves equal text alone, which a screen reader would otherwise say again.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {WeakMap<Element, string>} */
const built = new WeakMap();

/**
 * Keeps each child whose data is unchanged, so that focus and selection stay where they are.
 * @template T
 * @param {Element} parent
 * @param {T[]} items
 * @param {(item: T) => Element} build
 * @param {(item: T) => unknown} identify What must be equal for a child to be kept.
 */
export function setChildren(parent, items, build, identify = (item) => item) {
  const wanted = items.map((item) => ({ item, key: JSON.stringify(identify(item)) }));
  const keys = new Set(wanted.map(({ key }) => key));
  [...parent.children].filter((child) => !keys.has(built.get(child) ?? "")).forEach((child) => child.remove());
  wanted.forEach(({ item, key }, at) => {
    const there = parent.children[at] ?? null;
    if (there && built.get(there) === key) return;
    const child = build(item);
    built.set(child, key);
    parent.insertBefore(child, there);
  });
  while (parent.children.length > items.length) parent.lastElementChild?.remove();
}

/**
 * Runs something that the player asked for, and shows why if it fails.
 * @param {() => unknown} work
 * @param {HTMLElement} where
 */
export async function attempt(work, where = el("problem")) {
  where.textContent = el("outcome").textContent = "";
  try {
    await work();
  } catch (error) {
    where.textContent = error instanceof Error ? error.message : String(error);
  }
  document.dispatchEvent(new Event(CHANGED));
}

/**
 * @param {string} id
 * @param {() => unknown} work
 */
export function onClick(id, work) {
  el(id).addEventListener("click", () => attempt(work));
}

/**
 * @param {string} text
 * @param {string} whom Completes the text for a screen reader.
 * @param {() => unknown} work
 */
export function button(text, whom, work, className = "") {
  const made = make("button", className, text);
  made.setAttribute("type", "button");
  made.setAttribute("aria-label", `${text} ${whom}`);
  made.addEventListener("click", () => attempt(work));
  return made;
}

/**
 * A line about a person or a room.
 * @param {string} name
 * @param {string} note
 * @param {Node[]} buttons
 */
export function row(name, note, ...buttons) {
  const letters = [...name];
  const avatar = make("span", "avatar", letters[0].toUpperCase());
  avatar.setAttribute("aria-hidden", "true");
  avatar.style.setProperty("--hue", String(letters.reduce((sum, letter) => sum + (letter.codePointAt(0) ?? 0) * 47, 0) % 360));
  const who = make("div", "who", make("strong", "", make("bdi", "", name)), make("span", "tags"), make("p", "hint", note));
  return make("li", "", avatar, who, make("div", "buttons", ...buttons));
}

/**
 * @param {string} question
 * @param {string} yes
 * @returns {Promise<boolean>}
 */
export function agreed(question, yes) {
  const dialog = typed("confirm", HTMLDialogElement);
  [el("question").textContent, el("agree").textContent, dialog.returnValue] = [question, yes, ""];
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}
