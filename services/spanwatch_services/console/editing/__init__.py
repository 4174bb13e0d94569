"""Running a site from the console: its site file, its gauges and new bridges."""

from fastapi import APIRouter

from spanwatch_services.console.editing import (
    api,
    gauge_pages,
    new_api,
    new_pages,
    settings_pages,
    survey_pages,
)

router = APIRouter()
for part in (api, new_api, settings_pages, gauge_pages, survey_pages, new_pages):
    router.include_router(part.router)
