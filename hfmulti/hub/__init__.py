"""Stores on the Hugging Face Hub. docs/hub.md describes what is sent and fetched."""

from hfmulti.hub.pushing import push
from hfmulti.hub.store import HubStore

__all__ = ["HubStore", "push"]
