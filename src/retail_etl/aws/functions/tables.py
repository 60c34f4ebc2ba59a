"""`store-retail-tables`: brings the Delta logs level. deltalake does not fit into one package with Polars."""

from typing import Any

from retail_etl.aws.functions import runtime
from retail_etl.aws.functions.runtime import Event, logged
from retail_etl.storage import delta, record
from retail_etl.storage.store import Store


@logged
def store_tables(event: Event, context: Any) -> Event:
    store = Store(runtime.warehouse())
    delta.sync_logs(store, record.newest(store))
    return dict(event["state"])
