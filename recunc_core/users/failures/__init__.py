"""Whom a model fails: groups of users or items that get fewer hits than their equals."""
