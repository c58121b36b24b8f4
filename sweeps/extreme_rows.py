"""Chapter 9's network on 50 splits, with and without logged inputs. About a quarter of an hour."""

import warnings

import numpy as np
import pandas as pd

import epistemics as ep

from . import definitions, store

chapter = definitions("09-california")
districts, ridge = chapter["districts"], chapter["RIDGE"]
warnings.simplefilter("ignore", ep.LeverageWarning)
rows = []
for seed in range(1, 51):  # 0 is the chapter's own
    order = np.random.default_rng(seed).permutation(len(districts))
    for inputs, table in {"plain": districts, "logged": chapter["logged"](districts)}.items():
        train, test = (table.iloc[part] for part in np.split(order, [len(chapter["train"])]))
        X, X_test = chapter["standardise"](train, test)
        model = ep.train_mlp(X, train["value"], ridge=ridge, seed=seed)
        fit = ep.linearize(model, X, train["value"], ridge=ridge)
        rows.append({"seed": seed, "inputs": inputs} | chapter["harm"](model, fit, X, X_test))
store("extreme_rows", pd.DataFrame(rows))
