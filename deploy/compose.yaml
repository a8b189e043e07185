# One process on SQLite. The config, the secrets and the database are in the volume.
#   docker compose run --rm signoff init
#   docker compose up --detach
#   docker compose exec signoff signoff doctor
name: signoff

services:
  signoff:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    restart: unless-stopped
    stop_grace_period: 2m # Sends in flight finish first.
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes: ["data:/data"]
    ports:
      - "127.0.0.1:8025:8025" # For the proxy that adds TLS.
      # - "25:2525"           # With approvals.read = { listen = "0.0.0.0:2525" }.
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8025/healthz')"]
      start_period: 20s

volumes:
  data:
