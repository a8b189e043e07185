"""The OpenAPI description as a page.

FastAPI's own page loads a third party's script, which would run on the origin of the approval pages and the console.
"""

from starlette.requests import Request
from starlette.responses import HTMLResponse

from gateway.http.pages import rendering, routing
from gateway.targets.interface import JsonSchema

router = routing.page_router()


def _type_of(schema: JsonSchema) -> str:
    if "$ref" in schema:
        return str(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema or "enum" in schema:
        return " or ".join([*map(_type_of, schema.get("anyOf", [])), *(f'"{each}"' for each in schema.get("enum", []))])
    return f"list of {_type_of(schema['items'])}" if "items" in schema else str(schema.get("type", "any"))


@router.api_route("/docs", methods=routing.READING)
def api_docs(request: Request) -> HTMLResponse:
    return rendering.page(request, "api_docs.html", language="en", spec=request.app.openapi(), type_of=_type_of)
