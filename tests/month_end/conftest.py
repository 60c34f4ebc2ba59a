import pytest

from publishing.conftest import (  # noqa: F401
    _no_other_server,
    database,
    postgres,
    socket_folder,
    sqlite,
)
from support import Shop


@pytest.fixture(scope="session")
def _sold(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("sold"))
    shop.load(
        "order_id,order_date,sku,product,quantity,unit_price,currency\n"
        "1,2026-08-03,MUG,Mug,2,10.00,EUR\n"
        "2,2026-09-20,MUG,Mug,1,10.00,EUR\n"
        "3,2026-09-20,PAN,Pan,1,30.00,EUR\n",
        source="web",
    )
    return shop


@pytest.fixture
def sold(_sold, tmp_path):
    """Two mugs in August, then a mug and a pan in September, for €60 in the source `web`."""
    return _sold.copy(tmp_path.name)
