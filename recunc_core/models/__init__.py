"""Recommenders. Importing one loads neither torch nor numba; fitting or ranking does.

Coscrato and Bridge study the models of mf.py and mlp.py. Bernardis et al. study those of itemknn.py
and linear.py.
"""
