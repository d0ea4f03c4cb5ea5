"""The host names that the dashboard answers to, and what its visitors may reach on the server."""

import os

import streamlit as st

LOCAL_HOSTS = {"localhost", "127.0.0.1", "[::1]"}


def allowed_hosts() -> set[str]:
    """The local names, and those that the owner added."""
    added = os.environ.get("RECUNC_HOSTS", "").replace(",", " ").split()
    return LOCAL_HOSTS | set(map(_as_in_url, [*added, *st.get_option("server.allowedHosts")]))


def paths_allowed() -> bool:
    """Whether visitors may name the server's files and databases."""
    if choice := os.environ.get("RECUNC_PATHS"):
        return choice.lower() in ("on", "1", "true", "yes")
    address = st.get_option("server.address") or "0.0.0.0"
    return allowed_hosts() | {_as_in_url(address)} == LOCAL_HOSTS


def _as_in_url(host: str) -> str:
    is_ipv6 = host.count(":") > 1 and not host.startswith("[")
    return f"[{host}]" if is_ipv6 else host.lower()
