"""Default rules, in the order of the steps that find them.

`candidates` grows rules that are worth testing. `dependence` keeps those that chance does not explain, with
the kernel in `granger`, and `movements` adds the links that only numbers' readings show. `scores` says which
an owner would care for, and `rhythm` which are more than shared hours. `facts` picks one wording of each and
puts them in order, and `occasions` counts how each has fared.
"""
