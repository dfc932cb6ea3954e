"""Train on real photographs with svmrs and with scikit-learn, and compare score and time.

The task is to tell which of the two photographs that ship with scikit-learn a small patch of
grey pixels was cut from.
"""

import time

import numpy as np
import sklearn.svm
import svmrs
from numpy.typing import NDArray
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.model_selection import train_test_split

PATCHES_PER_PHOTOGRAPH = 10_000


def load_patches() -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    patches = [
        extract_patches_2d(
            image.mean(axis=2) / 255, (4, 4), max_patches=PATCHES_PER_PHOTOGRAPH, random_state=0
        )
        for image in load_sample_images().images
    ]
    return np.concatenate(patches).reshape(-1, 16), np.repeat([0, 1], PATCHES_PER_PHOTOGRAPH)


def main() -> None:
    svmrs.show_config()
    X, X_test, y, y_test = train_test_split(*load_patches(), test_size=0.2, random_state=0)
    print(f"\nSVC() on {len(X):,} patches from two photographs; {len(X_test):,} more to test\n")
    print(f"{'':14}{'accuracy':>9}{'vectors':>9}{'fit s':>9}{'predict s':>11}")
    for name, model in (("svmrs", svmrs.SVC()), ("scikit-learn", sklearn.svm.SVC())):
        start = time.perf_counter()
        model.fit(X, y)
        fitted = time.perf_counter()
        accuracy = np.mean(model.predict(X_test) == y_test)
        times = f"{fitted - start:9.3f}{time.perf_counter() - fitted:11.3f}"
        print(f"{name:14}{accuracy:9.4f}{len(model.support_):9}{times}", flush=True)


if __name__ == "__main__":
    main()
