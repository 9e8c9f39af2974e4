"""One module per method. Each only fits the parameters of steps that the device runs.

A method's module has:

- `Settings`, a subclass of `settings.Settings`;
- `features(settings)`: the steps that need no labels, and the outputs that `fit` reads;
- `fit(examples, settings)`: the steps from there to `scores`;
- `ABLATIONS`: the variants that its paper compares, as changes to the settings.
"""

from importlib import import_module
from types import ModuleType

SCREENING = "screening"  # has a package of its own, since it also finds the cells
METHODS = {
    "lenet-lsvm": "texture and LeNet-5 features, LDA, AdaBoost over linear SVMs",
    "resnet-cascade": "ImageNet ResNet features, PCA, a cascade of polynomial SVMs",
    "tissue-svm": "histogram, K-means, GLCM, nucleus and LBP features of tissue, SVM",
    "small-cnn": "four convolutions and three dense layers",
    "gabor-ga-cnn": "Gabor patterns, genetic selection, CNN, fuzzy c-means; gives a region",
    "cell-net": "our own single-cell classifier, on a truncated ImageNet ResNet",
}


def module(method: str) -> ModuleType:
    """Imported on demand, so that listing the methods does not wait for TensorFlow."""
    return import_module(f"{__name__}.{method.replace('-', '_')}")
