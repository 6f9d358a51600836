"""What a reading means: the one policy for noise, secrets, spelling, holding and bins."""
