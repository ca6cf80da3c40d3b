"""The steps in front of a method: encode and impute, then scale."""

from whichlabel.preprocessing.encoder import FeatureEncoder
from whichlabel.preprocessing.standardizer import Standardizer
from whichlabel.preprocessing.tempered import TemperedScaler

__all__ = ["FeatureEncoder", "Standardizer", "TemperedScaler"]
