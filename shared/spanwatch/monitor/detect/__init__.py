"""From residuals to structural alerts."""
