"""Short ways to declare columns, and the names that constraints get."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

Time: sa.Double[float] = sa.Double()
Document = sa.JSON(none_as_null=True)


def required(name: str, kind: sa.types.TypeEngine[Any] | None = None, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind or sa.Text(), nullable=False, **options)


def optional(name: str, kind: sa.types.TypeEngine[Any] | None = None, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind or sa.Text(), **options)


def key(name: str, kind: sa.types.TypeEngine[Any] | None = None) -> sa.Column[Any]:
    return sa.Column(name, kind or sa.Text(), primary_key=True, autoincrement=False)


def of_request(nullable: bool = False, **options: Any) -> sa.Column[Any]:
    return sa.Column("request_id", sa.Text(), sa.ForeignKey("requests.id"), nullable=nullable, **options)
