"""Running a site from the console: its site file, its gauges and new bridges."""

from fastapi import APIRouter

router = APIRouter()
