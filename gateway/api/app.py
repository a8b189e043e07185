"""The HTTP application: the API, the pages and the health check."""

from importlib.metadata import version
from urllib.parse import urlsplit

from fastapi import FastAPI

from gateway.api import outcomes, problems, requests
from gateway.api.body_limit import BodyLimit
from gateway.core import Gateway
from gateway.web import approval_page, passkey_pages
from gateway.web.console import routes as console


def create_app(gateway: Gateway) -> FastAPI:
    sub_path = urlsplit(gateway.config.server.public_url or "").path
    app = FastAPI(
        title="Signoff", version=version("signoff"), root_path=sub_path, redoc_url=None, redirect_slashes=False
    )
    app.state.gateway = gateway
    problems.install(app)
    app.add_middleware(BodyLimit, gateway=gateway)
    app.include_router(requests.router)
    for routes in (outcomes, approval_page, passkey_pages, console):
        app.include_router(routes.router)

    @app.get("/healthz", include_in_schema=False)
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    return app
