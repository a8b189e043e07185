import subprocess

from tests.support.live import SIGNOFF, until


def test_enrol_prints_what_is_missing_and_then_that_it_passed(live):
    live.start()
    with subprocess.Popen([SIGNOFF, "enrol", "alice", "--wait", "1m"], env=live.env, stdout=subprocess.PIPE) as command:
        [mail] = until(lambda: live.notices.mails, "the test mail")
        assert live.deliver(live.provider.answer(mail, "Approve", {"From": "a.tanaka@acme.example"})) == 550
        assert b'aliases = ["a.tanaka@acme.example"]' in command.communicate()[0]
    assert command.returncode == 1

    assert live.answer(mail) == 250
    assert live.cli("enrol", "alice", "--status", "--json")["state"] == "enrolled"
