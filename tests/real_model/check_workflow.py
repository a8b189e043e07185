"""`make test-model`: workflows against a real small model behind llama.cpp's server. It checks shape, not wit."""

import contextlib
import json
import subprocess
from pathlib import Path

import httpx
import pytest
from huggingface_hub import snapshot_download

from gateway.store import tables
from gateway.store.tables import workflow_extractions
from tests.real_model.converting import convert
from tests.support.inboxes import mail
from tests.support.live import free_port, until
from tests.support.programs import program
from tests.support.workflows import Office

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    def is_up():
        assert server.poll() is None, (folder / "log").read_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{url}/models", trust_env=False).is_success

    command, folder, port = program("llama-server"), tmp_path_factory.mktemp("model"), free_port()
    convert(Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])), folder / "m.gguf")
    # So small a model repeats itself to the length limit unless that is penalised.
    options = f"--host 127.0.0.1 --port {port} --threads 1 --ctx-size 4096 --seed 1 --temp 0 --repeat-penalty 1.3"
    url = f"http://127.0.0.1:{port}/v1"
    with (folder / "log").open("w") as log:
        server = subprocess.Popen([command, "--model", folder / "m.gguf", *options.split()], stdout=log, stderr=log)
    try:
        until(is_up, "llama-server", 120)
        yield {"url": url, "name": MODEL, "timeout": "5m"}
    finally:
        server.kill()
        server.wait()
        (folder / "m.gguf").unlink()


def checked_form(desk, request, fields):
    (row,) = desk.rows(workflow_extractions)
    form = json.loads(desk.store.keyring().unseal(row.sealed))
    print(form, request.state, request.detail)
    assert list(form) == ["summary", "fields", "missing", "ambiguous"]
    assert list(form["fields"]) == fields
    assert set(form["missing"] + form["ambiguous"]) <= set(fields)
    if form["missing"] or form["ambiguous"] or None in form["fields"].values():
        assert request.state == "manual"
    assert desk.state(request) in ("pending", "manual")
    assert (desk.world.orders, list(desk.rows(tables.approval_records))) == ([], [])
    return form


def test_a_reply(desk, model):
    office = Office(desk, model).start()
    request = office.receive(mail("Hello, my parcel has not come yet. When will it arrive?"))
    form, payload = checked_form(desk, request, ["body"]), office.version(request).payload
    assert (payload["to"], payload["subject"]) == (["jane@customer.example"], "Re: My parcel")
    assert payload["body"] == (form["fields"]["body"] or "")


def test_a_refund_with_every_type_of_field(desk, model):
    fields = desk.config["actions"]["refund"]["fields"]
    fields |= {kind: {"type": kind, "required": False} for kind in ("integer", "boolean", "date", "email")}
    fields["causes"] = {
        "type": "list",
        "items": "enum",
        "values": ["late", "broken"],
        "required": False,
        "max_items": 2,
    }
    office = Office(desk, model).for_refunds().start()
    raw = mail("Please refund 19.10 for order A-1001. It arrived broken.", From="alice@acme.example", Subject="Refund")
    checked_form(desk, office.receive(raw, "acme.example"), list(fields))
