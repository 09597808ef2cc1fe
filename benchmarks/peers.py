"""What a clinical data scientist would pick instead."""

import torch
from imblearn.ensemble import BalancedRandomForestClassifier
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from torch import nn
from xgboost import XGBClassifier

from skimbalance.preprocessing import RecordEncoder


def encoded(model, scaling="standard"):
    return make_pipeline(RecordEncoder(scaling=scaling), model)


def lightgbm(seed):
    options = {"class_weight": "balanced", "n_jobs": 1, "verbose": -1}
    return encoded(LGBMClassifier(random_state=seed, **options))


def xgboost(seed):
    options = {"max_depth": 3, "learning_rate": 0.07, "n_estimators": 150, "n_jobs": 1}
    return encoded(XGBClassifier(random_state=seed, **options))


def ridge(seed):
    model = LogisticRegression(class_weight="balanced", max_iter=500)
    grid = {"C": [0.001, 0.01, 0.1, 1]}
    return encoded(
        GridSearchCV(model, grid, scoring="average_precision", cv=3), "power"
    )


def balanced_forest(seed):
    return encoded(BalancedRandomForestClassifier(random_state=seed))


def gplearn(seed):
    from gplearn.genetic import SymbolicTransformer

    search = {"population_size": 1000, "generations": 10, "metric": "spearman"}
    trees = {
        "init_depth": (1, 3),
        "function_set": ["add", "sub", "mul", "div", "log", "sqrt"],
    }
    return SymbolicTransformer(n_components=3, random_state=seed, **search, **trees)


def ctgan_sample(cases, n_rows):
    from ctgan import CTGAN

    model = CTGAN(enable_gpu=False)
    model.fit(cases, cases.columns.difference(cases.select_dtypes("number").columns))
    return model.sample(n_rows)


def fit_freia(X, conditions):
    """Train two conditional GIN blocks for the paper's 200 full-batch epochs."""
    from FrEIA import framework, modules

    def as_tensor(table):
        return torch.from_numpy(RecordEncoder().fit_transform(table)).float()

    def subnet(n_in, n_out):
        return nn.Sequential(nn.Linear(n_in, n_in), nn.ReLU(), nn.Linear(n_in, n_out))

    inputs, context = as_tensor(X.drop(columns=conditions)), as_tensor(X[conditions])
    flow = framework.SequenceINN(inputs.shape[1])
    block = {"subnet_constructor": subnet, "gin_block": True, "permute_soft": True}
    for _ in range(2):
        flow.append(modules.AllInOneBlock, 0, context.shape[1:], **block)
    adam = torch.optim.Adam(flow.parameters(), 5e-3)
    for _ in range(200):
        adam.zero_grad()
        flow(inputs, [context])[0].square().mean().backward()
        adam.step()
