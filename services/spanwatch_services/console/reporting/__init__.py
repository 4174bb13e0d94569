"""A period's report, its mailing, and downloads."""

from fastapi import APIRouter

from spanwatch_services.console.reporting import downloads

router = APIRouter()
router.include_router(downloads.router)
