// The control API. Its shapes are those of `control/view.rs`.

/**
 * @typedef {{ title: ?string, game: ?string, teams: ?number, ready: boolean }} Card
 * @typedef {{ id: ?string, name: string, address: string, route: "local" | "direct" | "relayed", rtt_ms: number,
 *   stalled: boolean, card: Card }} Member
 * @typedef {{ id: string, name: string, state: "pending" | "admitted" | "rejected" | "removed" }} Request
 * @typedef {{ transport: string, local: string, remote: ?string, listening: boolean }} Socket
 * @typedef {{ name: string, program: string, folder: ?string, has_server: boolean,
 *   teams: ?{ least: number, most: number, called: ?string } }} Game
 *
 * @typedef {object} Room
 * @property {?string} invite
 * @property {string} address
 * @property {?string} server
 * @property {boolean} approval
 * @property {Member[]} members
 * @property {string[][]} doing
 * @property {Request[]} requests
 * @property {{ id: string, name: string }[]} bans
 * @property {{ name: string, address: string }[]} nearby
 * @property {string[]} warnings
 * @property {{ is_host: boolean, is_public: boolean, is_open_network: boolean, reach: ?string }} about
 * @property {{ game: ?string, playing: boolean, serving: boolean, notices: [number, string][] }} progress
 * @property {{ links: { address: string, loss_percent: number, buffered_bytes: number }[],
 *   processes: { program: ?string, sockets: Socket[] }[] }} details
 *
 * @typedef {object} Screen
 * @property {string} name
 * @property {?string} game
 * @property {string} place
 * @property {?string} server
 * @property {{ relay_only: boolean, show_email: boolean, public: boolean, approval: boolean }} privacy
 * @property {Game[]} games
 * @property {string[]} problems
 * @property {string} profiles_folder
 * @property {{ step: ?string, outcome: ?string, failed: boolean, serial: number }} news
 * @property {boolean} ends_with_room
 * @property {?Room} room
 */

/** The program has ended, or is not the one that opened this page. */
export class Gone extends Error {}

/**
 * Moves the token out of the address bar, where a screenshot would show it.
 * @returns {boolean} Whether the program holds an invite for this page.
 */
export function takeAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  sessionStorage.setItem("token", given.get("token") ?? sessionStorage.getItem("token") ?? "");
  history.replaceState(null, "", "/");
  return given.has("invite");
}

/**
 * @template T
 * @param {string} action
 * @param {object} fields
 * @returns {Promise<T>}
 */
export async function ask(action, fields = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}`, "Content-Type": "application/json" };
  // A choice must be stored even if the page is reloaded or closed at once.
  const [body, keepalive] = [JSON.stringify({ action, ...fields }), action === "set_privacy"];
  const response = await fetch("/api", { method: "POST", headers, body, keepalive }).catch(() => {
    throw new Gone("You can close this page. Start vlan again to play.");
  });
  if (response.status === 401) throw new Gone("This address lacks its key. Start vlan again to get a new page.");
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
