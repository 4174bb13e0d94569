"""From inspections, as they arrive, to refreshed forecasts. `service` is the way in.

`intake` turns a file or a message (`schema`) into entries, `sifting` finds what they change, and
`storing` adds that to the `ledger`, with `receipts` that give its `effects`. The console's
`uploads` may wait for a person first. `current` folds the entries into one row an inspection.

The `refresher` has a `child` process `refresh` the model and the `plan_file`, records it in
`versions`, and has `texts` graded for `review`. `ranking` puts open alerts on top, and `exporting`
makes `metrics` and `points`.
`budgets` has a child do the `budget_work` whenever the programme in `budget_store` is out of date.
"""
