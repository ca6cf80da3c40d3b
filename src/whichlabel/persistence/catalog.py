"""The only classes that a model file may hold, under the names that files give them.

A name is part of the file format. When a class moves or is renamed, only its home changes.
"""

from pkgutil import resolve_name

from whichlabel.registry import CLASSIFIERS, METRICS

OWN = {
    **{
        method.class_name: f"whichlabel.{method.module}:{method.class_name}"
        for method in (*CLASSIFIERS.values(), *METRICS.values())
    },
    "SelfTrainingClassifier": "whichlabel.classifiers.self_training:SelfTrainingClassifier",
    "FeatureEncoder": "whichlabel.preprocessing:FeatureEncoder",
    "Standardizer": "whichlabel.preprocessing:Standardizer",
    "TemperedScaler": "whichlabel.preprocessing:TemperedScaler",
    "Frame": "whichlabel.numerics.distances:Frame",
    "Kernel": "whichlabel.numerics.kernels:Kernel",
    "KernelFunction": "whichlabel.numerics.ridge:KernelFunction",
    "Split": "whichlabel.numerics.partition:Split",
    "View": "whichlabel.numerics.ensemble.views:View",
    "FittedExpert": "whichlabel.numerics.ensemble.experts:FittedExpert",
    "Interplay": "whichlabel.numerics.ensemble.interplay:Interplay",
    "GaussianFunction": "whichlabel.numerics.ensemble.gaussian:GaussianFunction",
    "FittedCommittee": "whichlabel.numerics.ensemble.experts:FittedCommittee",
    "SVMBank": "whichlabel.numerics.svm_bank:SVMBank",
    "LinearMap": "whichlabel.numerics.linear:LinearMap",
    "LearnerBank": "whichlabel.classifiers.binary_learners:LearnerBank",
}
# These predict from their documented attributes alone, which outlive scikit-learn's releases.
SCIKIT_LEARN = {
    "StandardScaler": "sklearn.preprocessing:StandardScaler",
    "MinMaxScaler": "sklearn.preprocessing:MinMaxScaler",
    "MaxAbsScaler": "sklearn.preprocessing:MaxAbsScaler",
    "RobustScaler": "sklearn.preprocessing:RobustScaler",
    "Normalizer": "sklearn.preprocessing:Normalizer",
    "TruncatedSVD": "sklearn.decomposition:TruncatedSVD",
    "LogisticRegression": "sklearn.linear_model:LogisticRegression",
    "LinearSVC": "sklearn.svm:LinearSVC",
}
_HOMES = OWN | SCIKIT_LEARN


def class_named(name: str) -> type | None:
    return resolve_name(_HOMES[name]) if name in _HOMES else None


def name_of(cls: type) -> str | None:
    """Return the stored name of exactly this class. A subclass may hold anything, and has none."""
    for name, home in _HOMES.items():
        if home.endswith(f":{cls.__name__}") and class_named(name) is cls:
            return name
    return None
