"""How an access token is got for a mailbox."""

from typing import Literal, Self

from pydantic import model_validator

from gateway.config.values import Closed, Line, Name, Secret, WebUrl


class OAuth(Closed):
    """With `refresh_token` it acts for a person who signed in; without, as the application (client credentials)."""

    provider: Literal["google", "microsoft"] | None = None
    directory: Name | None = None  # Microsoft's tenant; "tenant" already means something else here.
    client_id: Line
    client_secret: Secret | None = None
    refresh_token: Secret | None = None
    scope: Line | None = None
    token_url: WebUrl | None = None
    authorize_url: WebUrl | None = None
    device_url: WebUrl | None = None

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if not self.provider and not self.token_url:
            raise ValueError('needs provider = "google" or "microsoft", or else token_url')
        if (self.provider == "microsoft") != (self.directory is not None):
            raise ValueError('provider = "microsoft" and directory (the Entra tenant\'s id or domain) go together')
        if self.provider == "google" and not (self.refresh_token and self.client_secret):
            raise ValueError("Google needs client_secret and refresh_token; it has no client-credentials flow")
        if not self.refresh_token and not self.client_secret:
            raise ValueError("needs refresh_token (to act for a person) or client_secret (to act as the application)")
        return self
