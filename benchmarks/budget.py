"""Time the planning of budgets, and compare them with their bounds and with worst-first.

uv run python benchmarks/budget.py                      # 10,000 simulated bridges over 20 years
uv run python benchmarks/budget.py --model model.zip    # yours, with components and deck_area
"""

import argparse
import resource
import time
from itertools import pairwise

import numpy as np

from spanwatch import condition
from spanwatch.condition.budget import Budget, Target, example_treatments, plan_budget
from spanwatch.condition.inventory import COMPONENTS
from spanwatch.condition.simulate import simulate_inspections


def simulated(bridges: int) -> condition.ConditionModel:
    table = simulate_inspections(bridges, 16, components=COMPONENTS[:3])
    areas = np.random.default_rng(0).lognormal(6, 1.1, bridges).round()
    return condition.fit(table.assign(deck_area=areas[table["bridge"].cat.codes]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a model.zip, in place of simulated bridges")
    parser.add_argument("--bridges", type=int, default=10_000)
    parser.add_argument("--years", type=int, default=20)
    parser.add_argument("--budget", type=float, nargs="+", default=[3e8])
    parser.add_argument("--target", type=float, help="a share of deck area, such as 0.1")
    parser.add_argument("--sweep", type=int, default=0, help="so many budgets, 2%% apart")
    given = parser.parse_args()
    model = condition.load(given.model) if given.model else simulated(given.bridges)
    policy = condition.Policy(years=given.years, retired_after=5)

    def plan(amount: float, **more: object):
        budget = Budget(
            amount=amount, treatments=example_treatments(), share_of="deck_area", **more
        )
        return plan_budget(model, budget, policy).summary

    for amount in given.budget:
        wall, cpu = time.perf_counter(), time.process_time()
        found = plan(amount, target=Target(share=given.target) if given.target else None)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{found.bridges:,} bridges, {given.years} years, {amount:,.0f} a year:")
        print(
            f"  {len(found.compared)} budgets and worst-first in {wall:.1f} s, {cpu:.1f} s of CPU"
        )
        gaps = ", ".join(f"{each.risk / each.bound - 1:.2%}" for each in found.compared)
        print(f"  above the bound by {gaps}")
        for name, each in (("programme", found.planned), ("worst first", found.worst_first)):
            poor = each.years[-1].poor_share
            print(f"  {name}: removes {found.removed(each):.1%} of the risk; ends {poor:.1%} Poor")
        print(f"  {found.gain:.1%} less risk than worst-first. {found.target or ''}")
    if given.sweep:
        amounts = given.budget[0] * 1.02 ** np.arange(given.sweep)
        risks = [plan(amount, compare=()).planned.risk for amount in amounts]
        rises = sum(later > earlier for earlier, later in pairwise(risks))
        print(f"In {given.sweep} separate plans, more money gave more risk {rises} times.")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
