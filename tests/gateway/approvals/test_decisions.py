def test_an_approval_runs_the_request_once(desk):
    request = desk.start().propose()
    assert desk.ran(request) == []
    desk.answer(desk.ask(request))
    desk.answer(desk.ask(request))
    assert (desk.state(request), len(desk.ran(request))) == ("succeeded", 1)
    assert desk.client("helpdesk").get(f"/v1/requests/{request.id}").json()["state"] == "succeeded"
