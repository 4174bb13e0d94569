"""A period's report, its mailing, and downloads."""

from fastapi import APIRouter

router = APIRouter()
