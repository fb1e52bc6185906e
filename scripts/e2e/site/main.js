// What the tests and the benchmark call in a page.

import * as vlan from "./node_modules/vlan-web/vlan.js";
import * as emulator from "./emulator.js";
import * as traffic from "./traffic.js";
import * as work from "./work.js";

// Taken before a test slows it down.
const setRealTimeout = globalThis.setRealTimeout ?? setTimeout;
const notices = [];

Object.assign(globalThis, emulator, traffic, {
  vlan,
  work,
  notices,
  onNotice: (text) => notices.push(text),
  ready: vlan.default(),
  within(seconds, promise) {
    const late = new Promise((_, fail) => setRealTimeout(() => fail(new Error(`late: ${notices}`)), seconds * 1000));
    return Promise.race([promise, late]);
  },
});

// For a browser that nothing drives: the address holds a script, and the console gets its result.
const script = new URLSearchParams(location.hash.slice(1)).get("script");
if (script) {
  await globalThis.ready;
  console.log("result", await eval(`(async () => { ${script} })()`).catch(String));
}
