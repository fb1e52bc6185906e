"""Pages that use the web package, as it is installed from its tarball."""

import shutil
import subprocess
import sys
from pathlib import Path

from browser import script
from world import ROOT, SERVER

TARBALL = ROOT / "target/web/vlan-web.tgz"
SITE = f"http://{SERVER}:8000/"


def install(folder):
    """Makes a site of `folder`, and returns the package's place in it."""
    shutil.copytree(Path(__file__).parent / "site", folder)
    (folder / "package.json").write_text('{"type": "module"}')
    subprocess.run(["npm", "install", "--offline", "--silent", "--no-audit", TARBALL], cwd=folder, check=True)
    return folder / "node_modules/vlan-web"


def serve(world, site):
    """From another origin than the room's server, as an emulator's own site is."""
    world.service(8000, sys.executable, "-m", "http.server", "--bind", SERVER, "--directory", site, 8000)


class Tab:
    """Chromium in one home. Its scripts see the package as `vlan`, and what `site/main.js` offers."""

    def __init__(self, playwright, world, home, url=SITE, prepare=None):
        self.problems, launcher = [], world.folder / f"chromium{home}"
        script(launcher, f'exec ip netns exec {world.prefix}-{home} {shutil.which("chromium")} "$@"')
        self.browser = playwright.chromium.launch(executable_path=launcher)
        self.page = self.browser.new_page()
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on(
            "console", lambda message: "vlan has stopped" in message.text and self.problems.append(message.text)
        )
        prepare and prepare(self.page)
        self.page.goto(url)

    def run(self, code, seconds=60, **values):
        """The body of an async function. What it assigns without declaring stays for later calls."""
        work = f"(async () => {{ await ready; {code} }})()"
        return self.page.evaluate(f"({{{','.join(values)}}}) => within({seconds}, {work})", values)

    def host(self, name, server, **options):
        options |= {"name": name, "server": server}
        return self.run("member = await vlan.host({...options, onNotice}); return member.invite()", options=options)

    def join(self, name, invite, **options):
        options |= {"name": name}
        self.run("member = await vlan.join(invite, {...options, onNotice})", invite=invite, options=options)

    def fails(self, code, **values):
        return self.run(f"try {{ await {code} }} catch (error) {{ return error.message }}", **values)

    def routes(self):
        return {member["name"]: member["route"] for member in self.run("return member.status()")["members"]}

    def close(self):
        self.browser.close()
        assert self.problems == []
