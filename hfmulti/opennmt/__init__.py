"""OpenNMT's and eole's flags and YAML, as a recipe, a store and a mix. See docs/migration.md."""

from hfmulti.opennmt.run import Run, load, preprocess, recipe

__all__ = ["Run", "load", "preprocess", "recipe"]
