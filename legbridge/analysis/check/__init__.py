"""The sim-to-real check: a go or a no-go on a policy, with reasons."""
