from inkgate_schemas import topics
from tests.browser import Pad, chromium, running_pad


def test_given_a_broker_the_pad_signs_enrols_and_forgets_there(cluster):
    where = ["--broker", cluster.broker, "--prefix", cluster.prefix]
    cluster.worker().wait_until_ready()
    with chromium() as browser, running_pad(*where, "--user", "u17") as server:
        pad = Pad(browser, server.url)
        pad.enrol()
        pad.forget()
    assert [verdict["user_id"] for verdict in cluster.events(topics.QUALITY)] == ["u17"] * 3
    assert cluster.events(topics.ENROL_READY)[-1] is None
