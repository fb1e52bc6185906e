"""Real Chromium in a player's home, on that player's page."""

import os
import shutil
import subprocess

from playwright.sync_api import expect

from world import ROOT, eventually

SHOTS = ROOT / "target/e2e/page"
AXE = ROOT / "scripts/lint/node_modules/axe-core/axe.min.js"

expect.set_options(timeout=60_000)


class Desk:
    """A player who has started vlan with no arguments, as a double click does."""

    def __init__(self, playwright, player, env=None):
        self.player, self.problems, self.requests = player, [], []
        # The browser that vlan starts only notes what it was asked to show.
        tools = player.world.folder / f"{player.name}-tools"
        script(tools / "xdg-open", f'echo "$1" >{tools}/opened')
        script(
            tools / "chromium",
            f'exec ip netns exec {player.world.prefix}-{player.home} {shutil.which("chromium")} "$@"',
        )
        self.env = {"PATH": f"{tools}:{os.environ['PATH']}"} | (env or {})
        self.opened = tools / "opened"
        player.member = player.vlan(env=self.env)
        self.address = self.last_opened()

        self.browser = playwright.chromium.launch(executable_path=tools / "chromium")
        self.page = self.browser.new_page(
            viewport={"width": 900, "height": 720}, permissions=["clipboard-read", "clipboard-write"]
        )
        self.page.set_default_timeout(60_000)
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(self.address)
        self.sees("One LAN party")
        self.page.get_by_label("Your name").fill(player.name)

    def last_opened(self):
        address = eventually(
            lambda: self.opened.exists() and self.opened.read_text().strip(), "a browser to be started"
        )
        self.opened.unlink()
        return address

    def press(self, name):
        """By keyboard, and by the name that a screen reader would say."""
        self.page.get_by_role("button", name=name, exact=True).and_(self.page.locator(":enabled")).press("Enter")

    def confirm(self, name):
        self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True).press("Enter")

    def choose(self, name):
        self.page.get_by_role("radio", name=name, exact=True).press("Space")

    def fill(self, name, text):
        self.page.get_by_role("textbox", name=name, exact=True).fill(text)

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def pick(self, program):
        self.press("Pick an .exe…")
        expect(self.page.get_by_label("Folder or program")).not_to_have_value("")
        self.fill("Folder or program", f' "{program.parent}" ')
        self.press("Open")
        self.sees(program.name)
        self.look("picker")
        self.press(program.name)
        expect(self.page.get_by_role("dialog")).to_be_hidden()

    def copied_invite(self):
        self.press("Copy invite")
        self.sees("Invite copied")
        return self.page.evaluate("navigator.clipboard.readText()")

    def look(self, name):
        """Keeps screenshots, and checks the page for accessibility in both themes, wide and narrow."""
        self.page.evaluate(f"globalThis.axe || (() => {{ {AXE.read_text()} }})()")
        for scheme, width in [("light", 320), ("dark", 900)]:
            self.page.emulate_media(color_scheme=scheme)
            self.page.set_viewport_size({"width": width, "height": 720})
            self.page.screenshot(path=SHOTS / f"{name}-{scheme}.png", full_page=True)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width, name
            faults = self.page.evaluate("axe.run({preload: false})")["violations"]
            assert [(name, fault["id"], fault["nodes"][0]["html"]) for fault in faults] == []

    def close(self):
        self.browser.close()
        assert self.problems == []
        assert all(url.startswith(self.address.split("#")[0]) for url in self.requests)


class Display:
    """A screen for a game, and its keyboard."""

    def __init__(self, world):
        xvfb = world.start("public", "Xvfb", "-noreset", "-displayfd", 1, "-screen", 0, "800x600x24")
        self.env = {"DISPLAY": ":" + xvfb.expect(r"(?m)^(\d+)\n")[1]}

    def type(self, *keys):
        strokes = [word for key in keys for word in ["sleep", "0.8", "keydown", key, "sleep", "0.15", "keyup", key]]
        subprocess.run(
            ["xdotool", "sleep", "2", "mousemove", "700", "300", "sleep", "1", *strokes],
            env=os.environ | self.env,
            check=True,
        )


def double_click(page, name):
    """Clicks the button `name`, and makes the gesture's second click once the page has removed that button."""
    button = page.get_by_role("button", name=name, exact=True)
    button.click()
    button.wait_for(state="detached")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def script(path, line):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
