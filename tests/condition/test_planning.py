from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from spanwatch import InputError
from spanwatch.condition import ConditionModel, Policy, network_mix, parse_scale, plan
from spanwatch.condition.continuous import with_diagonal
from spanwatch.condition.outlook import Outlook, certain


@pytest.fixture
def known():
    """Three bridges that fall one state at exactly 0.1 a year."""
    level, generator = np.array([8, 5, 3]), with_diagonal(0.1 * np.eye(10, k=-1))
    start = certain(level, 10)[:, None]
    outlook = Outlook(np.arange(3), level, np.ones(3), np.zeros(1), start, generator, generator)
    bridges = pd.DataFrame({"bridge": ["good", "fair", "serious"], "traffic": [10, 1000, 100]})
    bridges["date"] = pd.Timestamp("2020-02-29")
    past = pd.DataFrame({"position": [0, 1, 2], "level": level})
    return ConditionModel(parse_scale("nbi"), bridges, past, past[:0], {"overall": outlook}, {}, [])


def planned(model, **choices):
    return plan(model, Policy(**choices)).set_index("bridge")


def test_chance_and_life_follow_the_exponential_law(known):
    fair = planned(known).loc["fair"]
    assert fair["chance_poor"] == pytest.approx(0.6321, abs=1e-4)
    lives = fair[["life_low", "life_median", "life_high"]].tolist()
    assert lives == pytest.approx([1.05, 6.93, 23.03], rel=0.02)


def test_risk_is_likelihood_times_severity_times_consequence(known):
    assert planned(known).index.tolist() == ["serious", "fair", "good"]
    risk = planned(known, consequence="traffic")["risk"]
    # Falls in ten years are Poisson(1), and states 4 to 0 weigh 1, 2, 4, 8 and 16.
    assert risk.round(1).to_dict() == {"fair": 1162.2, "serious": 496.4, "good": 0.2}
    assert risk.index[0] == "fair"


def test_a_small_bridge_rated_2_comes_before_a_large_one_rated_5(known):
    level = np.array([8, 5, 2])
    outlook = replace(known.outlooks["overall"], level=level, blended=certain(level, 10)[:, None])
    bridges = known.bridges.assign(deck_area=[500, 40_000, 30])
    model = replace(known, bridges=bridges, outlooks={"overall": outlook})
    assert planned(model, consequence="deck_area").index.tolist() == ["serious", "fair", "good"]


def test_a_bridge_that_dropped_out_of_the_inspections_is_set_apart(known):
    dates = pd.to_datetime(["2020-01-01", "2020-01-01", "2001-01-01"])
    model = replace(known, bridges=known.bridges.assign(date=dates))
    assert list(planned(model, as_of=date(2030, 1, 1))["reason"].items()) == [
        ("fair", "overdue"),
        ("good", "overdue"),
        ("serious", "likely retired"),
    ]
    assert planned(model, retired_after=30).index[0] == "serious"


def test_a_bridges_own_interval_is_its_legal_one(known):
    model = replace(known, bridges=known.bridges.assign(interval_months=[48, 6, 24]))
    dates = planned(model, tolerance=1)[["legal_date", "inspect_by"]].astype(str)
    assert dates.T.to_dict("list") == {
        "serious": ["2022-02-28", "2021-02-28"],
        "fair": ["2020-08-29", "2020-08-29"],
        "good": ["2024-02-29", "2024-02-29"],
    }
    assert str(planned(model, interval_months=36).loc["good", "legal_date"].date()) == "2023-02-28"


def test_costs_are_discounted(known):
    work = planned(known, cost=1000, years=2, discount_rate=0.1)["expected_cost"]
    assert work[["serious", "fair"]].tolist() == pytest.approx([1000, 157.67], abs=0.01)
    upkeep = planned(known, state_costs={"5": 100}, years=2, discount_rate=0.1)["expected_cost"]
    assert upkeep["fair"] == pytest.approx(149.92, abs=0.01)


def test_inspections_come_early_but_never_late(known):
    dates = planned(known, interval_months=48, tolerance=0.2)["inspect_by"].astype(str)
    assert dates.to_dict() == {"serious": "2021-02-28", "fair": "2022-04-29", "good": "2024-02-29"}
    assert set(planned(known, interval_months=3)["inspect_by"].astype(str)) == {"2020-05-29"}


def test_time_since_the_inspection_counts(known):
    later = planned(known, as_of=date(2021, 6, 1))
    assert later["overdue"].to_dict() == {"serious": True, "fair": False, "good": False}
    assert later.loc["fair", "chance_poor"] == pytest.approx(0.6671, abs=1e-4)


def test_an_urgent_bridge_goes_first_with_its_reason(known):
    first = plan(known, urgent={"good": "open structural alert"}).iloc[0]
    assert (first["bridge"], first["reason"]) == ("good", "open structural alert")
    assert first["inspect_by"] == pd.Timestamp("2020-02-29")


def test_a_retired_bridge_leaves_the_plan_and_the_mix(known):
    dates = pd.to_datetime(["2020-01-01", "2020-01-01", "2001-01-01"])
    model = replace(known, bridges=known.bridges.assign(date=dates))
    assert planned(model, retired_after=10).index.tolist() == ["fair", "good"]
    mix = network_mix(model, Policy(retired_after=10)).query("year == 2020 and bridges > 0")
    assert set(mix["state"]) == {5, 8}


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"years": 0}, "years must be from 1 to 100"),
        ({"cost": "price"}, 'no column "price"'),
        ({"cost": -1}, "0 or more"),
        ({"consequence": "bridge"}, "holds no numbers"),
        ({"state_costs": {"12": 1}}, 'no state "12"'),
    ],
)
def test_a_wrong_policy_is_refused(known, choices, message):
    with pytest.raises(InputError, match=message):
        planned(known, **choices)
