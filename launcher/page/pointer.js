// Makes one pointer gesture act on one control.
//
// An action can remove a row, and so move the next row's button under the pointer before the second click of a double
// click. A player who joins or leaves can do the same just before a single click.

/** Above the default double-click time of every desktop, and above the time to notice a change. */
const LOCK_MS = 800;
const CONTROLS = "button, summary, label:has([type=checkbox], [type=radio])";

/** @type {[number, number]} */
let position = [-1, -1];

/** @type {?Element} */
let hoveredControl = null;

/** @type {WeakMap<Element, number>} */
const unlockTimers = new WeakMap();

/** @returns {boolean} Whether the pointer is now over another control. */
function updateHoveredControl() {
  const previous = hoveredControl;
  hoveredControl = document.elementFromPoint(...position)?.closest(CONTROLS) ?? null;
  return hoveredControl !== previous;
}

/** @param {PointerEvent} event */
function trackPointer(event) {
  position = [event.clientX, event.clientY];
  updateHoveredControl();
}

/** Locks a control that a change of the page, and not a movement of the pointer, put under the pointer. */
function lockMovedControl() {
  if (!updateHoveredControl() || !hoveredControl) return;
  const control = hoveredControl;
  control.setAttribute("aria-disabled", "true");
  clearTimeout(unlockTimers.get(control));
  unlockTimers.set(control, setTimeout(() => control.removeAttribute("aria-disabled"), LOCK_MS));
}

/** @param {MouseEvent} event Its `detail` is the click's number within its gesture, or 0 from the keyboard. */
function filterClick(event) {
  const control = event.target instanceof Element ? event.target.closest(CONTROLS) : null;
  if (control && (event.detail > 1 || (event.detail === 1 && control.hasAttribute("aria-disabled")))) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

addEventListener("pointermove", trackPointer, true);
addEventListener("pointerdown", trackPointer, true);
addEventListener("scroll", updateHoveredControl, true);
addEventListener("click", filterClick, true);
new MutationObserver(lockMovedControl).observe(document.body, { subtree: true, childList: true, attributes: true });
