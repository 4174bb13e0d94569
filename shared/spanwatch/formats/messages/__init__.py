"""JSON and line protocol, as gateways send them. `docs/messages.md` gives the rules.

`documents` decodes JSON. `presets`, `flatten` and `line_protocol` make `records` of a message.
`series` finds each value's channel, `owners` keeps two sensors out of one, and `tables` lays the
result out for the reader of times and numbers.
"""
