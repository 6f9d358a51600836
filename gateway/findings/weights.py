"""Every weight that orders rules and changes. None of them decides whether a finding is true.

strength = (confidence - usual) / (1 - usual)      the certainty factor (Shortliffe and Buchanan, 1975)
         * (1 + correlation) / 2                   how much of the outcome it accounts for
         * sureness * experience * steadiness      each from 0 to 1, as below
appeal   = strength, less the discounts below
score    = appeal / (1 + ECHO * echoes + MENTION * mentions), worked out again after each rule is listed
"""

# sureness = 1 - DOUBT / (1 + evidence / HALVING_EVIDENCE)
DOUBT = 0.5  # a rule that only just passed its test counts for about half
HALVING_EVIDENCE = 10  # a p-value of 1 in 20,000 halves that doubt

# experience = count / (count + FEW_CASES)
FEW_CASES = 10  # the confidence of a rule that was met this seldom is little more than a guess

# steadiness = 1 - UNSTEADY * the share of occasions on which it failed
UNSTEADY = 0.7  # a few long occasions can make a high share of the time

# Each condition after the first multiplies by min(CONDITION + the confidence it gains, BEST_CONDITION).
CONDITION = 0.6  # a longer rule is harder to take in
BEST_CONDITION = 0.95  # so of two that say as much, the shorter comes first

ALIKE = 0.6  # nobody is surprised that two rooms are warm together
BACKWARDS = 0.85  # a rule reads best with what happens first as its condition

# A wording loses this share of its appeal if all its items are wholly dull.
DULL = 0.3
DULL_RESTING = 1.0  # "on" makes the same point better than "off"
DULL_TRANSITION = 1.0  # and "is on" better than "turns on"
DULL_USUAL = 0.8  # what is so most of the time is no news
DULL_LOWEST = 0.5  # "bright when busy" makes the same point better than "dim when quiet"
DULL_MIDDLING = 0.5  # a high or a low level is easier to picture than one between
DULL_CHANGE = 0.5  # as DULL, for changes: "on" fading says more than "off" emerging

EXAMPLE = 0.6  # of the best room's appeal: a room with less would be a poor example of a repeated fact

ECHO = 0.5  # for each listed rule that is about the same moments
MENTION = 0.25  # for each time that one of its sensors has been listed
