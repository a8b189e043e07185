"""A desk with one workflow on its support mailbox."""

from gateway.intake.workflows import inboxes
from gateway.store.records import Request, Version
from tests.support.inboxes import Inbox


class Office:
    """Change `workflow`, then `start()`."""

    def __init__(self, desk, model_settings):
        self.desk, self.inbox = desk, Inbox(desk)
        self.workflow = {"mailbox": "support", "action": "send-reply", "owner": "alice", "anyone": True}
        self.workflow["model"] = dict(model_settings)
        desk.config["workflows"] = {"answers": self.workflow}

    def for_refunds(self):
        """Alice may ask for one; Bob and Chi approve."""
        del self.workflow["anyone"]
        self.workflow |= {"action": "refund", "senders": ["support-lead"]}
        return self

    def start(self, mode="approval-only"):
        self.desk.start(mode)
        self.work()
        return self

    def work(self):
        """One pass, by followers that remember nothing: as after a restart."""
        self.desk.call(self.follow)

    async def follow(self):
        for follower in inboxes.followers(self.desk.gateway):
            await follower.run_once()

    def wait(self, seconds):
        self.desk.now += seconds
        self.work()

    def requests(self):
        return sorted(self.desk.read(lambda tx: tx.all(Request)), key=lambda request: request.id)

    def receive(self, raw, signed_by=None):
        """The request that the mail started, if any."""
        known = len(self.requests())
        self.inbox.add(self.desk.provider.sign(raw, signed_by) if signed_by else raw)
        self.wait(0.002)
        return next(iter(self.requests()[known:]), None)

    def version(self, request):
        return self.desk.read(lambda tx: tx.get(Version, request_id=request.id, number=request.version))
