"""How some times differ from the others, which is the question of both `why` and `changes`.

`periods` matches like hours with like, `significance` tests a difference, and `conditions` finds the one that
a sensor shows best. `marks` builds the answer of `why` from them, and `changes` that of `changes`.
"""
