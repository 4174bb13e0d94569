"""Seeing the structure: overlays, profiles and the drawing."""

from fastapi import APIRouter

router = APIRouter()
