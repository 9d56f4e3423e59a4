"""Training, scoring and translating with `transformers`. It needs the extra `hfmulti[train]`."""
