"""The HTTP API. The pages call it too."""

from fastapi import APIRouter

from retail_etl.web.routes import drafts, loads, month_end, rejects, runs

router = APIRouter()
for module in (loads, drafts, runs, rejects, month_end):
    router.include_router(module.router)
