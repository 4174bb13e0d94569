"""A period's report, its mailing, and downloads."""

from fastapi import APIRouter

from spanwatch_services.console.reporting import downloads, mail_api, report_api, report_page

router = APIRouter()
for _part in (downloads, mail_api, report_api, report_page):
    router.include_router(_part.router)
