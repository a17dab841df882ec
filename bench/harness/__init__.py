"""Runs contenders in turns, checks that they agree, and compares their times."""
