"""The real Nostr relay, except that it closes the first subscription, as NIP-01 allows at any time."""

import json
import sys

from nostr_relay import web
from nostr_relay.cli import main

serve_client = web.start_client
subscriptions = []


async def start_client(storage, send, receive, *rest, **options):
    async def screened():
        kind, name, *_ = json.loads(message := await receive())
        if kind == "REQ":
            subscriptions.append(name)
            print(f"subscription {len(subscriptions)}", file=sys.stderr, flush=True)
            if len(subscriptions) == 1:
                await send(json.dumps(["CLOSED", name, "error: shutting down an idle subscription"]))
                return await screened()
        return message

    await serve_client(storage, send, screened, *rest, **options)


web.start_client = start_client
main()
