"""Reading a gateway's feed, and what must hold of any feed."""

from collections import defaultdict
from urllib.parse import urlencode


def page(gateway, after="", route="feed", **query):
    path = f"/v1/{route}?{urlencode({'after': after, **query})}"
    return gateway.call(path, gateway.token("verifier", "vendor"))


def drain(gateways, after="", **query):
    """Read from each gateway in turn until a page is empty. Give the events and the cursor."""
    events, turn = [], 0
    while True:
        reply = page(gateways[turn % len(gateways)], after, **query)
        assert reply.status == 200, reply.body
        if not reply.body["events"]:
            return events, reply.body["cursor"]
        events, after, turn = events + reply.body["events"], reply.body["cursor"], turn + 1


def by_user(events):
    """Each user's events, as a signature's id, a triplet's ids or `withdrawn`."""
    stories = defaultdict(list)
    for event in events:
        data = event["data"]
        ids = [one["signature_id"] for one in data.get("signatures", ())]
        stories[event["user_id"]].append(data.get("signature_id") or ids or event["kind"])
    return dict(stories)


def standing_triplets(events):
    """Follow a feed as a verifier does, checking that each signature meets the triplet it names."""
    triplets = {}
    for event in events:
        user_id, data = event["user_id"], event["data"]
        if event["kind"] == "signature":
            assert data["triplet_version"] == triplets.get(user_id, {}).get("version")
        elif event["kind"] == "triplet":
            assert data["version"] > triplets.get(user_id, {}).get("version", 0)
            triplets[user_id] = data
        else:
            triplets.pop(user_id, None)
    return triplets
