"""The real Nostr relay, except that it refuses the second event of each connection, as NIP-01 allows."""

import itertools
import json

from nostr_relay import web
from nostr_relay.cli import main

serve_client = web.start_client


async def start_client(storage, send, receive, *rest, **options):
    event_numbers = itertools.count(1)

    async def receive_allowed():
        kind, event, *_ = json.loads(message := await receive())
        if kind == "EVENT" and next(event_numbers) == 2:
            await send(json.dumps(["OK", event["id"], False, "rate-limited: slow down"]))
            return await receive_allowed()
        return message

    await serve_client(storage, send, receive_allowed, *rest, **options)


web.start_client = start_client
main()
