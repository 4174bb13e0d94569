"""A study's findings in words, the same in the terminal, the pages and the workbook."""

from spanwatch.condition.budget.results import Summary
from spanwatch.site.wording import counted


def money(amount: float) -> str:
    """In the owner's currency, whichever that is.

    >>> [money(each) for each in (1.25e9, 137e6, 250_000, 2.5, 0)]
    ['1.25B', '137M', '250,000', '2.5', '0']
    """
    for unit, letter in ((1e9, "B"), (1e6, "M")):
        if amount >= unit:
            return f"{float(f'{amount / unit:.3g}'):,g}{letter}"
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"


def measure(summary: Summary) -> str:
    return (summary.share_of or "bridges").replace("_", " ")


def findings(summary: Summary) -> list[str]:
    planned, last = summary.planned, summary.planned.years[-1]
    sentences = [
        f"{money(planned.amount)} a year pays for {counted(planned.jobs, 'job')} by {last.year}. "
        f"Then {last.poor_share:.1%} of {measure(summary)} can be expected to be Poor, against "
        f"{summary.poor_share_now:.1%} at the last inspections and "
        f"{summary.idle.years[-1].poor_share:.1%} with no new work."
    ]
    if abs(summary.gain) >= 0.0005:
        less = "less" if summary.gain > 0 else "more"
        sentences.append(
            f"The programme leaves {abs(summary.gain):.1%} {less} risk than repairing the worst "
            "first with the same money."
        )
    else:
        sentences.append("Repairing the worst first would leave about the same risk.")
    if held := summary.target:
        aim = f"Poor to {100 * held.share:g}% of {measure(summary)} from {held.by} on"
        sentences.append(
            f"No budget holds {aim}: these treatments reach {held.best_share:.1%} at best."
            if held.amount is None
            else f"It takes {money(held.amount)} a year, starting in {planned.years[0].year}, "
            f"to hold {aim}."
        )
    return sentences
