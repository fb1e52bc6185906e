// Hosts a room on the server that the page came from, or follows the invite in its address.

import "./pointer.js";
import init, { host, join, newIdentity } from "./vlan.js";

const CHAT_PORT = 7760;
const MAX_LINES = 200;

const invite = location.hash.startsWith("#room=") ? location.href : undefined;
const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @param {unknown} news */
function say(news) {
  const [log, line] = [field("log"), document.createElement("p")];
  line.textContent = news instanceof Error ? news.message : String(news);
  log.prepend(line);
  log.children[MAX_LINES]?.remove();
}

/** @param {import("./vlan.js").Member} member */
async function show(member) {
  const status = await member.status();
  const rows = status.members.map(({ id, name, address, route }) => {
    const row = document.createElement("li");
    row.textContent = `${name}, ${address}, ${route === "local" ? "you" : route}`;
    if (status.is_host && id) {
      const kick = row.appendChild(document.createElement("button"));
      kick.textContent = `Remove ${name}`;
      kick.onclick = () => member.kick(id).catch(say);
    }
    return row;
  });
  field("members").replaceChildren(...rows);
  field("invitation").hidden = !status.is_host;
  field("invite").value = status.is_host ? await member.invite() : "";
}

/** @param {import("./vlan.js").Member} member */
async function chat(member) {
  const socket = await member.bindUdp(CHAT_PORT);
  field("chat").onsubmit = (event) => {
    event.preventDefault();
    socket.send(new TextEncoder().encode(field("message").value), `255.255.255.255:${CHAT_PORT}`).catch(say);
    field("message").value = "";
  };
  for (;;) {
    const { bytes, from } = await socket.receive();
    const sender = (await member.status()).members.find(({ address }) => from.startsWith(`${address}:`));
    say(`${sender?.name ?? from}: ${new TextDecoder().decode(bytes.subarray(0, 1000))}`);
  }
}

async function enter() {
  /** @type {import("./vlan.js").Member | undefined} */
  let member;
  // Each tab is a player of its own, and stays the same one when it is reloaded.
  sessionStorage.identity ??= newIdentity();
  const options = {
    name: field("name").value,
    identity: sessionStorage.identity,
    relayOnly: field("hide").checked,
    onNotice(/** @type {string} */ text) {
      say(text);
      if (member) show(member).catch(say);
    },
  };
  const server = new URL(".", location.href).href;
  const entered = (member = await (invite ? join(invite, options) : host({ ...options, server })));
  field("leave").onclick = onpagehide = () => entered.leave();
  await show(entered);
  [field("enter").hidden, field("room").hidden] = [true, false];
  // It fails when the room ends, which is told below.
  chat(entered).catch(() => {});
  say(await entered.ended());
}

field("enter").onsubmit = async (event) => {
  event.preventDefault();
  field("go").disabled = true;
  await enter().catch(say);
  [field("enter").hidden, field("room").hidden, field("go").disabled] = [false, true, false];
};
field("hide").checked = localStorage.getItem("relayOnly") === "true";
field("hide").onchange = () => localStorage.setItem("relayOnly", String(field("hide").checked));
onhashchange = () => location.reload();
if (invite) field("go").textContent = "Join the room";
await init().then(() => (field("go").disabled = false), say);
