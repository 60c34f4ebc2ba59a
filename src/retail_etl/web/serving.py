"""The web app and the HTTP API."""

import os
import re
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from retail_etl.api.hosting import address_of
from retail_etl.api.loading import checked_contract
from retail_etl.contract.files import ContractSource
from retail_etl.contract.given import Settings
from retail_etl.model.errors import UsageError

if TYPE_CHECKING:
    from retail_etl.web.server import Server


def serve(
    *,
    warehouse: str | os.PathLike[str] | None = None,
    contract: ContractSource = None,
    host: str = "127.0.0.1",
    port: int = 8765,
    allow_hosts: Sequence[str] = (),
    token: str | None = None,
    max_upload_mb: int = 2000,
    **settings: Unpack[Settings],
) -> "Server":
    """Start the server in the background. It runs until `stop`, the end of a `with` block, or the program's end.

    The token is the one given, else `RETAIL_ETL_TOKEN`, else a new one.
    """
    try:
        from retail_etl.web.context import ServerContext
        from retail_etl.web.server import Server
    except ModuleNotFoundError as error:
        raise UsageError(
            f'`serve` needs {error.name}. In the project\'s folder, run: pip install ".[web]"'
        ) from None
    token = token or os.environ.get("RETAIL_ETL_TOKEN") or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[\w.~+/=-]{16,200}", token, re.ASCII):
        raise UsageError(
            "A token is 16 to 200 letters, digits or any of -._~+/=. Unset RETAIL_ETL_TOKEN to get one."
        )
    context = ServerContext(
        address_of(warehouse), checked_contract(contract, settings), token, max_upload_mb
    )
    return Server(context, host, port, allow_hosts)
