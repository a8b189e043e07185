import pytest

from gateway.measures import disagreements
from tests.support.rollouts import decided, measures, share, start


@pytest.fixture
def operator(desk):
    return start(desk, "shadow", ask=False).client("alice", "operator")


def tell(client, request, decision, **more):
    return client.post(f"/v1/requests/{request.id}/outcome", json={"decision": decision} | more)


def test_outcomes_of_a_silent_trial_are_evidence(desk, operator):
    right, wrong, edited = (desk.propose() for _ in range(3))
    assert not desk.notices()
    for _ in range(2):
        assert tell(operator, right, "approve").json() == {
            "id": right.id,
            "would_run": True,
            "wrong": False,
            "sample": True,
        }
        assert tell(operator, wrong, "reject", reason="Not ours.").json()["wrong"]
        assert tell(operator, edited, "edit", payload={"body": "It is lost.\n"}).json()["wrong"]
    assert (share(desk, "false_action"), share(desk, "approval_rejection")) == ((2, 3), (1, 3))
    found = desk.read(disagreements.of, desk.stored(edited))
    assert (found.proposed, found.instead) == (edited.payload, edited.payload | {"body": "It is lost.\n"})
    assert tell(operator, wrong, "approve").status_code == 409
    assert operator.get("/v1/report").json()["actions"]["send-reply"]["false_action"]["count"] == 2


def test_neither_an_agent_nor_another_tenant_judges(desk, operator):
    request, rival = desk.propose(), desk.client("dan", "operator")
    for client, status in ((desk.client(), 401), (desk.client("helpdesk"), 403), (rival, 404)):
        assert tell(client, request, "approve").status_code == status
        assert client.post(f"/v1/requests/{request.id}/flag", json={"reason": "No."}).status_code == status
    assert rival.get("/v1/report").json()["actions"] == {}
    assert share(desk, "false_action") == (0, 0)


def test_an_operator_of_other_mailboxes_neither_judges_nor_flags(desk):
    desk.config["people"]["bob"] |= {"roles": ["operator"], "mailboxes": ["payroll"]}
    operator = start(desk, "shadow", ask=False).client("bob", "operator")
    assert tell(operator, request := desk.propose(), "reject").status_code == 403
    assert operator.post(f"/v1/requests/{request.id}/flag", json={"reason": "No."}).status_code == 403
    assert (share(desk, "false_action"), measures(desk).complaints) == ((0, 0), 0)


def test_the_maker_cannot_vouch_where_a_checker_is_needed(desk):
    desk.config["agents"]["helpdesk"]["operator"] = "alice"
    operator = start(desk, "shadow", ask=False, quorum=2).client("alice", "operator")
    assert tell(operator, request := desk.propose(), "approve").status_code == 403
    assert tell(operator, request, "reject").status_code == 200


def test_what_was_asked_takes_a_flag_and_no_outcome(desk):
    operator = start(desk, "shadow").client("alice", "operator")
    for request in (desk.propose(), approved := decided(desk)):
        assert tell(operator, request, "approve").status_code == 409
    assert operator.post(f"/v1/requests/{approved.id}/flag", json={"reason": "Wrong order."}).json()["wrong"]
    assert share(desk, "false_action") == (1, 1)


def test_a_complaint_becomes_a_sample_when_its_outcome_comes(desk, operator):
    request = desk.propose()
    assert not operator.post(f"/v1/requests/{request.id}/flag", json={"reason": "Rude."}).json()["sample"]
    assert (share(desk, "false_action"), measures(desk).complaints) == ((0, 0), 1)
    assert tell(operator, request, "reject").json()["sample"]
    assert share(desk, "false_action") == (1, 1)


@pytest.mark.parametrize(
    ("decision", "more"),
    [("maybe", {}), ("approve", {"payload": {}}), ("edit", {"payload": {"bdy": "x"}}), ("reject", {"reason": "\0"})],
)
def test_bad_input_records_nothing(desk, operator, decision, more):
    assert tell(operator, desk.propose(), decision, **more).status_code == 422
    assert share(desk, "false_action") == (0, 0)
