"""What differs between two periods.

`periods` matches like hours with like. `comparison` finds broken rules and shares that moved, by the test in
`shifts`. `availability` finds sensors that came or went, and `levels` numbers that left their range. `onsets`
dates a change.
"""
