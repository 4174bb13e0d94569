"""The numbers that shape predictions and alerts. `docs/detection.md` gives the equations.

They were chosen on twelve real records. Sizes are in standard deviations of the channel's own
movement, unless a unit is given.
"""

# The noise.
QUICKEST, SLOWER = 1.5, 5.0  # the AR(1) terms' time constants: readings, and each to the next
LEAN = 0.5  # a term that has been seen few times has about e^LEAN the variance of the one before
FLOOR = 0.02  # white noise that no gauge is trusted below, or stick-slip would pass for damage
HUBER = 2.0  # standard deviations beyond which an innovation counts for less
VOLATILITY_RATE = 0.01  # a reading: how fast the quick noise follows the recent errors
CALM_SHARE = 0.5  # of the noise; the rest grows with the square of the predicted motion
NEW_WEATHER = 0.1  # the thermal coefficient's error beyond the temperatures trained on, as a share

# The coefficients.
OWN_PRIOR = 0.8  # of a coefficient's prior variance, from its own size; the rest is typical of all
WIDEST_PRIOR = 1.0  # no one feature is expected to move the channel by more than it moves in all
ANNUAL_PRIOR = 0.3  # the seasons that no thermometer explains
UNSEEN_SEASON = 1.5  # times the noise: the most that they are, until they have come twice
CREEP_PRIOR = 0.25  # a year
COEFFICIENT_DRIFT = 1e-3  # of the prior variance, a year. Faster, and drifts are learnt as weather

# The test. A change's threshold is the product of all that apply.
THRESHOLD = 4.0  # standard errors
BY_SHAPE = (1.0, 1.0, 2.2)  # step, drift, thermal coefficient
BY_VIEW = (1.0, 0.92)  # neighbours cancel the unmeasured weather that misleads the drivers alone
SUDDEN = 0.05  # the power of SETTLED_HOURS / age: quick errors have heavy tails
SETTLED_HOURS = 14 * 24
SLOW_HOURS, SLOW_POWER = 32 * 24, 0.3  # a drift older than this has had few tries in any year
CHANCES = 16  # an age that fits the record more often than this has more tries
CHANCES_POWER = (0.13, 0.2, 0.2)  # by shape; most wanders look more like drifts than steps
USUAL_PEAK = 2.0  # in standard errors; an age whose past peaks were higher is held to those
OWN_PAST_POWER = 1.2  # a channel that has wandered far can wander further
CROWD_POWER = 0.22  # of responses / 16: a large site has more tries, and holds less in its filters
YOUNG_DAYS = 10.0  # the threshold is doubled for a record this short
YOUNG_YEARS = 0.75  # likewise, if its steps are too long to show the daily cycle
STATED = 1.45  # steps added to real records had to be this much larger than the model says
LEAST_READINGS = 4  # that a change must last
LEAST_COEFFICIENT_CHANGE = 0.2  # as a share
WATCHED_AFTER_HOURS, WATCHED_AFTER_READINGS = 72, 48

# Alerts.
MATTERS, MARGIN = 0.2, 4.5  # by default, a change pages at this size and so many standard errors
SURELY = 4.5  # standard errors that show a further change beside an open one
SEASONS = 2.0  # times as large for a drift after a year; it goes as 1 / √years, down to 1
FADED = 2.5  # standard errors: a change that has sunk below this is no longer borne out
CRITICAL = 3.0  # times what matters
RETURNED = 0.4  # of the largest size reached
SPEEDING = 3.0  # times its pace so far: a long drift that quickens so much raises a new alert
SHORTEST_HOLD_HOURS, LONGEST_HOLD_HOURS = 72, 14 * 24  # that a channel must stay back
