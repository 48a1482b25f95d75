from playwright.sync_api import expect

from inkgate_schemas import topics
from inkgate_schemas.reasons import MESSAGES, Reason
from tests.browser import SIGNER, Pad, chromium, running_pad


def test_given_a_broker_the_pad_is_a_till_and_a_verifier(cluster):
    where = ["--broker", cluster.broker, "--prefix", cluster.prefix]
    with chromium() as browser, running_pad(*where, "--user", "u17") as address:
        cluster.worker().wait_until_ready()
        pad = Pad(browser, address)
        assert pad.done() == "Please sign again"
        assert pad.text("message") == MESSAGES[Reason.EMPTY]
        for take in range(3):
            assert pad.sign(SIGNER.sign(0, take)) == "Accepted"
        expect(pad.page.locator("#triplet-note")).to_contain_text("Version", timeout=30_000)
        assert pad.inked("#triplet canvas") == [True] * 3
        pad.forget()
    assert [verdict["user_id"] for verdict in cluster.events(topics.QUALITY)] == ["u17"] * 4
    assert cluster.events(topics.ENROL_READY)[-1] is None
