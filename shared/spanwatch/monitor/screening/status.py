"""What screening makes of one channel in one step. Plain integers, so that kernels can use them."""

STATUSES = (
    "ok",
    "learning",  # the reading is fine, but no change in it could be detected yet
    "maintenance",
    "missing",
    "suspect",  # may be the start of a fault; withheld from the models until that is known
    "spike",
    "silent",
    "sentinel",
    "out_of_range",
    "stuck",
    "noisy",
    "disagrees",
    "excluded",  # struck out by an operator
    "retired",
)
(
    OK,
    LEARNING,
    MAINTENANCE,
    MISSING,
    SUSPECT,
    SPIKE,
    SILENT,
    SENTINEL,
    OUT_OF_RANGE,
    STUCK,
    NOISY,
    DISAGREES,
    EXCLUDED,
    RETIRED,
) = range(len(STATUSES))
