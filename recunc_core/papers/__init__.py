"""Rerunning the two papers, and setting the results beside theirs.

grids.py says which runs make up a paper, reproduce.py runs them, comparison.py judges the paper's
claims, and charts.py draws its figures and tables. Its own numbers are in published.csv.
"""
