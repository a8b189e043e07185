from gateway.rehearsal.phone import reply_to


def test_a_signed_reply_sends_once_and_a_spoofed_one_does_nothing(live):
    request = live.start().propose()
    ask = live.ask(request)
    assert live.deliver(reply_to(ask, "Approve")) == 550
    assert live.state(request) == "pending"

    approval = live.provider.answer(ask, "Approve")
    assert [live.deliver(approval), live.deliver(approval)] == [250, 250]
    live.reaches(request, "succeeded")
    assert [mail.text() for mail in live.sent(request)] == [request["payload"]["body"]]
    assert live.cli("audit", "verify", "--json")["valid"]
