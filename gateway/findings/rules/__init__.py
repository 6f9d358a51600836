"""Default rules, in the order of the steps that find them.

`candidates` grows rules that are worth testing. `dependence` keeps those that chance does not explain, and
`rhythm` those that shared hours do not. `movements` adds the links that only numbers' readings show.
`facts` picks one wording of each, and `ranking` puts them in order.
"""
