"""Seeing the structure: overlays, profiles, saved views and drawings."""

from fastapi import APIRouter

from spanwatch_services.console.views import api, drawing_pages, pages

router = APIRouter()
for part in (api, pages, drawing_pages):
    router.include_router(part.router)
