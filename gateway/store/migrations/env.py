"""Alembic's entry point. The caller passes a connection that holds the writer's lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
